"""Choosing the few frames that a report shows."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxdrive.data.splits import Rows, evenly_spaced, highest
from jaxdrive.training.metrics import Evaluation, Values

PER_GROUP = 6


class Example(NamedTuple):
    group: str
    row: int


def errors_of(evaluation: Evaluation, steer: Values) -> Values | None:
    """Each frame's: in steering, or the probability that is not given to its class."""
    if evaluation.label:
        return 1 - evaluation.label.probabilities
    return None if evaluation.predictions is None else np.abs(evaluation.predictions - steer)


def choose_examples(error: Values | None, rows: Rows) -> list[Example]:
    """Frames with the median, least and greatest error, apart so that they differ."""
    if error is None:
        return [Example("Evenly spaced", row) for row in evenly_spaced(rows, PER_GROUP)]
    ranks = {"Typical": -np.abs(error - np.nanmedian(error)), "Best": -error, "Worst": error}
    return [
        Example(group, int(rows[place]))
        for group, rank in ranks.items()
        for place in highest(rank, rows, PER_GROUP)
    ]


def choose_browsed(error: Values | None, steer: Values, rows: Rows, most: int) -> list[int]:
    """Places among the rows: by turns the worst errors, the sharpest turns and an even spread.

    Any start of the list is a fair choice too, so it can be cut to fit the page.
    """
    spread = evenly_spaced(np.arange(len(rows)), most)
    spread = [spread[it] for it in np.random.default_rng(0).permutation(len(spread))]
    ranks = [] if error is None else [error, np.abs(steer)]
    lists = [*(highest(it, rows, max(most // 4, 1)) for it in ranks), spread[::2], spread[1::2]]
    by_turns = itertools.chain(*itertools.zip_longest(*lists))
    return list(dict.fromkeys(it for it in by_turns if it is not None))[:most]
