"""From each cell's numbers to differences from the base, with intervals over seeds."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from jaxdrive.auditing.intervals import Estimate
from jaxdrive.studies.measures import Numbers, lower_is_better

NO_DIFFERENCE = "no detectable difference"
TOO_FEW = "too few seeds to tell"

# Counted results can tie, which gives no spread. So many of one sign pass the sign test.
_TIES_THAT_TELL = 6

BySeed = Mapping[int, float]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Of one variant on one metric. The base's has only a mean."""

    seeds: int
    mean: Estimate
    pairs: int = 0  # seeds that both it and the base have
    difference: Estimate | None = None  # its value less the base's
    verdict: str | None = None


def over_seeds(values: Sequence[float]) -> Estimate:
    """The mean, with Student's interval."""
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(mean, None)
    reach = float(stats.t.ppf(0.975, count - 1) * np.std(values, ddof=1) / math.sqrt(count))
    return Estimate(mean, (mean - reach, mean + reach))


def compare(
    numbers: Mapping[str, Mapping[int, Numbers]], base: str
) -> dict[str, dict[str, Comparison]]:
    """Takes numbers by variant and seed. Gives comparisons by metric and variant."""
    metrics: dict[str, dict[str, dict[int, float]]] = {}
    for variant, seeds in numbers.items():
        for seed, measured in seeds.items():
            for metric, value in measured.items():
                metrics.setdefault(metric, {}).setdefault(variant, {})[seed] = value
    return {
        metric: {
            variant: _compared(metric, it, None if variant == base else variants.get(base))
            for variant, it in variants.items()
        }
        for metric, variants in metrics.items()
    }


def _compared(metric: str, own: BySeed, base: BySeed | None) -> Comparison:
    mean = over_seeds(list(own.values()))
    if not base or not (paired := [it - base[seed] for seed, it in own.items() if seed in base]):
        return Comparison(len(own), mean)
    difference = over_seeds(paired)
    if (
        difference.value
        and len(paired) < _TIES_THAT_TELL
        and np.allclose(paired, paired[0], 1e-9, 0)
    ):
        difference = Estimate(difference.value, None)
    if difference.exceeds(0) or difference.is_below(0):
        verdict = "better" if difference.is_below(0) == lower_is_better(metric) else "worse"
    else:
        verdict = NO_DIFFERENCE if difference.interval else TOO_FEW
    return Comparison(len(own), mean, len(paired), difference, verdict)
