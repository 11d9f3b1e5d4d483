"""Drive a run, or a baseline, through a suite in the built-in world."""

import dataclasses
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal

from jaxdrive.core.conventions import CONTROLS, SteerUnit
from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath, digest
from jaxdrive.driving import suites
from jaxdrive.driving.csv_files import TownResults
from jaxdrive.driving.drivers import BASELINES, Driver, model_driver
from jaxdrive.driving.results_folder import Results, Settings
from jaxdrive.driving.routes import Episode, episodes_of
from jaxdrive.driving.scorecard import NOT_COMPARABLE, Scorecard, tabulate
from jaxdrive.driving.suites import CONDITIONS, Suite
from jaxdrive.driving.trials import Trials
from jaxdrive.runs.run import MANIFEST, Run, Weights
from jaxdrive.runs.stages import Stage
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.maps import REVISION
from jaxdrive_datasets.carla import codes

QUICK_ROUTES = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Benchmark(Scorecard):
    results: Path  # what `score` takes
    driven: int  # episodes, by this call; the others were there already
    frames_per_s: float | None

    def as_text(self) -> str:
        return f"{super().as_text()}\n\nThe result files are in {self.results}"


def benchmark(
    run: StrPath,
    suite: str = "corl2017",
    *,
    full: bool = False,
    routes: int | None = None,
    tasks: Sequence[str] | None = None,
    conditions: Sequence[str] | None = None,
    time_out: Literal["official", "paper"] = "official",
    post_process: bool = False,
    out: StrPath | None = None,
    model: str | None = None,
) -> Benchmark:
    """`run` may be a baseline's name, such as "expert". The same call resumes."""
    hardware = Hardware.available()
    rules, planned = plan_episodes(suite, full, routes, tasks, conditions, time_out)

    if isinstance(run, str) and run in BASELINES:
        require(
            not Path(run, MANIFEST).exists(),
            f"{run} is both a baseline and a run here. Write ./{run} for the run, or call the "
            "baseline from another folder.",
        )
        require(not post_process, f"{run} has no model's outputs to post-process. Leave that out.")
        driver, identity, home, warnings = BASELINES[run], run, Path("benchmarks"), []
    else:
        opened = Run.open(run, model)
        weights = opened.best_weights()
        driver, identity = _driver_of(opened, weights, rules, post_process), weights.digest
        home, hardware = opened.benchmarks, hardware.holding(weights.size)
        warnings = _caveats(opened, rules)
    settings = Settings(REVISION, suite, identity, time_out, driver.aids)
    default = home / f"{suite}-{digest(repr(settings))[:8]}"
    folder = (default if out is None else Path(out).expanduser()).resolve()

    episodes = list(planned)
    with Results.claim(
        folder, settings, [(it.town, it.key) for it in episodes], warnings
    ) as results:
        towns = {it: TownResults(results.folder_of(it)) for it in {it.town for it in episodes}}
        missing = [it for it in episodes if it.key not in towns[it.town].outcomes]
        rate = None
        if missing:
            trials = Trials(rules, driver, missing, hardware)
            rate = _drive(trials, missing, towns, total=len(episodes))
            if identity not in BASELINES and not results.clip():
                results.save_clip(trials.film(_worth_filming(missing, towns)))
    return Benchmark(
        **vars(tabulate([towns[it.town].outcomes[it.key] for it in episodes], rules)),
        suite=suite,
        finished=True,
        note=NOT_COMPARABLE,
        aids=driver.aids,
        time_out=time_out,
        warnings=warnings,
        results=folder,
        driven=len(missing),
        frames_per_s=rate,
    )


def plan_episodes(
    suite: str,
    full: bool,
    routes: int | None,
    tasks: Sequence[str] | None,
    conditions: Sequence[str] | None,
    time_out: str,
) -> tuple[Suite, Iterator[Episode]]:
    """Checks the options at once. Routes are found only as the episodes are taken."""
    rules = _rules(suite, time_out)
    routes = (suites.ROUTES if full else QUICK_ROUTES) if routes is None else routes
    require(0 < routes <= suites.ROUTES, f"The routes are {routes}. Give 1 to {suites.ROUTES}.")
    tasks = _chosen("task", tasks, [it.name for it in rules.tasks])
    conditions = _chosen("condition", conditions, CONDITIONS)
    return rules, episodes_of(rules, tasks, conditions, routes, full)


def _rules(suite: str, time_out: str) -> Suite:
    rules = suites.suite_named(suite)
    limits = {"official": rules.time_out, "paper": suites.PAPERS_TIME_OUT}
    require(time_out in limits, f"The time-out is {time_out!r}. Choose official or paper.")
    return dataclasses.replace(rules, time_out=limits[time_out])


def _chosen(what: str, given: Sequence[str] | None, known: Collection[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given or known)
    for name in names:
        require(name in known, f"There is no {what} {name!r}. Choose from {', '.join(known)}.")
    return [it for it in known if it in names]


def _driver_of(run: Run, weights: Weights, rules: Suite, post_process: bool) -> Driver:
    require("steer" in run.data.tasks, f"{run.folder} has not learnt to steer, so it cannot drive.")
    # Autonomy is about steering. With the pedals, a car could earn it by standing still.
    wanted = ("steer",) if rules.intervenes else CONTROLS
    controls = tuple(it for it in wanted if it in run.data.tasks)
    return model_driver(
        run.model_for(Stage(controls, frozen=())).apply,
        weights.variables,
        Camera(*run.frame_size),
        run.view,
        controls=controls,
        unit=run.data.steer_unit,
        post_process=post_process,
    )


def _drive(
    trials: Trials, episodes: list[Episode], towns: dict[str, TownResults], total: int
) -> float:
    """Gives the frames a second."""
    started, frames = time.perf_counter(), 0
    with progress("driving", total, total - len(episodes), unit="episodes") as bar:
        for outcome, trace in trials.drive(episodes):
            assert outcome.town
            towns[outcome.town].add(outcome, trace)
            frames += len(trace.speed)
            bar.update()
    return frames / (time.perf_counter() - started)


def _worth_filming(episodes: list[Episode], towns: dict[str, TownResults]) -> Episode:
    """The first of the hardest task, by preference one that the car finished."""
    return max(episodes, key=lambda it: (towns[it.town].outcomes[it.key].result, it.task))


def _caveats(run: Run, rules: Suite) -> list[str]:
    data, warnings = run.data, []
    if data.steer_unit != SteerUnit.CARLA:
        warnings.append(f"The run steers in {data.steer_unit}, which was converted by wheel angle.")
    if not run.is_finished:
        warnings.append("Training is unfinished; these are the best weights so far.")
    if not set(data.towns) & set(rules.training_towns):
        warnings.append(f"The run did not train in {rules.training_towns[0]}, so that is new too.")
    new = {*rules.new_towns, *(codes.weather(str(it)) for it in rules.new_weathers)}
    if seen := sorted(new & {*data.towns, *data.weathers}):
        warnings.append(f"The run trained in {', '.join(seen)}, which these tables count as new.")
    return warnings
