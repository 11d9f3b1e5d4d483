"""Values inside a model that can be read by name."""

from typing import Any

import flax.linen as nn
from flax.traverse_util import flatten_dict
from jax import Array
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import PyTree

from jaxdrive.models.masks import maskable

_NAMED = "named"  # tells these from whatever else a model sows


class Named(nn.Module):
    """The identity, whose path names its value when sown, intercepted or traced."""

    is_part: bool = False  # that a mask can knock out

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = maskable(self, x) if self.is_part else x
        self.sow("intermediates", _NAMED, x)
        return checkpoint_name(x, "/".join(self.path))


def with_activations(
    model: nn.Module, variables: PyTree, *inputs: Any
) -> tuple[Any, dict[str, Array]]:
    """The model's outputs, and its named activations by path, such as `encoder/stage1`."""
    outputs, collections = model.apply(variables, *inputs, mutable="intermediates")
    sown = flatten_dict(collections.get("intermediates", {}))
    return outputs, {"/".join(path[:-1]): it[0] for path, it in sown.items() if path[-1] == _NAMED}
