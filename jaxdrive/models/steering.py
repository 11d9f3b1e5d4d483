"""A layer list as a driving model: an observation in, outputs by task name out."""

from collections.abc import Hashable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxdrive.core.batch import Observation
from jaxdrive.core.errors import require
from jaxdrive.models.layers import Layer, LayerList


class SteeringModel(nn.Module):
    layers: tuple[Layer, ...]
    # The steering that an output of 1 stands for, so that one recipe serves every unit.
    steer_scale: float = 1.0
    dtype: DTypeLike = jnp.float32
    axis_name: Hashable = None

    @nn.compact
    def __call__(
        self, observation: Observation, *, train: bool = False
    ) -> dict[str, Float[Array, "*batch"]]:
        network = LayerList(self.layers, self.dtype, self.axis_name, name="network")
        output = network(observation.image, train=train)
        require(
            output.shape == (*observation.image.shape[:-3], 1),
            f"The layers give shape {output.shape}, not one number for each image. "
            "End the list with Flatten() and Dense(1).",
        )
        return {"steer": output[..., 0].astype(jnp.float32) * self.steer_scale}

    @nn.nowrap
    def trains(self, module: str) -> bool:
        """Every layer of a list learns."""
        return True
