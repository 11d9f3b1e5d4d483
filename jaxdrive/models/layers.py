"""A CNN as a list of layer descriptions, and the Flax module that runs such a list."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal, assert_never

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxdrive.core.errors import require
from jaxdrive.models.masks import Maskable

Size = int | tuple[int, int]  # one number for both, or (rows, columns)
Padding = Literal["VALID", "SAME"]

# Each description ends with a `kind`, which names it in a stored run.


@dataclasses.dataclass(frozen=True)
class Conv:
    features: int
    kernel: Size
    stride: Size = 1
    padding: Padding | int = "VALID"
    # Each kernel sums to zero over its window, so it responds to contrast and not to level.
    zero_mean: bool = False
    gain: float = 1.0  # scales He's initial weights
    uniform: float | None = None  # In their place, initial weights are uniform within ± this.
    kind: Literal["conv"] = "conv"


@dataclasses.dataclass(frozen=True)
class Pool:
    reduce: Literal["max", "mean"]
    window: Size
    stride: Size | None = None  # None is the window's size.
    padding: Padding = "VALID"
    kind: Literal["pool"] = "pool"


@dataclasses.dataclass(frozen=True)
class Activation:
    function: Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"] = "relu"
    kind: Literal["activation"] = "activation"


@dataclasses.dataclass(frozen=True)
class BatchNorm:
    momentum: float = 0.9
    epsilon: float = 2e-5
    kind: Literal["batch_norm"] = "batch_norm"


@dataclasses.dataclass(frozen=True)
class Rescale:
    """Fixed normalisation: `x * scale + offset`, with one offset or one for each channel."""

    scale: float
    offset: float | tuple[float, ...] = 0.0
    kind: Literal["rescale"] = "rescale"


@dataclasses.dataclass(frozen=True)
class Standardise:
    """Gives each image zero mean in every channel, and unit variance over all of them."""

    kind: Literal["standardise"] = "standardise"


@dataclasses.dataclass(frozen=True)
class Logarithm:
    """`log(x + floor)`. A lane line then has the same contrast in shade as in sunlight."""

    floor: float
    kind: Literal["logarithm"] = "logarithm"


@dataclasses.dataclass(frozen=True)
class ToYuv:
    """RGB to BT.601 YUV, with U and V centred on zero."""

    kind: Literal["to_yuv"] = "to_yuv"


@dataclasses.dataclass(frozen=True)
class ToGrey:
    """RGB to the one channel of BT.601's luma."""

    kind: Literal["to_grey"] = "to_grey"


@dataclasses.dataclass(frozen=True)
class Flatten:
    kind: Literal["flatten"] = "flatten"


@dataclasses.dataclass(frozen=True)
class Dense:
    features: int
    # Scales the initial weights. A small last layer starts a regression at its baseline.
    gain: float = 1.0
    uniform: float | None = None  # as a convolution's
    kind: Literal["dense"] = "dense"


@dataclasses.dataclass(frozen=True)
class Dropout:
    rate: float
    kind: Literal["dropout"] = "dropout"


Layer = Annotated[
    Conv
    | Pool
    | Activation
    | BatchNorm
    | Rescale
    | Standardise
    | Logarithm
    | ToYuv
    | ToGrey
    | Flatten
    | Dense
    | Dropout,
    pydantic.Discriminator("kind"),
]

_Y = np.array([0.299, 0.587, 0.114])
_U, _V = 0.436 * ([0, 0, 1] - _Y) / (1 - _Y[2]), 0.615 * ([1, 0, 0] - _Y) / (1 - _Y[0])
_YUV_OF_RED_GREEN_BLUE = np.stack([_Y, _U, _V], 1, dtype=np.float32)


def check_layers(layers: tuple[Layer, ...]) -> None:
    for number, layer in enumerate(layers, 1):
        given = (vars(layer).get(it) for it in ("features", "kernel", "stride", "window"))
        sizes = [size for it in given if it is not None for size in _pair(it)]
        problems = {
            "Give sizes of 1 or more.": min(sizes, default=1) < 1,
            "Give a rate from 0 to under 1.": isinstance(layer, Dropout)
            and not 0 <= layer.rate < 1,
            "It needs a map, so put it before Flatten.": Flatten() in layers[: number - 1]
            and isinstance(layer, Conv | Pool | Standardise | Flatten),
        }
        for remedy, is_wrong in problems.items():
            require(not is_wrong, f"Layer {number} is {layer}. {remedy}")


class LayerList(nn.Module):
    """Applies `layers` in order, to one image or to a batch of them."""

    layers: tuple[Layer, ...]
    dtype: DTypeLike = jnp.float32  # of convolutions and dense layers; parameters stay float32
    axis_name: Hashable = None  # mapped axes that batch statistics also cover

    @nn.compact
    def __call__(
        self, x: Float[Array | np.ndarray, "*batch height width channels"], *, train: bool = False
    ) -> Float[Array, "..."]:
        y, names = Maskable(name="image")(jnp.asarray(x)), _part_names(self.layers)
        for number, layer in enumerate(self.layers, 1):
            before, y = y.shape, self._apply_layer(layer, y, train)
            require(
                y.size,
                f"Layer {number}, {layer}, does not fit its input of shape {before}. "
                "Use a larger image, or fewer or smaller strides.",
            )
            y = Maskable(name=names[number])(y) if number in names else y
        return y

    @nn.nowrap
    def _apply_layer(self, layer: Layer, x: Array, train: bool) -> Array:
        match layer:
            case Conv(features, kernel, stride, padding, zero_mean):
                return nn.Conv(
                    features,
                    _pair(kernel),
                    _pair(stride),
                    padding,
                    dtype=self.dtype,
                    kernel_init=_initialiser(layer),
                    conv_general_dilated=_convolve_zero_mean if zero_mean else None,
                )(x)
            case Pool(reduce, window, stride, padding):
                pool = nn.max_pool if reduce == "max" else nn.avg_pool
                return pool(x, _pair(window), _pair(stride or window), padding)
            case Activation(function):
                return getattr(nn, function)(x)
            case BatchNorm(momentum, epsilon):
                axis_name: Any = self.axis_name
                return nn.BatchNorm(not train, -1, momentum, epsilon, axis_name=axis_name)(x)
            case Rescale(scale, offset):
                return x * scale + jnp.asarray(offset, x.dtype)
            case Standardise():
                x = x - _image_mean(x)
                return x * lax.rsqrt(_image_mean(x * x).mean(-1, keepdims=True) + 1e-5)
            case Logarithm(floor):
                return jnp.log(x + floor)
            case ToYuv():
                # A matrix product this thin is slow on a CPU, and rounds coarsely elsewhere.
                red, green, blue = (x[..., i : i + 1] * _YUV_OF_RED_GREEN_BLUE[i] for i in range(3))
                return red + green + blue
            case ToGrey():
                return (x * _Y.astype(np.float32)).sum(-1, keepdims=True)
            case Flatten():
                return x.reshape(*x.shape[:-3], math.prod(x.shape[-3:]))
            case Dense(features):
                return nn.Dense(features, dtype=self.dtype, kernel_init=_initialiser(layer))(x)
            case Dropout(rate):
                return nn.Dropout(rate, deterministic=not train)(x)
            case _:
                assert_never(layer)


def _part_names(layers: tuple[Layer, ...]) -> dict[int, str]:
    """By the layers that they follow: what each layer with weights hands on, once activated."""
    names, counts = dict[int, str](), collections.Counter[str]()
    for number, layer in enumerate(layers, 1):
        if isinstance(layer, Conv | Dense):
            counts[layer.kind] += 1
            names[number] = f"{layer.kind}{counts[layer.kind]}"
        elif (
            names
            and isinstance(layer, Activation | BatchNorm)
            and Flatten() not in layers[max(names) : number]
        ):
            names[number] = names.pop(max(names))
    return dict(list(names.items())[:-1])  # The last is the output.


def _convolve_zero_mean(x: Array, kernel: Array, *args: Any, **kwargs: Any) -> Array:
    return lax.conv_general_dilated(x, kernel - kernel.mean((0, 1)), *args, **kwargs)


def _image_mean(
    x: Float[Array, "*batch height width channels"],
) -> Float[Array, "*batch 1 1 channels"]:
    # Adding whole rows first is several times faster on a CPU than reducing both axes at once.
    rows = x.reshape(*x.shape[:-2], -1).mean(-2)
    return rows.reshape(*x.shape[:-3], 1, *x.shape[-2:]).mean(-2, keepdims=True)


def _pair(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def _initialiser(layer: Conv | Dense) -> Callable[..., Array]:
    if layer.uniform is None:
        return nn.initializers.variance_scaling(2 * layer.gain**2, "fan_in", "normal")
    return functools.partial(jax.random.uniform, minval=-layer.uniform, maxval=layer.uniform)
