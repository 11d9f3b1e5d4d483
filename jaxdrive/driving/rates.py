"""From episodes' outcomes to rates, with intervals."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from scipy.special import gammaincinv

from jaxdrive.core.conventions import STEP_SECONDS
from jaxdrive.core.results import optional
from jaxdrive.driving.rules import INFRACTIONS, INTERVENTION_SECONDS, Outcome
from jaxdrive_datasets.carla import codes

ALL = "all tasks"
_Z = 1.959964  # for 95 %


class Entry(NamedTuple):
    """An outcome, and where it belongs in the tables."""

    outcome: Outcome
    condition: str
    task: str


class Interval(NamedTuple):
    low: float
    high: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rates:
    episodes: int
    success_rate: float
    success_interval: Interval
    completion: float  # the mean share of the straight line to the goal that was made good
    lights_met: int | None = optional()
    red_light_rate: float | None = optional()  # of the lights met, those passed at red
    red_light_interval: Interval | None = optional()
    red_lights_faced: int | None = optional()  # those stopped at, and those passed at red
    red_light_stop_rate: float | None = optional()
    red_light_stop_interval: Interval | None = optional()
    autonomy: float | None = optional()
    autonomy_interval: Interval | None = optional()
    interventions: int | None = optional()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Breakdown(Rates):
    conditions: dict[str, dict[str, Rates]]  # and then by task
    weathers: dict[str, Rates]
    endings: dict[str, float]  # shares of the episodes
    kilometres: float | None = optional()
    infractions: dict[str, int] | None = optional()


def break_down(entries: Sequence[Entry]) -> Breakdown:
    outcomes = [it.outcome for it in entries]
    endings = collections.Counter(it.ending for it in outcomes)
    conditions = {
        condition: {name: rates(it) for name, it in _grouped(group, lambda it: it.task).items()}
        | {ALL: rates(group)}
        for condition, group in _grouped(entries, lambda it: it.condition).items()
    }
    by_weather = sorted(entries, key=lambda it: it.outcome.weather)
    weathers = _grouped(by_weather, lambda it: codes.weather(str(it.outcome.weather)))
    metres = _total(it.driven_distance for it in outcomes)
    counts = {name: int(_total(getattr(it, name) for it in outcomes) or 0) for name in INFRACTIONS}
    return Breakdown(
        **vars(rates(entries)),
        conditions=conditions,
        weathers={name: rates(it) for name, it in weathers.items()},
        endings={name: count / len(outcomes) for name, count in endings.most_common()},
        kilometres=None if metres is None else metres / 1000,
        infractions=None if metres is None else counts,
    )


def rates(entries: Sequence[Entry]) -> Rates:
    outcomes, count = [it.outcome for it in entries], len(entries)

    def total(column: str) -> int | None:
        return None if (it := _total(getattr(x, column) for x in outcomes)) is None else int(it)

    successes = sum(it.result for it in outcomes)
    made_good = (
        1 - it.final_distance / it.initial_distance for it in outcomes if it.initial_distance
    )
    result = Rates(
        episodes=count,
        success_rate=successes / count,
        success_interval=wilson(successes, count),
        completion=sum(made_good) / count,
    )
    red, green, yellow = (total(f"number_{it}_lights") for it in ("red", "green", "yellow"))
    if red is not None and green is not None and (met := red + green + (yellow or 0)):
        result = dataclasses.replace(
            result, lights_met=met, red_light_rate=red / met, red_light_interval=wilson(red, met)
        )
        if (stops := total("number_red_light_stops")) is not None and (faced := stops + red):
            result = dataclasses.replace(
                result,
                red_lights_faced=faced,
                red_light_stop_rate=stops / faced,
                red_light_stop_interval=wilson(stops, faced),
            )
    if (interventions := total("interventions")) is not None and (frames := total("frames")):
        # The limits of a Poisson count that was seen to be so many.
        fewest = gammaincinv(interventions, 0.025) if interventions else 0
        counts = interventions, gammaincinv(interventions + 1, 0.975), fewest
        cost = INTERVENTION_SECONDS / (frames * STEP_SECONDS)
        autonomy, low, high = (max(1 - cost * float(it), 0.0) for it in counts)
        result = dataclasses.replace(
            result,
            autonomy=autonomy,
            autonomy_interval=Interval(low, high),
            interventions=interventions,
        )
    return result


def wilson(hits: int, trials: int) -> Interval:
    """Unlike the usual interval, it holds for few trials and at rates near 0 and 1."""
    middle = (hits + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return Interval(max(middle - reach, 0.0), min(middle + reach, 1.0))


def _total(values: Iterable[float | None]) -> float | None:
    """None unless every one is known."""
    listed = list(values)
    return None if None in listed else sum(filter(None, listed))


def _grouped(entries: Sequence[Entry], name: Callable[[Entry], str]) -> dict[str, list[Entry]]:
    groups = collections.defaultdict(list)
    for entry in entries:
        groups[name(entry)].append(entry)
    return groups
