"""Knocking out a model's parts, by masks that are variables: any mask runs the same program."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jaxtyping import Float, PyTree

from jaxdrive.core.batch import AnyArray, Observation
from jaxdrive.core.conventions import MASKS
from jaxdrive.core.errors import require

# For each channel, a factor and then a term to add.
Mask = Float[AnyArray, "2 _channels"]
_LEAF = "mask"


def maskable(module: nn.Module, x: Array) -> Array:
    """Makes `x`, channels last, a part with the module's name. With no mask it is the identity."""
    if module.has_variable(MASKS, _LEAF):
        keep, fill = jnp.asarray(module.get_variable(MASKS, _LEAF), x.dtype)
        x = x * keep + fill
    module.sow("intermediates", _LEAF, x)
    return x


class Maskable(nn.Module):
    def __call__(self, x: Array) -> Array:
        return maskable(self, x)


@dataclasses.dataclass(frozen=True)
class Part:
    path: tuple[str, ...]  # of its module
    shape: tuple[int, ...]  # for one frame, channels last

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def is_map(self) -> bool:
        return len(self.shape) > 2

    @property
    def whole(self) -> Mask:
        """The mask that changes nothing."""
        return np.float32([[1], [0]]).repeat(self.channels, 1)


def with_parts(
    model: nn.Module, variables: PyTree, frame: Observation
) -> tuple[Any, dict[str, Array]]:
    """The outputs, and the value of each part by name."""
    outputs, by_path = _run(model, variables, frame)
    return outputs, {_name_of(path): it for path, it in by_path.items()}


def parts_of(model: nn.Module, variables: PyTree, example: Observation) -> dict[str, Part]:
    """In the order that they are computed in. Nothing is computed."""
    parts: dict[str, Part] = {}

    def note(variables: PyTree) -> None:
        for path, value in _run(model, variables, example)[1].items():
            parts[_name_of(path)] = Part(path, value.shape)

    jax.eval_shape(note, variables)
    return parts


def choose(parts: Mapping[str, Part], names: Iterable[str]) -> dict[str, list[int]]:
    """Channels by part, from names such as `conv2`, for all of its channels, and `conv2:5`."""
    chosen: dict[str, set[int]] = {}
    for given in names:
        name, colon, channel = given.partition(":")
        require(name in parts, f"The model has no part {name!r}. Choose from {', '.join(parts)}.")
        channels = range(parts[name].channels)
        require(
            not colon or (channel.isdecimal() and int(channel) in channels),
            f"There is no {given}. The channels of {name} are 0 to {channels[-1]}.",
        )
        chosen.setdefault(name, set()).update([int(channel)] if colon else channels)
    return {name: sorted(it) for name, it in chosen.items()}


def masks_of(
    parts: Mapping[str, Part],
    removed: Mapping[str, list[int]],
    fills: Mapping[str, Float[np.ndarray, "_channels"]] | None = None,
) -> dict[str, Mask]:
    """For every part. Removed channels become their `fills`, or else zero."""
    masks = {name: np.array(it.whole) for name, it in parts.items()}
    for name, channels in removed.items():
        masks[name][0, channels] = 0
        masks[name][1, channels] = fills[name][channels] if fills else 0
    return dict(masks)


def masked(variables: PyTree, parts: Mapping[str, Part], masks: Mapping[str, Mask]) -> PyTree:
    """The variables with those masks too. What they already remove stays removed."""
    held = flatten_dict(variables.get(MASKS, {}))
    for name, mask in masks.items():
        path = (*parts[name].path, _LEAF)
        held[path] = mask * held[path][0] if path in held else mask
    return variables | {MASKS: unflatten_dict(held)}


def _run(model: nn.Module, variables: PyTree, frame: Observation) -> tuple[Any, dict[Any, Array]]:
    outputs, collections = model.apply(variables, frame, mutable="intermediates")
    sown = flatten_dict(collections.get("intermediates", {}))
    return outputs, {path[:-1]: it[0] for path, it in sown.items() if path[-1] == _LEAF}


def _name_of(path: tuple[str, ...]) -> str:
    return "/".join(path).removeprefix("network/")
