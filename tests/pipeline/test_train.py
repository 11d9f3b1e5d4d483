import csv
import dataclasses
import json
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.data.splits import rows_of
from jaxdrive.models.layers import Activation
from jaxdrive.runs.run import Run
from tests import recordings
from tests.recipes import SMALL

# Dies by SIGKILL just as a function is called for the nth time.
KILLED = """
import itertools, os, pkgutil, signal, sys
import jaxdrive
from jaxdrive.training import loop
from tests.recipes import SMALL

loop.SAVING_SHARE = float("inf")
source, out, owner, name, nth = sys.argv[1:]
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, name)

def fatal(*args, **kwargs):
    if next(calls) == int(nth):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args, **kwargs)

setattr(owner, name, fatal)
jaxdrive.train(source, out, SMALL)
"""


def files_of(folder):
    kept = (it for it in folder.rglob("*") if it.is_file() and "tensorboard" not in it.parts)
    return {path: path.read_bytes() for path in kept}


def assert_same_training(one, other):
    one, other = Run.open(one), Run.open(other)
    assert one.checkpoints.history().epochs == other.checkpoints.history().epochs
    last = (it.checkpoints.variables(it.checkpoints.latest_step) for it in (one, other))
    jax.tree.map(np.testing.assert_array_equal, *last)


def test_it_learns_to_steer(trained):
    evaluation = jaxdrive.evaluate(trained)
    assert evaluation.steer.rmse < 0.25 * evaluation.baselines["zero"].rmse
    assert evaluation.warnings == []


def test_the_folder_records_what_was_done(trained, recording):
    manifest = json.loads((trained / "run.json").read_text())
    assert manifest["data"]["dataset"] == jaxdrive.prepare(recording).dataset
    assert manifest["versions"]["jax"] == jax.__version__
    assert Run.open(trained).recipe.layers == SMALL.layers
    curves = list(csv.DictReader((trained / "curves.csv").read_text().splitlines()))
    assert [row["epoch"] for row in curves] == list("12345678")
    (events,) = (trained / "tensorboard").glob("*.tfevents.*")
    assert events.read_bytes().count(b"rmse/validation") == 8
    assert np.float32(curves[-1]["validation_rmse"]).tobytes() in events.read_bytes()


@pytest.mark.parametrize(
    "moment",
    [
        ("jaxdrive.training.history:History", "add_step", "21"),
        ("os", "rename", "4"),
    ],
    ids=["within an epoch", "within a save"],
)
def test_a_killed_run_ends_as_an_uninterrupted_one(trained, recording, tmp_path, moment, request):
    command = [sys.executable, "-c", KILLED, recording, tmp_path, *moment]
    assert subprocess.run(command, cwd=request.config.rootpath).returncode == -signal.SIGKILL
    assert "unfinished" in jaxdrive.evaluate(tmp_path).warnings[-1]
    jaxdrive.train(recording, tmp_path, SMALL)
    assert_same_training(tmp_path, trained)
    kept = (
        {it.name for it in (folder / "checkpoints").iterdir()} for folder in (tmp_path, trained)
    )
    assert next(kept) == next(kept)


def test_held_out_frames_have_no_influence(trained, tmp_path):
    held_out = set(rows_of(Run.open(trained).data.split.held_out))
    source = recordings.simulator(
        tmp_path / "source", 200, steer=lambda i: -0.4 if i in held_out else recordings.steering(i)
    )
    assert_same_training(jaxdrive.train(source, tmp_path / "run", SMALL).run, trained)


def test_filters_apply_to_training_frames_alone(trained, recording, tmp_path):
    training = jaxdrive.train(recording, tmp_path, SMALL, epochs=1, min_speed=5.0, max_angle=0.3)
    rows = rows_of(Run.open(trained).data.split.train)
    kept = [i for i in rows if i % 40 * 0.44704 >= 5 and abs(recordings.steering(i)) <= 0.3]
    assert training.train_frames == len(kept) < len(rows)
    assert jaxdrive.evaluate(tmp_path).frames == 40


def test_bfloat16_learns_with_a_batch_that_the_devices_cannot_share(recording, tmp_path):
    training = jaxdrive.train(recording, tmp_path, SMALL, precision="bfloat16", batch_size=15)
    assert training.validation_rmse < 0.08


def test_a_finished_run_is_left_as_it_is(run, recording):
    before = files_of(run)
    assert jaxdrive.train(recording, run, SMALL).epochs == 8
    assert files_of(run) == before


def test_another_run_is_never_overwritten(run, recording, tmp_path):
    before = files_of(run)
    with pytest.raises(InputError, match="seed 0, not 1"):
        jaxdrive.train(recording, run, SMALL, seed=1)
    with pytest.raises(InputError, match=r"another run \(data"):
        jaxdrive.train(recordings.simulator(tmp_path / "other"), run, SMALL)
    with pytest.raises(InputError, match="new or empty"):
        jaxdrive.train(recording, recording, SMALL)
    assert files_of(run) == before


def test_divergence_stops_the_run_with_finite_weights(recording, tmp_path):
    optimiser = dataclasses.replace(SMALL.optimiser, kind="sgd", learning_rate=1e6)
    with pytest.raises(InputError, match=r"is (nan|inf).*lower --learning-rate"):
        jaxdrive.train(recording, tmp_path, dataclasses.replace(SMALL, optimiser=optimiser))
    checkpoints = Run.open(tmp_path).checkpoints
    leaves = jax.tree.leaves(checkpoints.variables(checkpoints.latest_step))
    assert all(np.isfinite(leaf).all() for leaf in leaves)


def test_a_run_of_format_1_scores_the_same_and_is_finished(run, trained, recording):
    manifest = json.loads((run / "run.json").read_text())
    recipe, data = manifest["recipe"], manifest["data"]
    for group, names in [
        (recipe, "network hold_out balance loss_weights two_stages frozen"),
        (recipe["augmentation"], "contrast pca_colour blur noise pixel_dropout"),
        (data, "tasks has_command statistics hints"),
    ]:
        for name in names.split():
            del group[name]
    (run / "run.json").write_text(json.dumps(manifest | {"format": 1}))
    epochs = [
        {name: getattr(it, name) for name in ("epoch", "step", "train_rmse", "validation_rmse")}
        for it in Run.open(trained).checkpoints.history().epochs
    ]
    history = {"epochs": epochs, "frames": 9, "seconds": 3.0, "squared_error": 0.0, "labels": 0.0}
    for path in run.glob("checkpoints/*/_CHECKPOINT_METADATA"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"custom_metadata": history}))
    assert jaxdrive.evaluate(run) == jaxdrive.evaluate(trained)
    assert jaxdrive.train(recording, run, SMALL).frames_per_s == 3


@pytest.mark.parametrize(
    "bad",
    [
        {"epochs": 0},
        {"seed": -1},
        {"learning_rate": np.nan},
        {"max_angle": np.inf},
        {"preset": "pilot"},
        {"hold_out_towns": ("Town02",)},
        {"pretrained": "weights"},
    ],
    ids=str,
)
def test_a_bad_setting_leaves_no_folder(recording, tmp_path, bad):
    with pytest.raises(InputError):
        jaxdrive.train(recording, tmp_path / "run", **bad)
    assert not (tmp_path / "run").exists()


def test_a_recipe_is_checked_as_it_will_be_stored():
    # Past the tests' own type checks, which users do not have.
    recipe = dataclasses.replace(SMALL, layers=(Activation(),))
    object.__setattr__(recipe, "seed", np.int64(3))
    assert type(recipe.checked().seed) is int
    object.__setattr__(recipe.layers[0], "function", "swish")
    with pytest.raises(InputError, match=r"layers\.0.*'silu'"):
        recipe.checked()


def test_a_run_outlives_its_dataset_and_names_a_source_that_is_gone(
    run, recording, tmp_path, data_dir
):
    moved = shutil.copytree(recording, tmp_path / "moved")
    jaxdrive.train(moved, run, SMALL)
    shutil.rmtree(data_dir)
    assert jaxdrive.evaluate(run).frames == 40
    shutil.rmtree(data_dir)
    shutil.rmtree(moved)
    with pytest.raises(InputError, match="has moved or changed"):
        jaxdrive.evaluate(run)
