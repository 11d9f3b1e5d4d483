"""Changes to an image's light and sharpness. None of them moves anything, so no label changes.

An image here is rows of interleaved channels: a CPU vectorises over those, and not over three.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from jaxdrive.data.statistics import Axes

Light = Float[Array, "height row"]  # from 0 to 1
_BLUR_REACH = 3  # pixels


def relight(
    key: PRNGKeyArray, light: Light, brightness: float, colour_cast: float, shadow: float
) -> Light:
    gamma, red, blue, depth, angle, offset = jax.random.uniform(key, (6,), minval=-1)
    height, width = len(light), light.shape[1] // 3
    cast = jnp.tile(colour_cast * jnp.array([red, 0, blue]), width)
    # `exp` and `log` vectorise, and `**` does not.
    light = jnp.exp(jnp.exp(brightness * gamma) * jnp.log(light) + cast)

    rows, columns = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width).repeat(3)
    in_shadow = jnp.sin(jnp.pi * angle) * rows + jnp.cos(jnp.pi * angle) * columns > offset
    return light * (1 - shadow * jnp.abs(depth) * in_shadow)


def stretch_contrast(key: PRNGKeyArray, light: Light, most: float) -> Light:
    mean = light.mean()
    return mean + jnp.exp(most * jax.random.uniform(key, minval=-1)) * (light - mean)


def shift_colour(key: PRNGKeyArray, light: Light, spread: float, axes: Axes) -> Light:
    """Along the training colours' principal axes, after Krizhevsky et al. 2012."""
    shift = (spread * jax.random.normal(key, (3, 1)) * np.array(axes, np.float32)).sum(0)
    return light + jnp.tile(shift, light.shape[1] // 3)


def blur(key: PRNGKeyArray, light: Light, most: float) -> Light:
    sigma = jnp.maximum(most * jax.random.uniform(key), 1e-3)
    taps = jax.nn.softmax(-0.5 * (np.arange(-_BLUR_REACH, _BLUR_REACH + 1) / sigma) ** 2)
    height, row = light.shape
    x = jnp.pad(light.reshape(height, -1, 3), [(_BLUR_REACH,) * 2] * 2 + [(0, 0)], "edge")
    x = x.reshape(len(x), -1)
    x = functools.reduce(jnp.add, [tap * x[i : i + height] for i, tap in enumerate(taps)])
    return functools.reduce(
        jnp.add, [tap * x[:, 3 * i : 3 * i + row] for i, tap in enumerate(taps)]
    )


def add_noise(key: PRNGKeyArray, light: Light, most: float) -> Light:
    strength, field = jax.random.split(key)
    return light + most * jax.random.uniform(strength) * jax.random.normal(field, light.shape)


def drop_pixels(key: PRNGKeyArray, light: Light, most: float) -> Light:
    strength, field = jax.random.split(key)
    share = most * jax.random.uniform(strength)
    dropped = jax.random.bernoulli(field, share, (len(light), light.shape[1] // 3))
    return jnp.where(dropped.repeat(3, 1), 0, light)
