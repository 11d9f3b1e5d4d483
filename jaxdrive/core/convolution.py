"""A convolution that is fast on a CPU.

XLA's own convolution is quick forwards, unless it is thin or transposed. Its gradient is slow, at
some shapes a hundred times slower, and slower again inside a loop. A matrix product has none of
these faults.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxdrive.core import winograd

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns channels features"]
Features = Float[Array, "batch new_height new_width features"]
Pair = tuple[int, int]

FRAMES_IN_CACHE = 2  # How many frames' patches stay in a core's cache.
_FEW_CHANNELS = 4
_LARGE_MAP = 600  # positions. On a smaller one, too much of each tile is margin.
_VECTOR = 8  # floats in a register
_LARGEST_PATCHES = 2**21  # floats
CHANNELS_LAST = lax.conv_dimension_numbers((1,) * 4, (1,) * 4, ("NHWC", "HWIO", "NHWC"))


def convolve(images: Images, kernel: Kernel, strides: Pair, padding: Sequence[Pair]) -> Features:
    """A channels-last convolution, equal to `lax`'s up to rounding."""
    rows, columns, channels, features = kernel.shape
    is_padded_3x3 = (rows, columns, *strides) == (3, 3, 1, 1) and min(map(min, padding)) > 0
    # Its sums cancel, which costs more digits than bfloat16 has.
    padded = _pad(images, *padding)
    if (
        is_padded_3x3
        and kernel.dtype == jnp.float32
        and (tile := winograd.best_tile(padded.shape, features))
    ):
        return winograd.convolve(images, kernel, tuple(padding), tile)
    images = padded
    if rows == columns == 1:
        return lax.slice(images, (0,) * 4, images.shape, (1, *strides, 1)) @ kernel[0, 0]
    if features <= _VECTOR // 4:
        return _convolve_in_groups(images, kernel, strides, _VECTOR // features)
    if channels <= _FEW_CHANNELS:
        return _convolve_in_groups(images, kernel, strides, 2)
    batch, height, width, _ = images.shape
    is_halving_5x5 = (rows, columns, *strides) == (5, 5, 2, 2) and kernel.dtype == jnp.float32
    if is_halving_5x5 and height * width >= _LARGE_MAP:
        blocks = batch, -(-height // 2), -(-width // 2), 4 * channels
        if tile := winograd.best_tile(blocks, features):
            return _convolve_blocks(images, kernel, tile)
    return _convolve(images, kernel, strides)


def _convolve_in_groups(images: Images, kernel: Kernel, strides: Pair, group: int) -> Features:
    """Neighbouring outputs as one with more features, which fills the vector registers."""
    down, across = strides
    width = (images.shape[2] - kernel.shape[1]) // across + 1
    shifted = [
        jnp.pad(kernel, [(0, 0), (across * place, across * (group - 1 - place)), (0, 0), (0, 0)])
        for place in range(group)
    ]
    images = _pad(images, (0, 0), (0, across * (-width % group)))
    groups = _convolve(images, jnp.concatenate(shifted, -1), (down, group * across))
    return groups.reshape(*groups.shape[:2], -1, kernel.shape[-1])[:, :, :width]


def convolve_spaced(
    images: Images, kernel: Kernel, spacing: Pair, padding: Sequence[Pair]
) -> Features:
    """A transposed convolution, without the zeros that it puts between pixels.

    Each position within a `spacing` meets its own part of the kernel, so the positions are the
    features of one small convolution.
    """
    (rows, columns, channels, features), (down, across) = kernel.shape, spacing
    parts = jnp.pad(kernel, [(-rows % down, 0), (-columns % across, 0), (0, 0), (0, 0)])
    window = len(parts) // down, parts.shape[1] // across
    parts = parts.reshape(window[0], down, window[1], across, channels, features)[:, ::-1, :, ::-1]
    parts = parts.transpose(0, 2, 4, 1, 3, 5).reshape(*window, channels, -1)
    full = [(size - 1, size - 1) for size in window]
    if window == (3, 3):
        x = convolve(images, parts, (1, 1), full)
    else:
        x = _convolve(_pad(images, *full), parts, (1, 1))
    batch, height, width, _ = x.shape
    x = x.reshape(batch, height, width, down, -1).swapaxes(2, 3)
    margins = [
        (before - (size - 1), after - (size - 1) - (-size % step))
        for (before, after), size, step in zip(padding, (rows, columns), spacing, strict=True)
    ]
    return _pad(x.reshape(batch, height * down, width * across, features), *margins)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve(images: Images, kernel: Kernel, strides: Pair) -> Features:
    return lax.conv_general_dilated(
        images, kernel, strides, "VALID", dimension_numbers=CHANNELS_LAST
    )


def _convolve_blocks(images: Images, kernel: Kernel, tile: int) -> Features:
    """A 5x5 kernel at a stride of two is a 3x3 one over 2x2 blocks, which suits Winograd's form."""
    batch, height, width, channels = images.shape
    x = _pad(images, (0, height % 2), (0, width % 2))
    x = x.reshape(batch, -1, 2, x.shape[2] // 2, 2 * channels)
    x = jnp.concatenate([x[:, :, 0], x[:, :, 1]], -1)  # quicker than a transpose
    parts = jnp.pad(kernel, [(0, 1), (0, 1), (0, 0), (0, 0)]).reshape(3, 2, 3, 2 * channels, -1)
    parts = parts.swapaxes(1, 2).reshape(3, 3, 4 * channels, -1)
    return winograd.convolve(x, parts, ((0, 0), (0, 0)), tile)


def _forward(images: Images, kernel: Kernel, strides: Pair) -> tuple[Features, Any]:
    if len(images) > FRAMES_IN_CACHE:  # Their patches would be many times the images' size.
        return _convolve(images, kernel, strides), (images, None, kernel)
    patches, to_images = jax.vjp(lambda x: _patches(x, kernel.shape[:2], strides), images)
    return patches @ kernel.reshape(-1, kernel.shape[-1]), (patches, to_images, kernel)


def _backward(strides: Pair, kept: Any, cotangent: Features) -> tuple[Images, Kernel]:
    inputs, to_images, kernel = kept
    features = kernel.shape[-1]
    if to_images:
        d_patches = cotangent.reshape(-1, features) @ kernel.reshape(-1, features).T
        (d_images,) = to_images(d_patches.reshape(inputs.shape))
        d_kernel = _correlate(inputs, cotangent)
    else:
        d_images, d_kernel = _gradients_of_many(inputs, kernel, strides, cotangent)
    return d_images, jnp.moveaxis(d_kernel.reshape(features, *kernel.shape[:-1]), 0, -1)


_convolve.defvjp(_forward, _backward)


def _gradients_of_many(
    images: Images, kernel: Kernel, strides: Pair, cotangent: Features
) -> tuple[Images, Float[Array, "features patch"]]:
    window = kernel.shape[:2]
    padding = [
        (size - 1, size - 1 + (inputs - size) % stride)
        for size, inputs, stride in zip(window, images.shape[1:3], strides, strict=True)
    ]
    d_images = convolve_spaced(cotangent, kernel[::-1, ::-1].swapaxes(2, 3), strides, padding)

    patch = kernel[..., 0].size
    if cotangent[..., 0].size * patch <= _LARGEST_PATCHES:
        return d_images, _correlate(_patches(images, window, strides), cotangent)

    def add_frame(total: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        return total + _correlate(_patches(frame[0][None], window, strides), frame[1]), None

    zero = jnp.zeros((kernel.shape[-1], patch), kernel.dtype)
    return d_images, lax.scan(add_frame, zero, (images, cotangent))[0]


def _correlate(patches: Array, cotangent: Array) -> Float[Array, "features patch"]:
    # With the features first, this product is nearly twice as fast as its transpose.
    return cotangent.reshape(-1, cotangent.shape[-1]).T @ patches.reshape(-1, patches.shape[-1])


def _patches(
    images: Images, window: tuple[int, ...], strides: Pair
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


def _pad(images: Array, rows: Pair, columns: Pair) -> Array:
    margins = [(0, 0, 0), (*rows, 0), (*columns, 0), (0, 0, 0)]
    return lax.pad(images, jnp.zeros((), images.dtype), margins)
