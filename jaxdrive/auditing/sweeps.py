"""A trained model's outputs on one frame, under many masks."""

import math
from collections.abc import Callable, Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, PyTree

from jaxdrive.core.batch import AnyArray
from jaxdrive.models.masks import Mask, Part, masked, masks_of
from jaxdrive.saliency.graph import Graph

Measure = Callable[[PyTree], Array]  # of a model's variables, on one frame
Masks = Float[AnyArray, "_masks 2 _channels"]
Fills = Mapping[str, Float[np.ndarray, "_channels"]]

_FLOATS_AT_ONCE = 2**16  # of masked maps, so that they stay in cache


def channel_masks(part: Part, channels: list[int], fills: Fills | None, name: str) -> Masks:
    """One for each of those channels, which removes it alone."""
    return np.stack([masks_of({name: part}, {name: [it]}, fills)[name] for it in channels])


def under_each(
    measure: Measure, variables: PyTree, parts: Mapping[str, Part], masks: Mapping[str, Masks]
) -> Array:
    """Row by row, for masks that may cut anywhere. One program serves them all."""
    return lax.map(lambda it: measure(masked(variables, parts, it)), dict(masks))


def after_cut(measure: Measure, variables: PyTree, name: str, part: Part, masks: Masks) -> Array:
    """The same for masks of one part. The layers before it are computed only once."""

    def measure_under(mask: Mask) -> Array:
        # A graph needs an output that depends on its input, which another head's part is not.
        return measure(masked(variables, {name: part}, {name: mask})) + 0 * mask[0, 0]

    # Whatever does not depend on the mask is computed here, outside the loop.
    graph = Graph.trace(measure_under, jnp.asarray(part.whole))
    most = max(_FLOATS_AT_ONCE // math.prod(part.shape), 1)
    at_once = max(n for n in range(1, min(most, len(masks)) + 1) if len(masks) % n == 0)
    return lax.map(graph, masks, batch_size=at_once)
