"""Train a model on a source, or resume that training."""

import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxdrive.core.devices import Hardware
from jaxdrive.core.images import Crop
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath
from jaxdrive.data import batches
from jaxdrive.data.augmentation import augment
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import Rows, rows_of, split_frames
from jaxdrive.data.summary import label_warnings, skip_warnings
from jaxdrive.models.steering import SteeringModel
from jaxdrive.pipeline.overrides import DEFAULT_PRESET, Overrides
from jaxdrive.runs.curves import write_curves
from jaxdrive.runs.presets import preset_named
from jaxdrive.runs.recipe import Recipe, epochs_for
from jaxdrive.runs.run import Run, TrainingData
from jaxdrive.training.inference import Pass, compile_predictor
from jaxdrive.training.loop import fit
from jaxdrive.training.metrics import rmse
from jaxdrive.training.step import Learner, TrainState
from jaxdrive_datasets.preparing import prepare_dataset

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Training:
    run: Path
    preset: str
    parameters: int
    train_frames: int  # seen in each epoch
    epochs: int
    best_epoch: int
    validation_rmse: float  # at the best epoch
    frames_per_s: float
    warnings: list[str]


def train(
    source: StrPath, out: StrPath, preset: str | Recipe = DEFAULT_PRESET, **overrides: Any
) -> Training:
    """Trains into the folder `out`. The same call resumes it, and does nothing once it is done.

    `overrides` are the fields of `jaxdrive.pipeline.overrides.Overrides`, such as `epochs`.
    """
    hardware = Hardware.available()
    recipe = preset_named(preset) if isinstance(preset, str) else preset
    recipe = _overridden(recipe, Overrides(**overrides)).checked()

    dataset = prepare_dataset(source)
    split = split_frames(dataset.frames["drive"])
    rows = recipe.filters.apply(dataset.frames, rows_of(split.train))
    steer = dataset.frames["steer"][rows]
    data = TrainingData(
        source=str(Path(source).expanduser().resolve()),
        dataset=dataset.name,
        steer_unit=dataset.steer_unit,
        has_speed=dataset.has_speed,
        split=split,
        steer_mean=float(steer.mean()),
        # With a floor, for a recording that hardly steers.
        steer_scale=max(float(np.sqrt(np.mean(steer**2))), 0.05),
    )
    recipe = dataclasses.replace(
        recipe,
        crop=recipe.crop or dataset.road,
        epochs=recipe.epochs or epochs_for(len(rows)),
        batch_size=min(recipe.batch_size, len(rows)),
        precision=recipe.precision or ("float32" if hardware.cpu_tuned else "bfloat16"),
    )
    parameters = SteeringModel(recipe.layers).count_parameters(recipe.height, recipe.width)

    with Run.claim(out, recipe, data) as run, Pixels(dataset, run.view) as pixels:
        _finish_training(run, pixels, rows, hardware)
        history = run.checkpoints.history()
        write_curves(run.folder, history.epochs)
    assert history.best
    return Training(
        run=run.folder,
        preset=recipe.name,
        parameters=parameters,
        train_frames=len(rows),
        epochs=len(history.epochs),
        best_epoch=history.best.epoch,
        validation_rmse=history.best.validation_rmse,
        frames_per_s=history.frames / history.seconds,
        warnings=skip_warnings(dataset) + label_warnings(steer),
    )


def _overridden(recipe: Recipe, given: Overrides) -> Recipe:
    def changed(config: Any, **fields: Any) -> Any:
        return dataclasses.replace(config, **{k: v for k, v in fields.items() if v is not None})

    return changed(
        recipe,
        epochs=given.epochs,
        seed=given.seed,
        batch_size=given.batch_size,
        precision=given.precision,
        crop=Crop(*given.crop) if isinstance(given.crop, tuple | list) else given.crop,
        optimiser=changed(recipe.optimiser, learning_rate=given.learning_rate),
        filters=changed(recipe.filters, min_speed=given.min_speed, max_angle=given.max_angle),
    )


def _finish_training(run: Run, pixels: Pixels, rows: Rows, hardware: Hardware) -> None:
    recipe, frames, checkpoints = run.recipe, pixels.dataset.frames, run.checkpoints
    assert recipe.epochs
    size = recipe.batch_size
    steps_per_epoch = batches.batch_count(rows, size)
    steps = range(checkpoints.latest_step or 0, recipe.epochs * steps_per_epoch)
    if not steps:
        return
    learner = Learner(
        run.model.clone(dtype=recipe.precision),
        recipe.optimiser.build(steps.stop),
        functools.partial(augment, recipe.augmentation, run.data.steer_unit),
        hardware.dividing(size),
    )
    devices = f"{len(learner.hardware.devices)} x {hardware.devices[0].device_kind}"
    _log.info(
        f"{'Resuming' if steps.start else 'Training'} {recipe.name} on {len(rows):,} frames for "
        f"{recipe.epochs} epochs in {recipe.precision}, on {devices}"
    )

    cameras = frames["has_camera"].shape[1] if recipe.augmentation.side_cameras else 1
    blank = batches.blank(pixels, size, cameras)
    loss_weights = {"steer": run.data.steer_scale**-2}
    example = batches.blank(pixels, 1).observe()
    state = hardware.run_once(learner.init, jax.random.key(recipe.seed), example, loss_weights)
    state = learner.hardware.replicate(checkpoints.latest(like=state))
    step = learner.hardware.data_parallel(learner.step, per_frame_results=False)
    step = step.lower(state, blank).compile()

    validation = rows_of(run.data.split.validation)
    predictor = compile_predictor(run.model, learner.hardware)
    predict = Pass(predictor, state.variables, pixels, validation, learner.hardware)

    def validate(state: TrainState) -> float:
        return rmse(predict(state.variables)["steer"], frames["steer"][validation])

    stream = batches.shuffled(pixels, rows, size, cameras=cameras, seed=recipe.seed, steps=steps)
    histories = fit(
        step,
        state,
        stream,
        steps_per_epoch=steps_per_epoch,
        validate=validate,
        checkpoints=checkpoints,
    )
    with progress("training", steps.stop * size, steps.start * size) as bar:
        for number, history in enumerate(histories, steps.start + 1):
            bar.update(size)
            if number % steps_per_epoch == 0:
                write_curves(run.folder, history.epochs)
                bar.set_postfix(validation_rmse=history.epochs[-1].validation_rmse, refresh=False)
