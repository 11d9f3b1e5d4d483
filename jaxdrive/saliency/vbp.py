"""VisualBackProp (Bojarski et al. 2016)."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxdrive.core.batch import AnyArray
from jaxdrive.core.errors import require
from jaxdrive.saliency.geometry import Span, Window
from jaxdrive.saliency.trail import Activation, follow

Map = Float[Array, "_rows _columns"]
Upsampling = Literal["auto", "transposed", "banded"]
_FLOAT32_EXPONENTS = 100  # leaves room for a map's weaker pixels, and for sums over them


class RawMap(NamedTuple):
    """`values * 2 ** exponent`. Dozens of layers' product can leave the range of float32."""

    values: Float[Array, "height width"]
    exponent: Int[Array, ""]


def visual_backprop(
    forward: Callable[[Array], Any],
    image: Float[AnyArray, "height width channels"],
    *,
    upsampling: Upsampling = "auto",
) -> Float[Array, "height width"]:
    """The raw, non-negative map of one image, for the network that `forward(image)` runs.

    From the deepest layer down, the map is multiplied by the layer's mean activation and spread
    over that layer's input by an all-ones transposed convolution. `upsampling` says how that is
    computed: by `lax.conv_transpose`, or by two banded matrices, which a CPU prefers. The results
    are the same, and "auto" decides when the function is compiled.

    A map whose peak is beyond 2 ** ±100 is scaled to there; `raw_visual_backprop` keeps its scale.
    """
    require(
        image.ndim == 3,
        f"Expected one image of shape (height, width, channels), not {image.shape}. "
        "Use jax.vmap for a batch.",
    )
    values, exponent = raw_visual_backprop(forward, image, upsampling=upsampling)
    return values * _power_of_two(jnp.clip(exponent, -_FLOAT32_EXPONENTS, _FLOAT32_EXPONENTS))


def raw_visual_backprop(
    forward: Callable[[Array], Any],
    image: Float[AnyArray, "height width channels"],
    *,
    upsampling: Upsampling = "auto",
) -> RawMap:
    upsample = {"auto": _by_platform, "transposed": _transposed, "banded": _banded}[upsampling]
    mask, exponent = None, jnp.int32(0)
    for step in reversed(follow(forward, jnp.asarray(image))):
        if isinstance(step, Activation):
            mask = _channel_mean(step) if mask is None else mask * _channel_mean(step)
            _, excess = jnp.frexp(lax.stop_gradient(mask).max())
            mask, exponent = mask * _power_of_two(-excess), exponent + excess
        elif mask is not None:
            mask = upsample(mask, step)
    require(mask is not None, "VisualBackProp needs a convolution followed by an activation.")
    assert mask is not None
    return RawMap(mask, exponent)


def _power_of_two(exponent: Int[Array, ""]) -> Float[Array, ""]:
    """Exact, so that rescaling rounds nothing."""
    return lax.bitcast_convert_type((exponent + 127) << 23, jnp.float32)


def _channel_mean(activation: Activation) -> Map:
    features, axes = activation
    # ELU and its like go below zero, where two signs would multiply into false evidence.
    positive = jnp.maximum(features.astype(jnp.float32), 0)
    mean = positive.mean([axis for axis in range(features.ndim) if axis not in axes])
    return mean if axes[0] < axes[1] else mean.T


def _by_platform(mask: Map, window: Window) -> Map:
    return lax.platform_dependent(
        mask, cpu=lambda m: _banded(m, window), default=lambda m: _transposed(m, window)
    )


def _transposed(mask: Map, window: Window) -> Map:
    spans = window.rows, window.columns
    # The far side's padding also restores the rows and columns that no window reached.
    padding = [
        (
            span.dilation * (span.kernel - 1) - span.before,
            span.inputs + span.before - (outputs - 1) * span.stride - 1,
        )
        for span, outputs in zip(spans, mask.shape, strict=True)
    ]
    return lax.conv_transpose(
        mask[None, :, :, None],
        jnp.ones((window.rows.kernel, window.columns.kernel, 1, 1), mask.dtype),
        strides=[span.stride for span in spans],
        padding=padding,
        rhs_dilation=[span.dilation for span in spans],
        precision=lax.Precision.HIGHEST,
    )[0, :, :, 0]


def _banded(mask: Map, window: Window) -> Map:
    """An all-ones kernel is separable: it spreads along the rows, and then along the columns."""
    rows, columns = _band(window.rows, mask.shape[0]), _band(window.columns, mask.shape[1])
    return jnp.matmul(jnp.matmul(rows, mask, precision="highest"), columns.T, precision="highest")


def _band(span: Span, outputs: int) -> Float[np.ndarray, "inputs outputs"]:
    """One where an output reads an input."""
    offset = np.arange(span.inputs)[:, None] + span.before - span.stride * np.arange(outputs)
    return np.isin(offset, span.dilation * np.arange(span.kernel)).astype(np.float32)
