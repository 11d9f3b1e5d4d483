"""Turns a method into a function of one frame, which `Hardware.compile_map` can take."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Float16, Int

from jaxdrive.core.batch import AnyArray, Batch, Observation
from jaxdrive.core.errors import require
from jaxdrive.saliency.vbp import RawMap, raw_visual_backprop

# (the function to explain, one image) -> a raw map
Method = Callable[[Callable[[Array], Array], Array], RawMap]
# (variables, observation) -> outputs and activations by name
Apply = Callable[[Any, Observation], Any]

METHODS: dict[str, Method] = {
    "vbp": raw_visual_backprop,
    "vbp-transposed": functools.partial(raw_visual_backprop, upsampling="transposed"),
}


class ScaledMap(NamedTuple):
    """`values * scale * 2 ** exponent`. At half precision it costs half the transfer and disk."""

    values: Float16[AnyArray, "*batch height width"]  # from -1 to 1
    scale: Float[AnyArray, "*batch"]
    exponent: Int[AnyArray, "*batch"]


def method_named(name: str) -> Method:
    require(name in METHODS, f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def frame_explainer(method: Method, apply: Apply, target: str) -> Callable[[Any, Batch], ScaledMap]:
    explain = observation_explainer(method, apply, target)
    return lambda variables, frame: explain(variables, frame.observe())


def observation_explainer(
    method: Method, apply: Apply, target: str
) -> Callable[[Any, Observation], ScaledMap]:
    def explain(variables: Any, observation: Observation) -> ScaledMap:
        def forward(image: Array) -> Array:
            return apply(variables, observation._replace(image=image))[target]

        raw, exponent = method(forward, jnp.asarray(observation.image))
        scale = jnp.abs(raw).max()
        return ScaledMap(
            (raw / jnp.where(scale > 0, scale, 1)).astype(jnp.float16), scale, exponent
        )

    return explain
