"""Undersampling by steering value: most driving is straight ahead, and teaches little."""

import math

import numpy as np
from jaxtyping import Float

from jaxdrive.data.splits import Rows

BINS = 21  # Odd, so that straight ahead lies within one.


class Draw:
    """Which rows an epoch sees. Each epoch draws afresh, so no frame is lost for good."""

    def __init__(
        self, rows: Rows, steer: Float[np.ndarray, "_"] | None = None, limit: float | None = None
    ) -> None:
        """No bin of `steer`, which has a value for each row, gives over `limit` times the mean."""
        self.rows = rows
        self._bins, self._room = np.zeros(len(rows), int), np.array([len(rows)])
        if limit is not None and steer is not None and (known := np.isfinite(steer)).any():
            reach = np.abs(steer[known]).max()
            self._bins[known] = 1 + np.digitize(
                steer[known], np.linspace(-reach, reach, BINS + 1)[1:-1]
            )
            unlabelled, *counts = np.bincount(self._bins)
            most = math.ceil(limit * known.sum() / np.count_nonzero(counts))
            self._room = np.array([unlabelled, *np.minimum(counts, most)])

    def __len__(self) -> int:
        return int(self._room.sum())

    def epoch(self, seed: int, number: int) -> Rows:
        """Its rows, shuffled."""
        random = np.random.default_rng([seed, number])
        order = random.permutation(len(self.rows))
        if len(self) < len(order):
            kept = [order[self._bins[order] == bin_][:room] for bin_, room in enumerate(self._room)]
            order = random.permutation(np.concatenate(kept))
        return self.rows[order]
