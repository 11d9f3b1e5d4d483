"""Upright boxes and ellipsoids: all that stands on the ground, to be seen and to be hit."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxdrive.core.batch import AnyArray
from jaxdrive.simulators.plane import Vectors, ahead_by, right_by


class Kind(enum.IntEnum):
    BUILDING = 0
    WALL = 1
    FENCE = 2
    POLE = 3
    SIGNAL = 4
    TRUNK = 5
    BODYWORK = 6
    CABIN = 7
    TYRES = 8
    PERSON = 9
    HEAD = 10  # From here on they are ellipsoids.
    FOLIAGE = 11


class Solids(NamedTuple):
    centre: Float[AnyArray, "*solids 3"]
    half: Float[AnyArray, "*solids 3"]  # of its length, width and height
    heading: Float[AnyArray, "*solids 2"]
    kind: Int[AnyArray, "*solids"]
    colour: Float[AnyArray, "*solids 3"]
    # A building's share of glass, a signal's state, or how hard a vehicle brakes.
    style: Float[AnyArray, "*solids"]


def standing(
    kind: Kind,
    position: Vectors,
    heading: Vectors,
    size: tuple[float, float],
    heights: tuple[float, float],
    colour: ArrayLike | tuple[float, ...],
    style: ArrayLike = 0.0,
) -> Solids:
    """One at each position, from the first of `heights` up to the second."""
    count, (bottom, top) = len(position), heights
    return Solids(
        jnp.pad(position, [(0, 0), (0, 1)], constant_values=(bottom + top) / 2),
        jnp.broadcast_to(jnp.array([*size, top - bottom]) / 2, (count, 3)),
        heading,
        jnp.full(count, kind, jnp.int32),
        jnp.broadcast_to(jnp.asarray(colour), (count, 3)),
        jnp.full(count, style, jnp.float32),
    )


def joined(parts: Iterable[Solids]) -> Solids:
    return jax.tree.map(lambda *columns: jnp.concatenate(columns), *parts)


def gap_to(solids: Solids, point: Vectors) -> Float[Array, "solids"]:
    """About how far outside each a point lies, seen from above."""
    offset = solids.centre[:, :2] - point
    lengthways, sideways = (jnp.abs(it(offset, solids.heading)) for it in (ahead_by, right_by))
    return jnp.maximum(lengthways - solids.half[:, 0], sideways - solids.half[:, 1])


def penetration(
    solids: Solids, position: Vectors, heading: Vectors, size: tuple[float, float]
) -> Float[Array, "solids"]:
    """How deep a rectangle lies in each solid, seen from above. Negative where they are apart."""
    offset = solids.centre[:, :2] - position
    cosine, sine = (jnp.abs(it(solids.heading, heading)) for it in (ahead_by, right_by))
    ours, theirs = (size[0] / 2, size[1] / 2), (solids.half[:, 0], solids.half[:, 1])
    overlaps = []
    for axis, own, other in [(heading, ours, theirs), (solids.heading, theirs, ours)]:
        overlaps += [
            own[0] + other[0] * cosine + other[1] * sine - jnp.abs(ahead_by(offset, axis)),
            own[1] + other[0] * sine + other[1] * cosine - jnp.abs(right_by(offset, axis)),
        ]
    return jnp.stack(overlaps).min(0)
