"""A layer list as a classifier, and the lists of the three presets."""

import math
from collections.abc import Hashable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxdrive.core.batch import Observation
from jaxdrive.core.errors import require
from jaxdrive.models.layers import (
    Activation,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    Layer,
    LayerList,
    Pool,
    Rescale,
    ToGrey,
)


class Classifier(nn.Module):
    layers: tuple[Layer, ...]
    dtype: DTypeLike = jnp.float32
    axis_name: Hashable = None

    @nn.compact
    def __call__(
        self, observation: Observation, *, train: bool = False
    ) -> dict[str, Float[Array, "*batch classes"]]:
        network = LayerList(self.layers, self.dtype, self.axis_name, name="network")
        logits = network(observation.image, train=train)
        require(
            logits.ndim == observation.image.ndim - 2,
            f"The layers give shape {logits.shape}, not a row of logits for each image. "
            "Put Flatten() before the last Dense.",
        )
        return {"label": logits.astype(jnp.float32)}

    @nn.nowrap
    def trains(self, module: str) -> bool:
        return True


def stripes_layers(*fans: float) -> tuple[Layer, ...]:
    """2,603 parameters for 12x12 pictures, given each convolution's fan-in plus fan-out."""
    first, second = (math.sqrt(6 / it) for it in fans)
    return (
        ToGrey(),
        *(Conv(10, 3, uniform=first), Activation(), Pool("max", 2)),
        *(Conv(20, 2, uniform=second), Activation(), Pool("max", 2)),
        *(Flatten(), Dense(20, uniform=1 / 80), Activation(), Dense(3, uniform=1 / 20)),
    )


# In: channels times the kernel's area. Out: kernels times that area, over the pool's.
STRIPES = stripes_layers(1 * 9 + 10 * 9 / 4, 10 * 4 + 20 * 4 / 4)

MNIST = (
    ToGrey(),
    *(Conv(16, 5), Activation(), Pool("max", 2), Conv(32, 5), Activation(), Pool("max", 2)),
    *(Flatten(), Dense(128), Activation(), Dropout(0.25), Dense(10, gain=0.1)),
)


def _stage(features: int) -> tuple[Layer, ...]:
    return Conv(features, 3, padding="SAME"), BatchNorm(), Activation(), Pool("max", 2)


PHOTOS = (
    Rescale(2.0, -1.0),
    *(layer for features in (16, 32, 64, 128) for layer in _stage(features)),
    *(Flatten(), Dropout(0.3), Dense(2, gain=0.1)),
)
