"""The multi-task network, through the same commands as PilotNet."""

import json

import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.cli.output import as_json
from jaxdrive.core.devices import Hardware
from jaxdrive.data.splits import rows_of
from jaxdrive.models.pretrained import load_encoder
from jaxdrive.pipeline import train as train_module
from jaxdrive.runs.presets import PRESETS
from jaxdrive.runs.run import Run
from jaxdrive.training import loop
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.history import History
from tests import carla_recordings as carla
from tests import multitask_oracle, oracle
from tests.networks import timm_weights
from tests.recipes import SMALL, TINY
from tests.recordings import write_table


def same(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


def test_every_head_learns(multitask):
    scores = multitask.evaluate
    assert scores.steer.rmse < 0.6 * scores.baselines["mean"].rmse
    for it in (scores.throttle, scores.brake, scores.depth):
        assert it.rmse < 0.7 * it.baseline.rmse
    assert scores.light.accuracy > 0.8
    assert scores.segmentation.mean_iou > 0.6
    assert (scores.speed, scores.warnings) == (None, [])


def test_scores_and_maps_equal_those_of_the_numpy_network(multitask):
    run, scores = Run.open(multitask.train.run), multitask.evaluate
    variables, blocks = run.best_weights().variables, run.recipe.network.blocks
    truths, trained = (
        [carla.truth(row) for row in rows_of(spans)]
        for spans in (run.data.split.held_out, run.data.split.train)
    )
    each = [
        multitask_oracle.forward(variables, blocks, it.image / 255, it.speed, it.command)
        for it in truths
    ]
    outputs = {task: np.array([it[task] for it in each]) for task in each[0]}
    true, seen = (carla.Truth(*map(np.array, zip(*it, strict=True))) for it in (truths, trained))
    close = {"rel": 2e-3, "abs": 1e-3}

    left = true.command == 1
    steer = np.tanh(np.arctanh(outputs["steer"]) * run.data.steer_scale)
    assert scores.commands["left"].mae["steer"] == pytest.approx(
        np.abs(steer - true.steer)[left].mean(), **close
    )
    assert scores.brake.mae == pytest.approx(np.abs(outputs["brake"] - true.brake).mean(), **close)
    assert scores.brake.baseline.mae == pytest.approx(np.abs(seen.brake.mean() - true.brake).mean())
    metres, mean_metres = np.minimum(true.metres, 50), np.minimum(seen.metres, 50).mean()
    assert scores.depth.rmse == pytest.approx(
        np.sqrt(np.mean((outputs["depth"] - metres) ** 2)), **close
    )
    assert scores.depth.baseline.mae == pytest.approx(np.abs(metres - mean_metres).mean(), **close)
    said_red = (outputs["light"].argmax(-1) == 2)[true.light == 2]
    assert scores.light.confusion["red"]["red"] == said_red.sum()
    said, is_vehicle = outputs["segmentation"].argmax(-1) == 10, true.things == 2
    iou = (said & is_vehicle).sum() / (said | is_vehicle).sum()
    assert scores.segmentation.iou["vehicle"] == pytest.approx(iou, **close)
    commonest = np.bincount(seen.things.ravel()).argmax()
    assert scores.segmentation.baseline.accuracy == pytest.approx((true.things == commonest).mean())

    encoder = multitask_oracle.merged(variables)["encoder"]
    _, path = multitask_oracle.encoder(carla.truth(7).image / 255, encoder, blocks)
    stored = jaxdrive.open_maps(run.folder)["rgb/7"]
    assert oracle.relative_error(stored, oracle.back_along(path)) < 1e-3


def test_another_source_is_scored_on_the_labels_that_it_has(multitask, tmp_path):
    carla.manifest(tmp_path, 3, start=199)
    rows = [["image", "command", "brake"], *([f"rgb/{i}.png", "straight", 0] for i in range(3))]
    write_table(tmp_path / "carla_manifest.csv", rows)
    result = json.loads(as_json(jaxdrive.evaluate(multitask.train.run, tmp_path)))
    assert set(result) == {"frames", "steer_unit", "brake", "commands", "warnings"}
    for phrase in ["had the command straight", "speed, which 3 of", "1 of these frames trained"]:
        assert any(phrase in warning for warning in result["warnings"])


def test_the_second_stage_resumes_and_leaves_the_first_ones_best_parts_alone(
    town, tmp_path, monkeypatch
):
    recipe = PRESETS["mt-small"].replace(**TINY, tasks=("control", "light"), epochs=2)
    saved, save = {}, Checkpoints.save

    def save_and_stop_once(self, state, history):
        save(self, state, history)
        saved[len(history.epochs)] = jax.device_get(state.variables)
        if len(history.epochs) == 2:
            raise KeyboardInterrupt

    def first_is_best(self, step, stage, validation, objective, scores):
        end_epoch(self, step, stage, validation, objective if stage else float(step), scores)

    end_epoch = History.end_epoch
    monkeypatch.setattr(History, "end_epoch", first_is_best)
    monkeypatch.setattr(loop, "SAVING_SHARE", np.inf)
    monkeypatch.setattr(Checkpoints, "save", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        jaxdrive.train(town, tmp_path, recipe)
    with pytest.raises(InputError, match="of its last stage"):
        jaxdrive.evaluate(tmp_path)
    training = jaxdrive.train(town, tmp_path, recipe)
    assert (training.epochs, training.best_epoch > 2) == (4, True)
    for collection in ("params", "batch_stats"):
        start, middle, end = (saved[epoch][collection] for epoch in (0, 1, 4))
        for part in start:
            drives = part.startswith("control")
            assert (same(start[part], middle[part]), same(middle[part], end[part])) == (
                drives,
                not drives,
            )


def test_a_frozen_pretrained_encoder_steers_on_udacity_data(recording, tmp_path):
    timm_weights(tmp_path / "timm")
    recipe = PRESETS["mt-small"].replace(**TINY, frozen=("encoder",), epochs=1)
    training = jaxdrive.train(
        recording, tmp_path / "run", recipe, pretrained=str(tmp_path / "timm")
    )
    assert training.tasks == ("steer", "throttle", "brake")
    assert "only one of two stages" in training.warnings[0]
    run = Run.open(training.run)
    assert run.recipe.optimiser.learning_rate == PRESETS["mta"].optimiser.learning_rate
    variables = run.best_weights().variables
    _, loaded = load_encoder(str(tmp_path / "timm"))
    assert same({name: it["encoder"] for name, it in variables.items()}, loaded)
    reported = json.loads(as_json(jaxdrive.evaluate(training.run)))
    assert not {"light", "segmentation", "depth", "commands"} & set(reported)


def test_pilotnet_trains_on_carla_and_the_run_remembers_the_version(tmp_path):
    source = carla.garage(tmp_path / "garage", 40)
    recipe = SMALL.replace(flip=None, epochs=1)
    run = jaxdrive.train(source, tmp_path / "run", recipe, hints=jaxdrive.Hints("0.9.15")).run
    assert Run.open(run).recipe.augmentation.flip == 0
    evaluation = jaxdrive.evaluate(run, source)
    assert (evaluation.frames, evaluation.throttle) == (40, None)
    assert set(evaluation.commands["left"].mae) == {"steer"}


def test_a_model_with_nothing_to_learn_is_refused(tmp_path):
    carla.manifest(tmp_path, 20)
    write_table(
        tmp_path / "carla_manifest.csv", [["image"], *([f"rgb/{i}.png"] for i in range(20))]
    )
    with pytest.raises(InputError, match="no training frame has such a label"):
        jaxdrive.train(tmp_path, tmp_path / "run")


@pytest.mark.parametrize(("cpu_tuned", "name"), [(True, "mta-small"), (False, "mta")])
def test_the_default_for_a_source_with_commands_suits_the_hardware(
    town, tmp_path, monkeypatch, cpu_tuned, name
):
    def stop(plan, *_, **__):
        raise InterruptedError(plan.recipe.name)

    monkeypatch.setattr(Hardware, "available", lambda: Hardware(tuple(jax.devices()), cpu_tuned))
    monkeypatch.setattr(train_module, "finish_training", stop)
    with pytest.raises(InterruptedError, match=f"^{name}$"):
        jaxdrive.train(town, tmp_path)
