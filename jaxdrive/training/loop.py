"""Stepping runs through shared batches: validating, saving, and stopping when numbers go bad."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

import jax

from jaxdrive.core.batch import Batch
from jaxdrive.core.devices import running_ahead
from jaxdrive.core.errors import InputError
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.history import History
from jaxdrive.training.step import Tallies, TrainState

# Takes each of several states a step further, on the same batch.
Step = Callable[[list[TrainState], Batch], list[tuple[TrainState, Tallies]]]

SECONDS_BETWEEN_SAVES = 120  # at most
SAVING_SHARE = 0.05  # The end of an epoch is saved too, unless that would take more of the time.


class DivergedError(InputError):
    """Training produced a number that is not finite."""


class Member:
    """One run among those that train together. It never loses the state of its best epoch."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints, self.history = checkpoints, checkpoints.history()
        self.failure: DivergedError | None = None
        self._unsaved_best: tuple[TrainState, History] | None = None

    def check(self, what: str, value: float, step: int) -> None:
        if not (self.failure or math.isfinite(value)):
            self.failure = DivergedError(
                f"Training stopped at step {step}, in epoch {len(self.history.epochs) + 1}: "
                f"{what} is {value}. The state after step {self.checkpoints.latest_step} is kept. "
                "Train into another folder with a lower --learning-rate, or with --precision "
                "float32 if it was bfloat16."
            )

    def end_epoch(self, state: TrainState, stage: int, measured: Mapping[str, float]) -> None:
        """`measured` holds the validation losses by task, and any other scores."""
        weights, step, history = (
            jax.tree.map(float, state.loss_weights),
            int(state.step),
            self.history,
        )
        losses = {task: it for task, it in measured.items() if task in weights}
        # Alone, a task needs no weight, and its error keeps its own unit.
        error = sum(it * (weights[task] if len(losses) > 1 else 1) for task, it in losses.items())
        self.check("the validation error", error, step)
        if not self.failure:
            scores = {name: it for name, it in measured.items() if name not in losses}
            history.end_epoch(step, stage, losses, float(error), scores)
            if history.best is history.epochs[-1]:
                then = dataclasses.replace(history, epochs=[*history.epochs], tallies={})
                self._unsaved_best = state, then

    def save(self, state: TrainState) -> None:
        if self._unsaved_best and self._unsaved_best[0] is not state:
            self.checkpoints.save(*self._unsaved_best)
        self.checkpoints.save(state, self.history)
        self._unsaved_best = None


States = dict[Member, TrainState]


def fit(
    step: Step,
    states: States,
    batches: Iterable[Batch],
    *,
    steps_per_epoch: int,
    validate: Callable[[TrainState], Mapping[str, float]],
    stage: int = 0,
) -> Iterator[int]:
    """Carries members on from their latest states, all at one step. Yields each step's number.

    One that diverges gets its `failure` and drops out. `batches` must end with an epoch.
    """
    saver, (done,) = _Saver(), {int(it.step) for it in states.values()}
    steps = enumerate(running_ahead(_steps(step, states, batches), depth=1), done + 1)
    del states  # A large model's is hundreds of megabytes.
    for number, (before, after, on_device, frames) in steps:
        tallies = dict(zip(after, jax.tree.map(float, jax.device_get(on_device)), strict=True))
        for member, sums in tallies.items():
            norm, _ = sums.pop("gradient_norm")
            for task, (total, _) in sums.items():
                member.check(f"the {task} loss", total, number)
            member.check("the gradient's norm", norm, number)
        if number == 1 or saver.seconds_since > SECONDS_BETWEEN_SAVES:
            # A finite loss vouches for the weights that gave it, and no later ones.
            saver.save(before)
        for member, state in _living(after).items():
            member.history.add_step(tallies[member], frames)
            if number % steps_per_epoch == 0:
                member.end_epoch(state, stage, validate(state))
        if number % steps_per_epoch == 0 and saver.is_affordable:
            saver.save(after)
        yield number
    saver.save(after)


class _Saver:
    """Saves all members at the same step, so that they can also resume together."""

    def __init__(self) -> None:
        self._last_started, self._last_took = time.perf_counter(), 0.0

    @property
    def seconds_since(self) -> float:
        return time.perf_counter() - self._last_started

    @property
    def is_affordable(self) -> bool:
        return self._last_took <= SAVING_SHARE * self.seconds_since

    def save(self, states: States) -> None:
        seconds, self._last_started = self.seconds_since, time.perf_counter()
        for member, state in _living(states).items():
            member.history.seconds += seconds / len(states)
            member.save(state)
        self._last_took = self.seconds_since


def _living(states: States) -> States:
    return {member: state for member, state in states.items() if not member.failure}


def _steps(
    step: Step, states: States, batches: Iterable[Batch]
) -> Iterator[tuple[States, States, list[Tallies], int]]:
    for batch in batches:
        if not (before := _living(states)):
            return
        results = step(list(before.values()), batch)
        states = {member: state for member, (state, _) in zip(before, results, strict=True)}
        yield before, states, [tallies for _, tallies in results], len(batch.frame)
