"""Taking claimed runs through whatever is left of their stages, on shared batches."""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxdrive.core.progress import progress
from jaxdrive.data import batches
from jaxdrive.data.pixels import Pixels
from jaxdrive.pipeline.planning import Plan
from jaxdrive.pipeline.programs import Compiled, Program
from jaxdrive.runs.curves import write_curves
from jaxdrive.runs.run import Run
from jaxdrive.training.loop import DivergedError, Member, fit
from jaxdrive.training.step import TrainState

EPOCHS_BETWEEN_REPORTS = 5

_log = logging.getLogger(__name__)


def finish_training(
    plan: Plan, runs: Sequence[Run], compiled: Compiled
) -> dict[Path, DivergedError]:
    """Gives those that diverged. The runs must differ from the plan in arrays alone."""
    failures: dict[Path, DivergedError] = {}

    def done(run: Run) -> int:
        return run.checkpoints.latest_step or 0

    with Pixels(plan.dataset, plan.recipe.view) as pixels:
        for stage in range(len(runs[0].stages)):
            end = (stage + 1) * plan.stage_steps
            waiting = [it for it in runs if done(it) < end and it.folder not in failures]
            for start, together in itertools.groupby(sorted(waiting, key=done), done):
                cohort = list(together)
                program = Program.of(plan, cohort[0], stage, plan.hardware, compiled)
                failures |= _fit_stage(plan, cohort, program, pixels, range(start, end))
    for run in runs:
        if run.folder not in failures:
            write_curves(run.folder, run.checkpoints.history().epochs)
    return failures


def _fit_stage(
    plan: Plan, runs: list[Run], program: Program, pixels: Pixels, steps: range
) -> dict[Path, DivergedError]:
    recipe, hardware, size = plan.recipe, plan.hardware, plan.recipe.batch_size
    stage, into_stage = divmod(steps.start, plan.stage_steps)
    _log.info(
        f"{'Resuming' if into_stage else 'Training'} {f'{len(runs)} x ' * (len(runs) > 1)}"
        f"{recipe.name} ({', '.join(program.tasks)}) on {len(plan.draw):,} frames for "
        f"{recipe.epochs} epochs in {recipe.precision}, on {len(hardware.devices)} x "
        f"{hardware.devices[0].device_kind}"
    )

    def start(run: Run) -> TrainState:
        if into_stage:
            return program.saved_state(run)
        return program.from_best_so_far(run) if stage else program.first_state(plan, run)

    members = {Member(it.checkpoints): it for it in runs}
    states = {member: hardware.replicate(start(run)) for member, run in members.items()}
    program.warm_up(plan, pixels, list(states.values()))
    stream = batches.for_training(
        pixels,
        plan.draw,
        size,
        cameras=plan.cameras,
        seed=recipe.shuffling_seed,
        steps=steps,
        tasks=program.tasks,
    )
    taken = fit(
        program.step,
        states,
        stream,
        steps_per_epoch=plan.steps_per_epoch,
        validate=program.validator(plan, pixels, next(iter(states.values()))),
        stage=stage,
    )
    del states  # A large model's is hundreds of megabytes, and the loop moves on from it.
    frames = size * len(runs)
    with progress("training", steps.stop * frames, steps.start * frames) as bar:
        for number in taken:
            bar.update(frames)
            for member, run in members.items() if number % plan.steps_per_epoch == 0 else ():
                epochs = member.history.epochs
                if number == run.checkpoints.latest_step:
                    write_curves(run.folder, epochs)
                if len(runs) == 1 and not member.failure:
                    bar.set_postfix(validation_loss=epochs[-1].objective, refresh=False)
                    if len(epochs) % EPOCHS_BETWEEN_REPORTS == 0:
                        bar.clear()
                        _log.info(epochs[-1].as_text(run.epochs))
    return {run.folder: member.failure for member, run in members.items() if member.failure}
