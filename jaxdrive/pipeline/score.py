"""Score a benchmark's result files, ours or CARLA's."""

import collections
import dataclasses
import re
from pathlib import Path

from jaxdrive.core.errors import InputError, require
from jaxdrive.core.storage import StrPath
from jaxdrive.driving import results as ours
from jaxdrive.driving.result_files import MEASUREMENTS, SUMMARY, read_measurements, read_summary
from jaxdrive.driving.rules import Outcome, count_infractions
from jaxdrive.driving.scorecard import NOT_COMPARABLE, Scorecard, tabulate
from jaxdrive.driving.suites import ROUTES, SUITES, TRAINING_WEATHERS, Suite, suite_named
from jaxdrive_datasets.recording import Skipped

# As they appear in the names of result folders. CARLA100 is NoCrash's class.
_SUITE_NAMES = {"corl2017": "corl_?2017", "nocrash": "no_?crash|carla100", "track": "^track_"}
_TOWN = re.compile(r".*town_?(\d\d)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class _Folder:
    """One town's results."""

    path: Path
    outcomes: list[Outcome]
    problems: list[str]  # which show that it is unfinished
    warnings: list[str]


def score(folder: StrPath, suite: str | None = None) -> Scorecard:
    """`folder` holds a summary.csv, or a folder with one for each town."""
    given = Path(folder).expanduser().resolve()
    root = given.parent if given.name in (SUMMARY, MEASUREMENTS) else given
    require(root.is_dir(), f"{folder} is not a folder. Give one that holds a {SUMMARY}.")
    paths = [root] if (root / SUMMARY).exists() else [it.parent for it in root.rglob(SUMMARY)]
    require(paths, f"{folder} holds no {SUMMARY}. Give the folder of a benchmark's results.")
    towns = [_read(it) for it in sorted(paths)]
    rules = suite_named(suite) if suite else _suite_of(towns[0])
    _require_one_benchmark(towns, rules if suite else None)

    outcomes, home = [it for town in towns for it in town.outcomes], towns[0].path.parent
    own = ours.Results.open(home) if (home / ours.MANIFEST).is_file() else None
    problems = [it for town in towns for it in town.problems]
    warnings = [it for town in towns for it in town.warnings]
    if own:
        problems += _short_of_plan(own, outcomes, whole=root != towns[0].path)
    else:
        problems += [it for town in towns for it in _short_of_routes(town)]
        warnings += _coverage(outcomes, rules, len(towns))
    return Scorecard(
        **vars(tabulate(outcomes, rules)),
        suite=rules.name if rules else None,
        finished=not problems,
        note=NOT_COMPARABLE if any(it.end_reason for it in outcomes) else None,
        aids=own.settings.aids if own else None,
        time_out=own.settings.time_out if own else None,
        warnings=[f"Unfinished: {it}. Only finished episodes count." for it in problems] + warnings,
    )


def _read(path: Path) -> _Folder:
    rows, skipped = read_summary(path / SUMMARY)
    named = _TOWN.match(path.name)
    by_key = {
        it.key: dataclasses.replace(it, town=it.town or (f"Town{named[1]}" if named else None))
        for it in rows
    }
    problems = [f"{path / name} cannot be read ({reason})" for name, reason in skipped[:3]]
    warnings = []
    if repeats := len(rows) - len(by_key):
        warnings.append(f"{path / SUMMARY} repeats {repeats:,} episodes. The last of each counts.")
    if (path / MEASUREMENTS).exists() and any(it.driven_distance is None for it in rows):
        unread: list[Skipped] = []
        for key, measured in read_measurements(path / MEASUREMENTS, unread):
            if key in by_key:
                by_key[key] = dataclasses.replace(by_key[key], **count_infractions(measured))  # type: ignore[arg-type]
            else:
                problems.append(f"{path / MEASUREMENTS} has an episode that the summary lacks")
        warnings += [
            f"{len(unread):,} rows were skipped, such as {path / name}: {reason}."
            for name, reason in unread[:1]
        ]
    return _Folder(path, list(by_key.values()), list(dict.fromkeys(problems)), warnings)


def _suite_of(town: _Folder) -> Suite | None:
    """By the folder's name, or else by what only one suite has."""
    for name, pattern in _SUITE_NAMES.items():
        if re.search(pattern, town.path.name.replace("-", "_"), re.IGNORECASE):
            return SUITES[name]
    for it in town.outcomes:
        if it.interventions is not None:
            return SUITES["track"]
        if it.exp_id == 3 or it.weather in (4, 10):
            return SUITES["nocrash" if it.weather == 10 else "corl2017"]
    return None


def _require_one_benchmark(towns: list[_Folder], suite: Suite | None) -> None:
    first, seen = towns[0], set()
    for town in towns:
        name = town.outcomes[0].town
        is_alike = town.path.parent == first.path.parent
        is_alike &= bool(suite) or _suite_of(town) == _suite_of(first)
        if name in seen or not is_alike:
            raise InputError(
                f"{first.path} and {town.path} belong to different benchmarks or runs, and their "
                "mean would say nothing. Give one of them, or a folder with one for each town."
            )
        seen.add(name)


def _short_of_plan(own: ours.Results, outcomes: list[Outcome], whole: bool) -> list[str]:
    done = {(it.town, it.key) for it in outcomes}
    towns = own.planned if whole else [it for it in own.planned if it == outcomes[0].town]
    missing = {(town, key) for town in towns for key in own.planned[town]} - done
    return [f"{len(missing):,} planned episodes have not been driven"] if missing else []


def _short_of_routes(town: _Folder) -> list[str]:
    """CARLA drives every route of every task in one weather, and then in the next."""
    if town.outcomes[0].end_reason:  # Ours may be a subset by design.
        return []
    cells = collections.Counter((it.exp_id, it.weather) for it in town.outcomes)
    tasks, weathers = (sorted(set(it)) for it in zip(*cells, strict=True))
    return [
        f"task {task} has {cells[task, weather]} of its {ROUTES} routes in weather {weather}"
        for task in tasks
        for weather in weathers
        if cells[task, weather] < ROUTES
    ][:3]


def _coverage(outcomes: list[Outcome], suite: Suite | None, towns: int) -> list[str]:
    if not suite:
        return ["The files do not say which suite they are from. Give --suite to name the tasks."]
    whole = towns * ROUTES * len(suite.tasks) * len(TRAINING_WEATHERS + suite.new_weathers)
    part = f"These are {len(outcomes):,} of the {whole:,} episodes that {suite.name} has here."
    return [part] if len(outcomes) < whole else []
