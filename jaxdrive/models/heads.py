"""What the multi-task network makes of its last feature map.

Widths are the paper's where that map has its 512 channels, and shrink with it.
"""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxdrive.core.conventions import COMMANDS, CONTROLS, LIGHTS, SEMANTIC_CLASSES
from jaxdrive.models.parts import FeatureMap, Parts, Vector, global_max, global_mean

_DECODER = ((256, 0.3), (128, 0.3), (96, 0.3), (64, 0.0))  # width and channel dropout


class Head(nn.Module):
    scale: float  # of the paper's widths
    parts: Parts

    def width(self, papers: int) -> int:
        return max(round(papers * self.scale), 1)

    def hidden(self, x: Array, *layers: tuple[int, float]) -> Array:
        for width, dropout in layers:
            x = self.parts.hidden(x, self.width(width), dropout)
        return x


class Decoder(Head):
    """Doubles the size five times: by repeating pixels, or by learnt transposed convolutions."""

    repeats: int  # how many of the first four repeat pixels

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        parts = self.parts
        for number, (width, dropout) in enumerate(_DECODER):
            if number < self.repeats:
                x = parts.norm_relu(parts.conv(self.width(width), 3)(parts.norm_relu(x)))
                x = parts.drop_channels(x, dropout).repeat(2, -3).repeat(2, -2)
            else:
                x = parts.norm_relu(parts.doubling_conv(self.width(width))(x))
                x = parts.drop_channels(x, dropout)
        return parts.norm_relu(parts.doubling_conv(self.width(32))(x))


class SegmentationHead(Head):
    @nn.compact
    def __call__(self, x: FeatureMap) -> Float[Array, "*batch height width classes"]:
        x = Decoder(self.scale, self.parts, repeats=1)(x)
        return self.parts.conv(len(SEMANTIC_CLASSES), 1)(x)


class DepthHead(Head):
    @nn.compact
    def __call__(self, x: FeatureMap) -> Float[Array, "*batch height width"]:
        """Logits of the share of the depth range."""
        x = Decoder(self.scale, self.parts, repeats=4)(x)
        # From a scale of 1, the sigmoid would take thousands of steps to reach near and far.
        return self.parts.norm(scale=3.0)(self.parts.conv(1, 3)(x))[..., 0]


class LightHead(Head):
    @nn.compact
    def __call__(self, x: FeatureMap) -> Float[Array, "*batch lights"]:
        return self.parts.dense(len(LIGHTS))(self.hidden(global_mean(x), (128, 0.3), (128, 0.2)))


class SpeedHead(Head):
    @nn.compact
    def __call__(self, features: Vector) -> Float[Array, "*batch"]:
        return self.parts.dense(1)(self.hidden(features, (128, 0.3), (128, 0.3)))[..., 0]


class Flatten(Head):
    @nn.compact
    def __call__(self, x: FeatureMap) -> Vector:
        conv = self.parts.conv(self.width(512), 3, 2, padding="SAME")
        x = self.parts.norm_relu(conv(x))
        return global_max(x) + global_mean(x)


class Tower(Head):
    @nn.compact
    def __call__(self, x: Vector) -> Float[Array, "*batch"]:
        # A small last layer starts each control near its middle, and not at random extremes.
        small = nn.initializers.variance_scaling(0.01, "fan_avg", "uniform")
        last = dataclasses.replace(self.parts, kernel_init=small).dense(1)
        return last(self.hidden(x, (128, 0.2), (82, 0.2)))[..., 0]


class Branch(Head):
    @nn.compact
    def __call__(self, x: Vector) -> Float[Array, "controls *batch"]:
        towers = _side_by_side(Tower, len(CONTROLS))(self.scale, self.parts, name="towers")
        return towers(self.hidden(x, (256, 0.3)))


class DrivingHead(Head):
    @nn.compact
    def __call__(
        self, features: Vector, speed: Float[Array, "*batch"]
    ) -> Float[Array, "commands controls *batch"]:
        """Every branch runs on every frame, so its statistics cover the whole batch."""
        speed_features = self.hidden(speed[..., None], (64, 0.3), (64, 0.3))
        joined = self.hidden(jnp.concatenate([features, speed_features], -1), (512, 0.2))
        return _side_by_side(Branch, len(COMMANDS))(self.scale, self.parts, name="branches")(joined)


def _side_by_side(head: type[Head], copies: int) -> type[Head]:
    """Copies with weights of their own, stacked on a first axis, so that they compile as one."""
    return nn.vmap(
        head,
        variable_axes={"params": 0, "batch_stats": 0},
        split_rngs={"params": True, "dropout": True},
        in_axes=None,
        axis_size=copies,
    )
