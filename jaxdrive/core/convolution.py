"""A convolution that is fast on a CPU, and the transformation that swaps it into any function.

XLA's own convolution is quick forwards, except on an image's three channels. Its gradient is slow,
and about fifteen times slower again inside a loop. A matrix product has neither fault.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import JaxprEqn
from jaxtyping import Float

from jaxdrive.core.tracing import as_written, interpret

P = ParamSpec("P")
T = TypeVar("T")
Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns channels features"]
Features = Float[Array, "batch new_height new_width features"]

FRAMES_IN_CACHE = 2  # How many frames' patches stay in a core's cache.
_FEW_CHANNELS = 4
_CHANNELS_LAST = lax.conv_dimension_numbers((1,) * 4, (1,) * 4, ("NHWC", "HWIO", "NHWC"))


def with_cpu_convolutions(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, with `convolve` in place of each plain 2-D convolution that it calls."""

    def swapped(*args: P.args, **kwargs: P.kwargs) -> T:
        jaxpr, shapes = jax.make_jaxpr(lambda: function(*args, **kwargs), return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), interpret(jaxpr, [], _swap))

    return swapped


def _swap(equation: JaxprEqn, inputs: list[Any]) -> Sequence[Any]:
    params = equation.params
    if equation.primitive.name == "jit":
        return interpret(params["jaxpr"], inputs, _swap)
    if (
        equation.primitive is lax.conv_general_dilated_p
        and params["dimension_numbers"] == _CHANNELS_LAST
        and params["lhs_dilation"] == params["rhs_dilation"] == (1, 1)
        and params["feature_group_count"] == params["batch_group_count"] == 1
        and params["preferred_element_type"] is None
    ):
        images, kernel = map(jnp.asarray, inputs)
        return [convolve(_pad(images, *params["padding"]), kernel, params["window_strides"])]
    return as_written(equation, inputs)


def convolve(images: Images, kernel: Kernel, strides: tuple[int, int]) -> Features:
    """A channels-last convolution without padding, equal to `lax`'s up to rounding."""
    if len(images) > FRAMES_IN_CACHE:
        # Patches are many times a frame's size, so a gradient rebuilds them and does not keep them.
        one_frame = jax.checkpoint(
            lambda x: convolve(x[None], kernel, strides)[0], prevent_cse=False
        )
        return lax.map(one_frame, images)
    if images.shape[-1] <= _FEW_CHANNELS:
        return _convolve_in_pairs(images, kernel, strides)
    return _convolve(images, kernel, strides)


def _convolve_in_pairs(images: Images, kernel: Kernel, strides: tuple[int, int]) -> Features:
    """Two neighbouring outputs as one of twice the features, which fills the vector registers."""
    stride = strides[1]
    width = (images.shape[2] - kernel.shape[1]) // stride + 1
    left, right = (
        jnp.pad(kernel, [(0, 0), margins, (0, 0), (0, 0)]) for margins in [(0, stride), (stride, 0)]
    )
    images = _pad(images, (0, 0), (0, stride * (width % 2)))
    pairs = _convolve(images, jnp.concatenate([left, right], -1), (strides[0], 2 * stride))
    return pairs.reshape(*pairs.shape[:2], -1, kernel.shape[-1])[:, :, :width]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve(images: Images, kernel: Kernel, strides: tuple[int, int]) -> Features:
    return lax.conv_general_dilated(
        images, kernel, strides, "VALID", dimension_numbers=_CHANNELS_LAST
    )


def _forward(images: Images, kernel: Kernel, strides: tuple[int, int]) -> tuple[Features, Any]:
    patches, to_images = jax.vjp(lambda x: _patches(x, kernel.shape[:2], strides), images)
    return patches @ kernel.reshape(-1, kernel.shape[-1]), (patches, to_images, kernel)


def _backward(strides: tuple[int, int], kept: Any, cotangent: Features) -> tuple[Images, Kernel]:
    patches, to_images, kernel = kept
    features = kernel.shape[-1]
    cotangent = cotangent.reshape(-1, features)
    (d_images,) = to_images((cotangent @ kernel.reshape(-1, features).T).reshape(patches.shape))
    # With the features first, this product is nearly twice as fast as its transpose.
    d_kernel = cotangent.T @ patches.reshape(len(cotangent), -1)
    return d_images, jnp.moveaxis(d_kernel.reshape(features, *kernel.shape[:-1]), 0, -1)


_convolve.defvjp(_forward, _backward)


def _patches(
    images: Images, window: tuple[int, ...], strides: tuple[int, int]
) -> Float[Array, "batch new_height new_width patch"]:
    batch, height, width, channels = images.shape
    (rows, columns), (down, across) = window, strides
    new_height, new_width = (height - rows) // down + 1, (width - columns) // across + 1

    # Seen as blocks of one stride, a patch is a few unstrided slices, whose transposes are cheap.
    blocks = _pad(images, (0, -height % down), (0, -width % across))
    blocks = blocks.reshape(batch, -1, down, blocks.shape[2] // across, across * channels)
    pieces = [
        blocks[
            :,
            row // down : row // down + new_height,
            row % down,
            column // across : column // across + new_width,
            : min(across, columns - column) * channels,
        ]
        for row in range(rows)
        for column in range(0, columns, across)
    ]
    return jnp.concatenate(pieces, -1)


def _pad(images: Array, rows: tuple[int, int], columns: tuple[int, int]) -> Array:
    margins = [(0, 0, 0), (*rows, 0), (*columns, 0), (0, 0, 0)]
    return lax.pad(images, jnp.zeros((), images.dtype), margins)
