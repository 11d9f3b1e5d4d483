"""Values inside a model that can be read by name."""

from typing import Any

import flax.linen as nn
from flax.traverse_util import flatten_dict
from jax import Array
from jaxtyping import PyTree


class Named(nn.Module):
    """The identity. As a module it has a path, so `nn.intercept_methods` can edit its value too."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        self.sow("intermediates", "value", x)
        return x


def with_activations(
    model: nn.Module, variables: PyTree, *inputs: Any
) -> tuple[Any, dict[str, Array]]:
    """The model's outputs, and its named activations by path, such as `encoder/stage1`."""
    outputs, collections = model.apply(variables, *inputs, mutable="intermediates")
    sown = flatten_dict(collections.get("intermediates", {}))
    return outputs, {"/".join(path[:-1]): value for path, (value,) in sown.items()}
