import dataclasses

import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.core.images import Crop
from jaxdrive.models.layers import Conv, Dense, Flatten
from jaxdrive.pipeline.choosing import Choice
from jaxdrive.pipeline.overrides import Overrides
from jaxdrive.runs.presets import PRESETS
from jaxdrive.training.losses import LossWeights
from jaxdrive_datasets.preparing import prepare_dataset


@pytest.fixture
def configured(tmp_path):
    def recipe(text, preset=None, **flags):
        (path := tmp_path / "config.toml").write_text(text)
        choice = Choice.of(preset, Overrides(config=path, **flags))
        return choice.recipe_for(prepare_dataset("stripes"))

    return recipe


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_takes_settings_and_flags_win(configured, name):
    text = f'\ufeffpreset = "{name}"\r\nepochs = 3\nlearning-rate = 2\nweight_decay = 0.5\nseed = 1'
    expected = PRESETS[name].replace(epochs=3, learning_rate=2.0, weight_decay=0.5, seed=7)
    assert configured(text, seed=7) == expected


def test_tables_lists_and_false(configured):
    text = """
        size = [96, 32]
        crop = [0.1, 0.9, 0, 1]
        balance = false
        flip = false
        attention = "none"
        tasks = ["control", "depth"]
        [loss_weights]
        depth = 1
        [optimiser]
        max_gradient_norm = false
    """
    assert configured(text, "mta") == PRESETS["mta"].replace(
        width=96,
        height=32,
        crop=Crop(0.1, 0.9),
        balance=None,
        flip=0.0,
        attention="none",
        tasks=("control", "depth"),
        loss_weights=dataclasses.replace(LossWeights(), depth=1),
        max_gradient_norm=None,
    )
    layers = (
        '[{kind="conv", features=2, kernel=[3, 1]}, {kind="flatten"}, {kind="dense", features=3}]'
    )
    assert configured(f"layers = {layers}").layers == (Conv(2, (3, 1)), Flatten(), Dense(3))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 3", "no setting epoch"),
        ("[optimiser]\nrate = 3", r"optimiser\.rate"),
        ('epochs = "many"', "at epochs"),
        ("epochs = true", "Give it a value"),
        ("epochs = 0", "1 or more"),
        ("learning_rate = 0,1", "not TOML"),
        ('order = "sorted"', "'cyclic'"),
        ('config = "more.toml"', "another config"),
        ("optimiser = 3", "at optimiser"),
        ('model = "os:abort"', "names code to run"),
        ("batch-size = 2\nbatch_size = 3", "given twice"),
    ],
)
def test_a_mistake_names_the_file_before_the_source_is_read(tmp_path, text, cause):
    (path := tmp_path / "config.toml").write_text(text)
    with pytest.raises(InputError, match=rf"config\.toml.*{cause}"):
        jaxdrive.train(tmp_path / "absent", tmp_path / "run", "pilotnet", config=path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('layers = [{kind="flatten"}, {kind="pool", reduce="max", window=2}]', "before Flatten"),
        ('layers = [{kind="conv", features=2, kernel=3, stride=[1, 0]}]', "sizes of 1"),
        ('layers = [{kind="dropout", rate=50}]', "under 1"),
        ("flip = 7", "probabilities"),
        ("weight_decay = nan", "weight decay"),
    ],
)
def test_a_value_out_of_range_is_refused(configured, text, cause):
    with pytest.raises(InputError, match=cause):
        configured(text).checked()


def test_a_dictionary_changes_only_what_it_names():
    mta = PRESETS["mta"]
    assert mta.replace(optimiser={"weight_decay": 0.0}) == mta.replace(weight_decay=0.0)
