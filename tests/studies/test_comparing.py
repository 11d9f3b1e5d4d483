import numpy as np
import pytest
from scipy import stats

from jaxdrive.studies.comparing import NO_DIFFERENCE, TOO_FEW, compare


def compared(base, variant, metric="steer.rmse"):
    given = {"base": base, "variant": variant}
    numbers = {
        name: {seed: {metric: it} for seed, it in enumerate(values) if np.isfinite(it)}
        for name, values in given.items()
    }
    return compare(numbers, "base")[metric]["variant"]


def test_differences_pair_the_seeds_that_both_have():
    base, variant = np.array([1.0, 5, np.nan, 9, 3]), np.array([0.5, 4.6, 70, 8.4, np.nan])
    found = compared(base, variant)
    expected = stats.ttest_rel(variant, base, nan_policy="omit").confidence_interval()
    assert (found.seeds, found.pairs, found.verdict) == (4, 3, "better")
    assert found.difference.interval == pytest.approx(tuple(expected))
    assert compared(base, variant, "nocrash.success_rate").verdict == "worse"
    assert compared(base[:1], variant[:1]).verdict == TOO_FEW
    assert compared([3, 5, 7], [2, 4, 6]).verdict == TOO_FEW
    assert compared(range(1, 7), range(6)).verdict == "better"
    assert compared(base, base).verdict == NO_DIFFERENCE


@pytest.mark.parametrize("seeds", [3, 8])
@pytest.mark.parametrize("kind", ["normal", "skewed", "episodes"])
def test_one_interval_in_twenty_misses_zero_where_there_is_no_effect(kind, seeds):
    random = np.random.default_rng(seeds)
    # What a seed does to both sides, and what it does to each.
    luck = random.normal(size=(2000, 1, seeds)) + random.normal(size=(2000, 2, seeds))
    values = {
        "normal": luck,
        "skewed": np.exp(luck / 4),
        "episodes": random.binomial(48, stats.norm.cdf(luck / 4)) / 48,
    }[kind]
    missed = np.mean([compared(*it).verdict != NO_DIFFERENCE for it in values])
    assert missed == pytest.approx(0.05, abs=0.015)
