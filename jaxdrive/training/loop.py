"""Stepping through batches: validating, saving, and stopping when the numbers go bad."""

import copy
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

SECONDS_BETWEEN_SAVES = 120  # at most
SAVING_SHARE = 0.05  # The end of an epoch is saved too, unless that would take more of the time.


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
    """Carries on from `state`, which is the latest in `checkpoints`. Yields after every step.

    `batches` must end with an epoch.
    """
    history = checkpoints.history()
    saver = _Saver(checkpoints, history)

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
        if number == 1 or saver.seconds_since > SECONDS_BETWEEN_SAVES:
            # A finite loss vouches for the weights that gave it, and no later ones.
            saver.save(before)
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
            saver.end_epoch(after)
        yield history
    saver.save(after)


class _Saver:
    """Saves states with the history that led to them, and never loses the best one's."""

    def __init__(self, checkpoints: Checkpoints, history: History) -> None:
        self._checkpoints, self._history = checkpoints, history
        self._last_started, self._last_took = time.perf_counter(), 0.0
        self._unsaved_best: tuple[TrainState, History] | None = None

    @property
    def seconds_since(self) -> float:
        return time.perf_counter() - self._last_started

    def end_epoch(self, state: TrainState) -> None:
        is_best = self._history.best is self._history.epochs[-1]
        self._unsaved_best = None if is_best else self._unsaved_best
        if self._last_took <= SAVING_SHARE * self.seconds_since:
            self.save(state)
        elif is_best:
            self._unsaved_best = state, copy.deepcopy(self._history)

    def save(self, state: TrainState) -> None:
        self._history.seconds += self.seconds_since
        self._last_started = time.perf_counter()
        if self._unsaved_best and self._unsaved_best[0] is not state:
            self._checkpoints.save(*self._unsaved_best)
        self._checkpoints.save(state, self._history)
        self._unsaved_best = None
        self._last_took = self.seconds_since


def _steps(
    step: Step, state: TrainState, batches: Iterable[Batch]
) -> Iterator[tuple[TrainState, TrainState, Tallies, int]]:
    for batch in batches:
        before, (state, tallies) = state, step(state, batch)
        yield before, state, tallies, len(batch.frame)
