"""Taking a claimed run through whatever is left of its stages."""

import functools
import logging

import jax
import numpy as np
from jaxtyping import PyTree

from jaxdrive.core.batch import Observation
from jaxdrive.core.devices import Hardware
from jaxdrive.core.progress import progress
from jaxdrive.data import batches
from jaxdrive.data.augmentation import augment
from jaxdrive.data.balance import Draw
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import rows_of
from jaxdrive.runs.curves import write_curves
from jaxdrive.runs.run import Run
from jaxdrive.runs.stages import Stage
from jaxdrive.training.history import Losses
from jaxdrive.training.inference import Pass, compile_predictor
from jaxdrive.training.loop import fit
from jaxdrive.training.losses import class_weights, frame_losses
from jaxdrive.training.step import Learner, TrainState
from jaxdrive_datasets.prepared import has_label

_log = logging.getLogger(__name__)


def finish_training(
    run: Run, pixels: Pixels, draw: Draw, encoder: PyTree, hardware: Hardware
) -> None:
    """`encoder` holds the variables that the encoder starts from, if any."""
    recipe, done = run.recipe, run.checkpoints.latest_step or 0
    assert recipe.epochs
    stage_steps = recipe.epochs * batches.batch_count(len(draw), recipe.batch_size)
    hardware = hardware.dividing(recipe.batch_size)
    for number, stage in enumerate(run.stages):
        steps = range(max(done, number * stage_steps), (number + 1) * stage_steps)
        if not steps:
            continue
        is_new = len(steps) == stage_steps
        _log.info(
            f"{'Training' if is_new else 'Resuming'} {recipe.name} ({', '.join(stage.tasks)}) on "
            f"{len(draw):,} frames for {recipe.epochs} epochs in {recipe.precision}, on "
            f"{len(hardware.devices)} x {hardware.devices[0].device_kind}"
        )
        learner = _learner(run, stage, stage_steps, hardware)
        _fit_stage(run, learner, encoder, pixels, draw, number, steps)


def _learner(run: Run, stage: Stage, steps: int, hardware: Hardware) -> Learner:
    recipe, counted = run.recipe, run.data.statistics
    model = run.model_for(stage).clone(dtype=recipe.precision)
    return Learner(
        model,
        recipe.optimiser.build(steps),
        functools.partial(
            augment, recipe.augmentation, run.data.steer_unit, colour_axes=counted.colour_axes
        ),
        hardware,
        class_weights={task: class_weights(shares) for task, shares in counted.shares.items()},
        trains=model.trains,
    )


def _latest_state(run: Run, learner: Learner, encoder: PyTree) -> TrainState:
    recipe = run.recipe
    init = functools.partial(
        learner.init,
        example=Observation.blank(recipe.height, recipe.width),
        loss_weights=run.loss_weights,
    )
    key = jax.random.key(recipe.seed)
    if run.checkpoints.latest_step is not None:
        shapes = jax.eval_shape(init, key)
        return run.checkpoints.latest(
            like=jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        )
    state = learner.hardware.run_once(init, key)
    loaded = {name: state.variables[name] | {"encoder": it} for name, it in encoder.items()}
    return state.with_variables(state.variables | loaded)


def _from_best_so_far(run: Run, learner: Learner, state: TrainState) -> TrainState:
    """A later stage starts from the weights that validation chose, with a fresh optimiser."""
    best = run.checkpoints.history().best
    assert best
    state = state.with_variables(run.checkpoints.variables(best.step))
    return state._replace(optimiser=learner.hardware.run_once(learner.optimiser.init, state.params))


def _fit_stage(
    run: Run,
    learner: Learner,
    encoder: PyTree,
    pixels: Pixels,
    draw: Draw,
    number: int,
    steps: range,
) -> None:
    recipe, hardware, tasks = run.recipe, learner.hardware, run.stages[number].tasks
    assert recipe.epochs
    size, frames = recipe.batch_size, pixels.dataset.frames
    steps_per_epoch = batches.batch_count(len(draw), size)
    cameras = frames["has_camera"].shape[1] if recipe.augmentation.side_cameras else 1
    state = _latest_state(run, learner, encoder)
    if number and len(steps) == steps_per_epoch * recipe.epochs:
        state = _from_best_so_far(run, learner, state)
    state = hardware.replicate(state)
    step = hardware.data_parallel(learner.step, per_frame_results=False)
    step = step.lower(state, batches.blank(pixels, size, cameras, tasks)).compile()

    rows, model = rows_of(run.data.split.validation), learner.model.clone(dtype=np.float32)
    losses = functools.partial(frame_losses, weights=learner.class_weights)
    score = Pass(
        compile_predictor(model, hardware, losses), state.variables, pixels, rows, hardware, tasks
    )
    counts = {task: int(has_label(frames[rows], task).sum()) for task in tasks}

    def validate(state: TrainState) -> Losses:
        each = score(state.variables)
        return {task: float(each[task].sum(dtype=float)) / n for task, n in counts.items() if n}

    stream = batches.shuffled(
        pixels, draw, size, cameras=cameras, seed=recipe.seed, steps=steps, tasks=tasks
    )
    histories = fit(
        step,
        state,
        stream,
        steps_per_epoch=steps_per_epoch,
        validate=validate,
        checkpoints=run.checkpoints,
        stage=number,
    )
    del state  # A large model's is hundreds of megabytes, and the loop has moved on from it.
    with progress("training", steps.stop * size, steps.start * size) as bar:
        for taken, history in enumerate(histories, steps.start + 1):
            bar.update(size)
            if taken % steps_per_epoch == 0:
                bar.set_postfix(validation_loss=history.epochs[-1].objective, refresh=False)
                if taken == run.checkpoints.latest_step:
                    write_curves(run.folder, history.epochs)
