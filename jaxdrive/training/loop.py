"""Stepping through batches: validating, saving, and stopping when the numbers go bad."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

import jax

from jaxdrive.core.batch import Batch
from jaxdrive.core.devices import running_ahead
from jaxdrive.core.errors import InputError
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.history import History, Losses
from jaxdrive.training.step import Tallies, TrainState

Step = Callable[[TrainState, Batch], tuple[TrainState, Tallies]]

SECONDS_BETWEEN_SAVES = 120  # within a long epoch; the end of each is saved too


class DivergedError(InputError):
    """Training produced a number that is not finite."""


def fit(
    step: Step,
    state: TrainState,
    batches: Iterable[Batch],
    *,
    steps_per_epoch: int,
    validate: Callable[[TrainState], Losses],
    checkpoints: Checkpoints,
    stage: int = 0,
) -> Iterator[History]:
    """Carries on from `state`, which is the latest in `checkpoints`. Yields after every step."""
    history = checkpoints.history()
    last_saved = time.perf_counter()

    def save(state: TrainState) -> None:
        nonlocal last_saved
        now = time.perf_counter()
        history.seconds += now - last_saved
        checkpoints.save(state, history)
        last_saved = now

    def stop(cause: str, number: int) -> NoReturn:
        raise DivergedError(
            f"Training stopped at step {number}, in epoch {len(history.epochs) + 1}: {cause}. "
            f"The state after step {checkpoints.latest_step} is kept. Train into another folder "
            "with a lower --learning-rate, or with --precision float32 if it was bfloat16."
        )

    weights = jax.tree.map(float, state.loss_weights)
    steps = enumerate(running_ahead(_steps(step, state, batches), depth=1), int(state.step) + 1)
    del state  # A large model's is hundreds of megabytes.
    for number, (before, after, on_device, frames) in steps:
        tallies = jax.tree.map(float, jax.device_get(on_device))
        for name, (total, _) in tallies.items():
            if not math.isfinite(total):
                what = "the gradient's norm" if name == "gradient_norm" else f"the {name} loss"
                stop(f"{what} is {total}", number)
        if number == 1 or time.perf_counter() - last_saved > SECONDS_BETWEEN_SAVES:
            save(before)  # A finite loss vouches for the weights that gave it, and no later ones.
        history.add_step({task: it for task, it in tallies.items() if task in weights}, frames)
        if number % steps_per_epoch == 0:
            losses = validate(after)
            # Alone, a task needs no weight, and its error keeps its own unit.
            error = sum(
                it * (weights[task] if len(losses) > 1 else 1) for task, it in losses.items()
            )
            if not math.isfinite(error):
                stop(f"the validation error is {error}", number)
            history.end_epoch(number, stage, losses, float(error))
            save(after)
        yield history


def _steps(
    step: Step, state: TrainState, batches: Iterable[Batch]
) -> Iterator[tuple[TrainState, TrainState, Tallies, int]]:
    for batch in batches:
        before, (state, tallies) = state, step(state, batch)
        yield before, state, tallies, len(batch.frame)
