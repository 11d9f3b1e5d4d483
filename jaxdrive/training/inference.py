"""Running a compiled function of `(variables, batch)` over a dataset's rows."""

import operator
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import PyTree

from jaxdrive.core.batch import Batch
from jaxdrive.core.devices import Hardware, running_ahead
from jaxdrive.data import batches
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import Rows


class Pass:
    """A function over some rows, in their order. Making one compiles it; no image is read yet."""

    def __init__(
        self, jitted: Any, variables: PyTree, pixels: Pixels, rows: Rows, hardware: Hardware
    ) -> None:
        self._pixels, self._rows, self._hardware = pixels, rows, hardware
        self._size = hardware.inference_batch_size(len(rows))
        self._compiled = jitted.lower(variables, batches.blank(pixels, self._size)).compile()

    def stream(self, variables: PyTree, start: int = 0) -> Iterator[PyTree]:
        """Each batch's results as NumPy arrays, without the padding, in constant memory."""
        variables = self._hardware.replicate(variables)
        # Rounding depends on a frame's place in its batch, so a resumed pass keeps the places.
        skip = start % self._size
        loaded = batches.in_order(self._pixels, self._rows[start - skip :], self._size)
        dispatched = ((self._compiled(variables, it), it.is_real.sum()) for it in loaded)
        for results, count in running_ahead(dispatched):
            yield jax.tree.map(operator.itemgetter(slice(skip, count)), jax.device_get(results))
            skip = 0

    def __call__(self, variables: PyTree) -> PyTree:
        """All results at once, for those that are small."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self.stream(variables))


def compile_predictor(model: nn.Module, hardware: Hardware) -> Any:
    def predict(variables: PyTree, frame: Batch) -> Any:
        return model.apply(variables, frame.observe())

    return hardware.compile_map(predict)
