"""Training and measuring a study's cells, beside any other process that does the same."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence

import filelock

from jaxdrive.core.errors import InputError
from jaxdrive.pipeline.fitting import finish_training
from jaxdrive.pipeline.programs import Compiled
from jaxdrive.runs.run import Run
from jaxdrive.studies.cells import Cell, Failure
from jaxdrive.studies.measures import Measure

_SECONDS_BETWEEN_LOOKS = 1

_log = logging.getLogger(__name__)


def work_through(
    cells: Sequence[Cell], measures: Sequence[Measure], at_once: int | None
) -> list[Failure]:
    """Returns when each cell is done or has failed here. It takes over from a process that dies."""
    failures: dict[Cell, Failure] = {}
    compiled: Compiled = {}
    is_waiting = False
    while left := [it for it in cells if it not in failures and it.lacks(measures)]:
        with contextlib.ExitStack() as held:
            if cohort := list(_take_cohort(left, at_once, held)):
                failures |= _finish(cohort, measures, compiled)
        if not cohort:
            if not is_waiting:
                _log.info(f"Waiting for {len(left)} cells that another process has")
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        is_waiting = not cohort
    return list(failures.values())


def _take_cohort(
    left: Sequence[Cell], at_once: int | None, held: contextlib.ExitStack
) -> Iterator[Cell]:
    """Locks the first free cell, and free ones that can share its program and its batches."""
    shared, taken = None, 0
    for cell in left:
        recipe = cell.plan.recipe
        if shared in (None, own := (cell.run.program, recipe.shuffling_seed)):
            try:
                held.enter_context(cell.lock.acquire(blocking=False))
            except filelock.Timeout:
                continue
            shared, taken = own, taken + 1
            yield cell
            batch_pixels = recipe.batch_size * recipe.height * recipe.width
            most = cell.plan.hardware.members_at_once(cell.plan.parameters, batch_pixels)
            if taken == min(at_once or most, most):
                return


def _finish(
    cohort: Sequence[Cell], measures: Sequence[Measure], compiled: Compiled
) -> dict[Cell, Failure]:
    failures: dict[Cell, Failure] = {}

    @contextlib.contextmanager
    def on_behalf_of(cell: Cell) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever stops this cell must not stop the others.
            reason = str(error) if isinstance(error, InputError) else repr(error)
            failures[cell] = Failure(cell.variant, cell.seed, reason)

    runs: dict[Cell, Run] = {}
    with contextlib.ExitStack() as claims:
        for cell in cohort:
            with on_behalf_of(cell):
                planned = cell.run
                runs[cell] = claims.enter_context(
                    Run.claim(planned.folder, planned.recipe, planned.data)
                )
        try:
            diverged = (
                finish_training(cohort[0].plan, list(runs.values()), compiled) if runs else {}
            )
        except Exception:  # One of them may be to blame, so each carries on alone.
            diverged = {}
            for cell, run in runs.items():
                with on_behalf_of(cell):
                    diverged |= finish_training(cell.plan, [run], compiled)
    for cell, run in runs.items():
        if run.folder in diverged:
            failures[cell] = Failure(cell.variant, cell.seed, str(diverged[run.folder]))
        for measure in () if cell in failures else cell.lacks(measures):
            with on_behalf_of(cell):
                cell.store(measure, measure(run, compiled))
        _log.info(f"{cell.variant!r}, seed {cell.seed}: {'failed' if cell in failures else 'done'}")
    return failures
