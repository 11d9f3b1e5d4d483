"""A layer list as a driving model: an observation in, outputs by task name out."""

from collections.abc import Hashable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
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
    def count_parameters(self, height: int, width: int) -> int:
        """Computes nothing, so it is also a quick check that the layers fit such an image."""
        example = Observation(np.zeros((height, width, 3), np.float32), np.zeros((), np.float32))
        shapes = jax.eval_shape(lambda: self.init(jax.random.key(0), example))
        return sum(leaf.size for leaf in jax.tree.leaves(shapes["params"]))
