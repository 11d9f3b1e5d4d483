"""Patterns computed from position. A colour here has its channels first, so that rows vectorise."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

Field = Float[Array, "..."]  # a number for each pixel
Colours = Float[Array, "3 ..."]


def rgb(colour: ArrayLike | Sequence[float]) -> Colours:
    return jnp.asarray(colour, jnp.float32)[:, None, None]


def mix(one: ArrayLike, other: ArrayLike, share: ArrayLike) -> Array:
    return jnp.add(one, jnp.multiply(share, jnp.subtract(other, one)))


def ramp(x: Field, start: float, stop: float) -> Field:
    return jnp.clip((x - start) * (1 / (stop - start)), 0, 1)


def band(x: Field, half_width: ArrayLike, sharpness: Field) -> Field:
    """How much of the pixel at `x` lies within `half_width` of 0. `sharpness` is pixels a metre."""
    x, reach = jnp.abs(x) * sharpness, sharpness * half_width
    return jnp.clip(reach - x + 0.5, 0, jnp.minimum(2 * reach, 1))


def stripes(x: Field, period: Field | float, share: Field | float, sharpness: Field) -> Field:
    """Bands that cover `share` of each period. Too fine to see, they fade to their mean."""
    phase, sharpness = x / period, sharpness * period
    sharp = band(phase - jnp.floor(phase + 0.5), share / 2, sharpness)
    return mix(share, sharp, ramp(sharpness, 1.2, 3.0))


def speckle(u: Field, v: Field) -> Field:
    """An unrelated number from 0 to 1 for each unit square."""
    i, j = (jnp.floor(it).astype(jnp.int32) for it in (u, v))
    bits = i * np.int32(374761393) + j * np.int32(668265263)
    bits = (bits ^ (bits >> 13)) * np.int32(1274126177)
    return ((bits >> 15) & 0xFFFF).astype(jnp.float32) / 0xFFFF


def noise(u: Field, v: Field) -> Field:
    """The same, blended smoothly."""
    across, up = ((it := x - jnp.floor(x)) * it * (3 - 2 * it) for x in (u, v))
    low, high = (mix(speckle(u, v + j), speckle(u + 1, v + j), across) for j in (0, 1))
    return mix(low, high, up)
