import csv
import shutil

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.special import log_softmax

import jaxdrive
from jaxdrive import InputError
from jaxdrive.cli.main import main
from jaxdrive.core.batch import Observation
from jaxdrive.core.images import decode
from jaxdrive.data.splits import rows_of
from jaxdrive.models.classifier import STRIPES, Classifier
from jaxdrive.models.layers import Activation, Conv, Dense, Flatten, Pool
from jaxdrive.pipeline.selection import select
from jaxdrive.runs.presets import PRESETS
from jaxdrive.runs.run import Run
from tests import oracle, pictures

COLOURS = PRESETS["photos"].replace(
    layers=(Conv(4, 3), Activation(), Pool("mean", 6), Flatten(), Dense(1)),
    height=8,
    width=8,
    learning_rate=0.05,
    epochs=15,
)


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    return jaxdrive.run("stripes", tmp_path_factory.mktemp("stripes"))


def examples(run, rows):
    dataset = select(run, None).dataset
    images = [np.asarray(decode(dataset.image(it))) / 255 for it in rows.tolist()]
    return images, dataset.frames["label"][rows]


def true_class_logs(params, images, labels):
    logits = [oracle.forward(STRIPES, {"params": params["network"]}, it)[0] for it in images]
    return log_softmax(logits, 1)[np.arange(len(labels)), labels]


def test_stripes_are_all_told_apart(stripes):
    assert (stripes.train.parameters, stripes.train.train_frames) == (2603, 150)
    scores, run = stripes.evaluate.label, Run.open(stripes.train.run)
    assert (scores.accuracy, scores.baseline_accuracy, scores.frames) == (1, 1 / 3, 30)
    params = run.best_weights().variables["params"]
    logs = true_class_logs(params, *examples(run, rows_of(run.data.split.held_out)))
    assert scores.true_class_probability == pytest.approx(np.exp(logs).mean(), abs=1e-5)
    first, *_, last = csv.DictReader((run.folder / "curves.csv").read_text().splitlines())
    assert float(first["validation_true_class_probability"]) == pytest.approx(1 / 3, abs=0.01)
    assert float(last["validation_accuracy"]) == 1


def test_the_initial_weights_are_uniform_within_their_limits():
    example = Observation.blank(12, 12)
    layers = jax.jit(Classifier(STRIPES).init)(jax.random.key(0), example)["params"]["network"]
    limits = {"Conv_0": 0.4364, "Conv_1": 0.3162, "Dense_0": 1 / 80, "Dense_1": 1 / 20}
    for name, limit in limits.items():
        sizes = np.abs(layers[name]["kernel"]) / limit
        assert (sizes.max(), sizes.mean()) == pytest.approx((0.97, 0.5), abs=0.08)
        assert sizes.max() < 1.001
        assert not layers[name]["bias"].any()


def test_a_step_is_the_full_batchs_gradient_by_finite_differences(tmp_path):
    # Biases start at zero, which puts ReLUs on their kinks, so this looks at a later step.
    before, after = (
        Run.open(jaxdrive.train("stripes", tmp_path / str(it), epochs=it).run) for it in (30, 31)
    )
    params, stepped = (
        it.checkpoints.variables(it.checkpoints.latest_step)["params"] for it in (before, after)
    )
    given = examples(before, rows_of(before.data.split.train))
    random = np.random.default_rng(0)
    for layer, weights in params["network"].items():
        direction = {name: random.normal(size=it.shape) for name, it in weights.items()}

        def loss(step, layer=layer, weights=weights, direction=direction):
            moved = {name: np.float64(it) + step * direction[name] for name, it in weights.items()}
            network = params["network"] | {layer: moved}
            return -true_class_logs({"network": network}, *given).mean()

        taken = jax.tree.map(np.subtract, weights, stepped["network"][layer])
        slope = ravel_pytree(taken)[0] @ ravel_pytree(direction)[0] / 0.1
        assert slope == pytest.approx((loss(1e-7) - loss(-1e-7)) / 2e-7, rel=2e-3), layer


def test_progress_comes_every_five_epochs(tmp_path, capsys):
    assert main(["train", "stripes", f"--out={tmp_path}", "--epochs=12"]) == 0
    printed = capsys.readouterr().err.splitlines()
    lines = [it for it in printed if "true class probability" in it]
    assert [it.split(":")[0] for it in lines] == ["Epoch 5 of 12", "Epoch 10 of 12"]


def test_a_classs_map_marks_its_own_band(stripes):
    run = stripes.train.run
    for band, name in enumerate(["top", "middle", "bottom"]):
        found = jaxdrive.explain(run, method="gradient", target=name, where=[f"label={name}"])
        mean = np.mean(list(jaxdrive.open_maps(found.maps).values()), 0)
        assert (found.frames, mean.reshape(3, -1).sum(1).argmax()) == (10, band)


def test_stripes_are_made_again_where_the_data_is_gone(stripes, data_dir):
    assert jaxdrive.evaluate(stripes.train.run) == stripes.evaluate


def test_mnist(real_data, tmp_path):
    jaxdrive.train(real_data / "mnist", tmp_path)
    scores = jaxdrive.evaluate(tmp_path).label
    assert scores.frames == 2000
    assert scores.accuracy >= 0.975


def test_photos_are_scored_by_their_classes_names(tmp_path, show):
    names = ["<i>red", "blue", "green"]
    source = pictures.class_folders(tmp_path / "source", dict.fromkeys(names, 20))
    outcome = jaxdrive.run(source, tmp_path / "run", COLOURS)
    assert outcome.evaluate.label.recall == dict.fromkeys(names, 1)
    assert "true <i>red" in show(outcome.report).inner_text("#labels")

    other = pictures.class_folders(tmp_path / "other", {"apples": 2, "green": 5})
    shutil.copytree(source / "blue", other / "blue")
    evaluation = jaxdrive.evaluate(tmp_path / "run", other)
    assert (evaluation.label.frames, evaluation.label.accuracy) == (25, 1)
    assert "no class apples" in evaluation.warnings[0]
    assert "trained the model" in evaluation.warnings[-1]


def test_a_model_and_a_source_of_different_kinds_are_refused(recording, tmp_path):
    for source, preset in [(recording, "mnist"), ("stripes", "pilotnet")]:
        with pytest.raises(InputError, match="no training frame has such a label"):
            jaxdrive.train(source, tmp_path, preset)
