"""Turns a method for one frame into a compiled pass over batches and devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Float16

from jaxdrive.core.batch import AnyArray, Batch, Observation
from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.saliency.vbp import visual_backprop

# (the function to explain, one image) -> a raw map
Method = Callable[[Callable[[Array], Array], Array], Float[Array, "height width"]]
# (variables, observation) -> outputs by task
Apply = Callable[[Any, Observation], Any]

METHODS: dict[str, Method] = {
    "vbp": visual_backprop,
    "vbp-transposed": functools.partial(visual_backprop, upsampling="transposed"),
}


class ScaledMap(NamedTuple):
    """The raw map is `values * scale`. At half precision it costs half the transfer and disk."""

    values: Float16[AnyArray, "*batch height width"]  # from -1 to 1
    scale: Float[AnyArray, "*batch"]


def method_named(name: str) -> Method:
    require(name in METHODS, f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def compile_explainer(method: Method, apply: Apply, target: str, hardware: Hardware) -> Any:
    """A jitted function from `(variables, batch)` to the batch's `ScaledMap`."""

    def explain_frame(variables: Any, frame: Batch) -> ScaledMap:
        observation = frame.observe()

        def forward(image: Array) -> Array:
            return apply(variables, observation._replace(image=image))[target]

        raw = method(forward, jnp.asarray(observation.image))
        scale = jnp.abs(raw).max()
        return ScaledMap((raw / jnp.where(scale > 0, scale, 1)).astype(jnp.float16), scale)

    return hardware.compile_map(explain_frame)
