"""Residual encoders of basic blocks: He et al.'s first form (2015), and the pre-activation one."""

import dataclasses

import flax.linen as nn
import numpy as np
from jax import Array

from jaxdrive.models.activations import Named
from jaxdrive.models.masks import maskable
from jaxdrive.models.parts import FeatureMap, Parts

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class PreActivationBlock(nn.Module):
    features: int
    stride: int
    starts_stage: bool
    parts: Parts

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        parts = self.parts
        active = parts.norm_relu(x, "bn1")
        y = parts.conv(self.features, 3, self.stride, name="conv1")(active)
        y = parts.conv(self.features, 3, name="conv2")(parts.norm_relu(y, "bn2"))
        if self.starts_stage:
            x = parts.conv(self.features, 1, self.stride, name="shortcut")(active)
        return x + maskable(self, y)


class PostActivationBlock(nn.Module):
    features: int
    stride: int
    parts: Parts

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        parts = self.parts
        y = parts.norm_relu(parts.conv(self.features, 3, self.stride, name="conv1")(x), "bn1")
        y = parts.norm(name="bn2")(parts.conv(self.features, 3, name="conv2")(y))
        if self.stride > 1:
            x = parts.conv(self.features, 1, self.stride, name="shortcut")(x)
            x = parts.norm(name="shortcut_bn")(x)
        return nn.relu(x + maskable(self, y))


class ResNet(nn.Module):
    """Gives each stage's last map. Layers are named as timm's are, so that its weights load."""

    base_width: int
    blocks: tuple[int, ...]  # in each stage
    pre_activation: bool
    parts: Parts

    @nn.compact
    def __call__(self, image: FeatureMap) -> list[Array]:
        parts = dataclasses.replace(
            self.parts,
            epsilon=2e-5 if self.pre_activation else 1e-5,
            kernel_init=nn.initializers.he_uniform(),
            use_bias=False,
        )
        if self.pre_activation:
            x = parts.norm(scale=None, name="input_bn")(image)
        else:
            x = (image - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        x = parts.norm_relu(parts.conv(self.base_width, 7, 2, name="conv1")(x), "bn1")
        x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])

        stages = []
        for stage, count in enumerate(self.blocks, 1):
            features = self.base_width * 2 ** (stage - 1)
            for block in range(count):
                stride, name = 2 if stage > 1 and block == 0 else 1, f"layer{stage}.{block}"
                if self.pre_activation:
                    x = PreActivationBlock(features, stride, block == 0, parts, name=name)(x)
                else:
                    x = PostActivationBlock(features, stride, parts, name=name)(x)
            if self.pre_activation and stage == len(self.blocks):
                x = parts.norm_relu(x, "last_bn")
            x = Named(name=f"stage{stage}", is_part=True)(x)
            stages.append(x)
        return stages
