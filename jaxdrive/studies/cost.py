"""What is left of a study, before it starts."""

import contextlib
import dataclasses
import datetime
import math
import time
from collections.abc import Hashable, Sequence

from jaxdrive.core.errors import InputError
from jaxdrive.data.pixels import Pixels
from jaxdrive.pipeline.programs import Program
from jaxdrive.studies.cells import Cell
from jaxdrive.studies.measures import Measure

_TIMED_STEPS = 3
_CHECKPOINT_BYTES = 2 * 3 * 4  # a parameter's: the best and the latest, each with two moments


@dataclasses.dataclass(frozen=True)
class Cost:
    cells: int  # that are unfinished
    programs: int  # to compile, for training
    frames: int  # to train on
    episodes: int  # to drive
    megabytes: int  # of checkpoints
    training_seconds: float | None  # without compiling. None: some variant has not been timed.

    def as_text(self) -> str:
        if not self.cells:
            return "Every cell is done."
        driving = f", drive {self.episodes:,} episodes" * bool(self.episodes)
        work = (
            f"Cells to finish: {self.cells:,}. They compile {self.programs} training "
            f"program{'s' * (self.programs != 1)}, train on {self.frames:,} frames{driving} and "
            f"store about {self.megabytes:,} MB."
        )
        if self.training_seconds is None:
            return f"{work} --dry-run times them."
        hours = datetime.timedelta(seconds=round(self.training_seconds))
        return f"{work} Training takes about {hours} (h:mm:ss) in one process."


def cost_of(cells: Sequence[Cell], measures: Sequence[Measure], *, may_time: bool) -> Cost:
    """Rates come from cells that have trained, or else from timing a few steps."""
    left = [it for it in cells if it.lacks(measures)]
    untrained: dict[Hashable, list[Cell]] = {}
    for cell in filter(_frames_left, left):
        untrained.setdefault(cell.run.program, []).append(cell)
    seconds = sum(
        sum(map(_frames_left, alike)) / _rate(alike[0], cells, may_time)
        for alike in untrained.values()
    )
    return Cost(
        cells=len(left),
        programs=sum(len(first.run.stages) for first, *_ in untrained.values()),
        frames=sum(map(_frames_left, left)),
        episodes=sum(
            it.episodes * lacking
            for it in measures
            if (lacking := sum(bool(cell.lacks([it])) for cell in left))
        ),
        megabytes=math.ceil(sum(it.plan.parameters for it in left) * _CHECKPOINT_BYTES / 1e6),
        training_seconds=None if math.isnan(seconds) else seconds,
    )


def _frames_left(cell: Cell) -> int:
    steps = cell.plan.stage_steps * len(cell.run.stages) - (cell.run.checkpoints.latest_step or 0)
    return steps * cell.plan.recipe.batch_size


def _rate(cell: Cell, cells: Sequence[Cell], may_time: bool) -> float:
    """Frames a second, or NaN."""
    for other in cells:
        # An unfinished one's checkpoints may be changing under another process.
        if other.run.program == cell.run.program and not _frames_left(other):
            with contextlib.suppress(InputError):  # A damaged one fails later, and alone.
                history = other.run.checkpoints.history()
                return history.frames / history.seconds
    if not may_time:
        return math.nan
    plan, stages, seconds = cell.plan, range(len(cell.run.stages)), 0.0
    with Pixels(plan.dataset, plan.recipe.view) as pixels:
        for stage in stages:
            program = Program.of(plan, cell.run, stage, plan.hardware, compiled={})
            states = [plan.hardware.replicate(program.first_state(plan, cell.run))]
            program.warm_up(plan, pixels, states)
            started = time.perf_counter()
            for _ in range(_TIMED_STEPS):
                program.warm_up(plan, pixels, states)
            seconds += time.perf_counter() - started
    return len(stages) * _TIMED_STEPS * plan.recipe.batch_size / seconds
