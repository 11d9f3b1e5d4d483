"""Choosing the few frames that a report shows."""

from typing import NamedTuple

import numpy as np

from jaxdrive.data.splits import Rows, evenly_spaced
from jaxdrive.training.metrics import Values

PER_GROUP = 6


class Example(NamedTuple):
    group: str
    row: int


def choose_examples(predicted: Values | None, true: Values, rows: Rows) -> list[Example]:
    """Frames with the median, least and greatest steering error, apart so that they differ."""
    if predicted is None:
        return [Example("Evenly spaced", row) for row in evenly_spaced(rows, PER_GROUP)]
    error, rows = np.abs(predicted - true)[np.isfinite(true)], rows[np.isfinite(true)]
    ranks = {"Typical": np.abs(error - np.median(error)), "Best": error, "Worst": -error}
    spacing = max(len(rows) // (4 * PER_GROUP), 1)
    examples = []
    for group, rank in ranks.items():
        for _ in range(min(PER_GROUP, len(rows))):
            index = int(np.argmin(rank))
            examples.append(Example(group, int(rows[index])))
            rank = np.where(np.abs(rows - rows[index]) < spacing, np.inf, rank)
    return examples
