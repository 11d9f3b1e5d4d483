"""The plain layers that the multi-task network is made of, under one set of settings."""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

FeatureMap = Float[Array, "*batch _height _width _channels"]
Vector = Float[Array, "*batch _features"]

# The authors' 0.99 would leave a short run's statistics far behind its weights.
MOMENTUM = 0.9
_GLOROT = nn.initializers.glorot_uniform()


@dataclasses.dataclass(frozen=True)
class Parts:
    """Makes layers. The defaults are Keras's, which the paper's heads use."""

    train: bool = False
    dtype: DTypeLike = jnp.float32  # of the arithmetic; parameters stay float32
    axis_name: Hashable = None  # mapped axes that batch statistics also cover
    epsilon: float = 1e-3
    kernel_init: Any = _GLOROT
    use_bias: bool = True

    def conv(
        self,
        features: int,
        kernel: int,
        stride: int = 1,
        *,
        padding: str | None = None,  # None pads both sides alike, which "SAME" may not.
        name: str | None = None,
    ) -> nn.Module:
        return nn.Conv(
            features,
            (kernel, kernel),
            stride,
            padding=padding or kernel // 2,
            use_bias=self.use_bias,
            dtype=self.dtype,
            kernel_init=self.kernel_init,
            name=name,
        )

    def doubling_conv(self, features: int) -> nn.Module:
        initial = nn.initializers.normal(0.02)
        return nn.ConvTranspose(
            features, (4, 4), (2, 2), dtype=self.dtype, kernel_init=initial, transpose_kernel=True
        )

    def dense(self, features: int) -> nn.Module:
        return nn.Dense(features, dtype=self.dtype, kernel_init=self.kernel_init)

    def norm(self, *, scale: float | None = 1.0, name: str | None = None) -> nn.Module:
        """`scale` is where the learnt one starts; None learns none."""
        axis_name: Any = self.axis_name
        return nn.BatchNorm(
            use_running_average=not self.train,
            momentum=MOMENTUM,
            epsilon=self.epsilon,
            dtype=self.dtype,
            use_scale=scale is not None,
            scale_init=nn.initializers.constant(scale or 1.0),
            axis_name=axis_name,
            name=name,
        )

    def norm_relu(self, x: Array, name: str | None = None) -> Array:
        return nn.relu(self.norm(name=name)(x))

    def hidden(self, x: Array, features: int, dropout: float) -> Array:
        x = nn.Dropout(dropout, deterministic=not self.train)(self.dense(features)(x))
        return self.norm()(nn.relu(x))

    def drop_channels(self, x: FeatureMap, rate: float) -> FeatureMap:
        return nn.Dropout(rate, broadcast_dims=(-3, -2), deterministic=not self.train)(x)


def global_mean(x: FeatureMap) -> Vector:
    return x.mean((-3, -2))


def global_max(x: FeatureMap) -> Vector:
    return largest(x.reshape(*x.shape[:-3], -1, x.shape[-1]), -2)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def largest(x: Array, axis: int) -> Array:
    """`x.max(axis)`, with a gradient that goes by position.

    JAX's own looks for the element that equals the maximum. XLA may compute `x` again for that,
    round it differently and find none, which loses the gradient or makes it NaN.
    """
    return x.max(axis)


@largest.defjvp
def _largest_jvp(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (change,) = primals, tangents
    is_largest = nn.one_hot(x.argmax(axis), x.shape[axis], dtype=bool, axis=axis)
    return largest(x, axis), jnp.where(is_largest, change, 0).sum(axis)
