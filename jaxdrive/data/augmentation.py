"""Random changes to one training frame, on the device, each with its correction to the label."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import PRNGKeyArray, UInt8

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import SteerUnit

# The steering that brings the car back from a side camera's position.
SIDE_CAMERA_STEER = {SteerUnit.FULL_LOCK: 0.2, SteerUnit.WHEEL_RADIANS: 0.1}


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """The defaults change nothing."""

    flip: float = 0.0  # probability
    side_cameras: float = 0.0  # probability of taking one in place of the centre camera
    shift: float = 0.0  # sideways, at most, as a fraction of the width
    shift_steer: float = 0.0  # the correction for a whole width, in SIDE_CAMERA_STEERs
    vertical_shift: float = 0.0  # at most, as a fraction of the height
    brightness: float = 0.0  # The gamma lies between exp(-brightness) and exp(brightness).
    colour_cast: float = 0.0  # Red and blue each gain up to exp(colour_cast), or lose as much.
    shadow: float = 0.0  # the most light that a straight-edged shadow takes, from 0 to 1


def augment(settings: Augmentation, unit: SteerUnit, key: PRNGKeyArray, frame: Batch) -> Batch:
    """One frame, seen through one camera."""
    pose_key, light_key = jax.random.split(key)
    pick, side, flip, across, down = jax.random.uniform(pose_key, (5,))

    camera = jnp.where(side < 0.5, 1, 2) * (pick < settings.side_cameras)
    camera *= jnp.asarray(frame.has_camera).at[camera].get(mode="fill", fill_value=False)
    # From the left camera the car seems too far left, and must steer right.
    correction = jnp.array([0.0, 1.0, -1.0])[camera]

    # The road moves right in the image when the car points too far left.
    across, down = settings.shift * (2 * across - 1), settings.vertical_shift * (2 * down - 1)
    correction += settings.shift_steer * across
    steer = frame.labels["steer"] + SIDE_CAMERA_STEER[unit] * correction

    flipped = flip < settings.flip
    image = _move(jnp.asarray(frame.images)[camera], down, across, flipped)
    # Fused with the move's gather, the arithmetic would not be vectorised.
    image = _relight(settings, light_key, jax.lax.optimization_barrier(image))
    return frame._replace(
        images=image[None],
        has_camera=frame.has_camera[:1],
        labels=frame.labels | {"steer": jnp.where(flipped, -steer, steer)},
    )


def _move(
    image: UInt8[Array, "height width 3"], down: Array, across: Array, flipped: Array
) -> UInt8[Array, "height width 3"]:
    """Shifts by whole pixels, repeating the edge, and then mirrors."""
    height, width, _ = image.shape
    rows = jnp.arange(height) - jnp.round(down * height).astype(int)
    columns = jnp.arange(width) - jnp.round(across * width).astype(int)
    columns = jnp.where(flipped, columns[::-1], columns)
    return image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def _relight(
    settings: Augmentation, key: PRNGKeyArray, image: UInt8[Array, "height width 3"]
) -> UInt8[Array, "height width 3"]:
    gamma, red, blue, depth, angle, offset = jax.random.uniform(key, (6,), minval=-1)
    height, width, _ = image.shape
    # A CPU vectorises over whole rows, and `exp` and `log`; not over three channels, or `**`.
    light = image.reshape(height, -1).astype(jnp.float32) / 255
    cast = jnp.tile(settings.colour_cast * jnp.array([red, 0, blue]), width)
    light = jnp.exp(jnp.exp(settings.brightness * gamma) * jnp.log(light) + cast)

    rows, columns = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width).repeat(3)
    in_shadow = jnp.sin(jnp.pi * angle) * rows + jnp.cos(jnp.pi * angle) * columns > offset
    light *= 1 - settings.shadow * jnp.abs(depth) * in_shadow
    return jnp.minimum(255 * light + 0.5, 255).astype(jnp.uint8).reshape(image.shape)
