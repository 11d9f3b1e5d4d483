"""Vectors on the ground."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Complex, Float

from jaxdrive.core.batch import AnyArray

Vectors = Float[AnyArray, "... 2"]
# While a map is built, a point is a complex number, and `1j * heading` is to its right.
Curve = Complex[np.ndarray, "_"]


def heading_of(yaw: Float[AnyArray, "*batch"]) -> Float[Array, "*batch 2"]:
    return jnp.stack([jnp.cos(yaw), jnp.sin(yaw)], -1)


def right_of(heading: Vectors) -> Vectors:
    return jnp.stack([-heading[..., 1], heading[..., 0]], -1)


def ahead_by(offset: Vectors, heading: Vectors) -> Float[Array, "..."]:
    return jnp.add(offset[..., 0] * heading[..., 0], offset[..., 1] * heading[..., 1])


def right_by(offset: Vectors, heading: Vectors) -> Float[Array, "..."]:
    return jnp.subtract(offset[..., 1] * heading[..., 0], offset[..., 0] * heading[..., 1])


def squared_length(offset: Vectors) -> Float[Array, "..."]:
    return ahead_by(offset, offset)


def as_vectors(points: Complex[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch 2"]:
    return np.stack([points.real, points.imag], -1, dtype=np.float32)


def distances_along(curve: Curve) -> Float[np.ndarray, "_"]:
    return np.append(0, np.abs(np.diff(curve)).cumsum())


def resampled(curve: Curve, spacing: float = 1.0) -> Curve:
    """Evenly spaced from end to end, as near to `spacing` apart as fits."""
    along = distances_along(curve)
    return np.interp(np.linspace(0, along[-1], round(along[-1] / spacing) + 1), along, curve)


def tangents(curve: Curve) -> Curve:
    steps = np.gradient(curve, edge_order=2)
    return steps / np.abs(steps)
