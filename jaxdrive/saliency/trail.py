"""Following a model's feature maps through its trace, from the image to its output.

The result is a trail: the windows (convolutions, pooling, padding, crops) and the activations
that lie between the two. Where branches merge, as in a residual sum, the deeper one is followed.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax import Array
from jax.extend.core import JaxprEqn, jaxprs_in_params
from jaxtyping import Float

from jaxdrive.core.errors import InputError
from jaxdrive.core.tracing import as_written, interpret
from jaxdrive.saliency.geometry import REDUCTIONS, Axes, Window, convolution_window, move


class Activation(NamedTuple):
    features: Array
    axes: Axes


Trail = tuple[Window | Activation, ...]


@dataclasses.dataclass(frozen=True)
class _Followed:
    """A value that depends on the image."""

    value: Array
    axes: Axes | None  # None once its positions are no longer the image's
    trail: Trail = ()
    lost_at: str = ""  # the operation that took its axes
    is_statistic: bool = False  # such as a normalisation's mean or variance

    @property
    def depth(self) -> int:
        return sum(isinstance(step, Window) and step.is_convolution for step in self.trail)


_CALLS = {"jit", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2", "closed_call"}
_NONLINEAR = {"max", "min", "clamp", "select_n", "abs", "tanh", "logistic", "erf", "erfc"} | {
    *("exp", "expm1", "log", "log1p", "pow", "sqrt", "sin", "cos", "atan")
}
_POINTWISE = _NONLINEAR | {
    *("add", "add_any", "sub", "mul", "div", "neg", "square", "integer_pow", "rsqrt", "sign"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "is_finite"),
    *("convert_element_type", "copy", "name", "stop_gradient", "reduce_precision"),
}


def follow(forward: Callable[[Array], Any], image: Float[Array, "height width channels"]) -> Trail:
    """Runs `forward(image)`, and returns the deepest trail to any of its outputs."""
    outputs = interpret(jax.make_jaxpr(forward)(image), [_Followed(image, (0, 1))], _step)
    followed = [output for output in outputs if isinstance(output, _Followed)]
    return _deepest(followed).trail if followed else ()


def _step(equation: JaxprEqn, inputs: list[Any]) -> Sequence[Any]:
    followed = [x for x in inputs if isinstance(x, _Followed)]
    if not followed:
        return as_written(equation, inputs)
    name = equation.primitive.name
    bodies = list(jaxprs_in_params(equation.params))
    if name in _CALLS:
        return interpret(
            equation.params.get("jaxpr") or equation.params["call_jaxpr"], inputs, _step
        )
    if any(map(_has_convolution, bodies)):
        raise _cannot_follow(f"a convolution inside `{name}`")

    outputs = as_written(equation, [x.value if isinstance(x, _Followed) else x for x in inputs])
    if name == "conv_general_dilated":
        return [_convolution(equation.params, inputs, outputs[0])]
    stacks_channels = name == "stack" and equation.params["axis"] == outputs[0].ndim - 1
    if name in _POINTWISE or name == "concatenate" or stacks_channels:
        return [_merge(equation, followed, outputs[0])]
    source = _deepest(followed)
    if source is inputs[0] and source.axes:
        shapes = source.value.shape, outputs[0].shape
        if moved := move(equation, source.axes, *shapes):
            axes, windows = moved
            if name == "dot_general" and not source.depth:  # a change of colour space
                windows = ()
            is_statistic = source.is_statistic or name in REDUCTIONS
            trail = source.trail + windows
            return [_Followed(output, axes, trail, is_statistic=is_statistic) for output in outputs]
    return [_lost(source, output, name) for output in outputs]


def _convolution(params: dict[str, Any], inputs: list[Any], output: Array) -> _Followed:
    source, kernel = inputs
    if isinstance(kernel, _Followed):
        raise _cannot_follow("a convolution whose kernel depends on the image")
    input_axes = params["dimension_numbers"].lhs_spec[2:]
    if source.axes is None:
        if all(source.value.shape[axis] == 1 for axis in input_axes):  # a dense layer in disguise
            return dataclasses.replace(source, value=output)
        raise _cannot_follow(f"a convolution after `{source.lost_at}`")
    if sorted(input_axes) != sorted(source.axes):
        raise _cannot_follow("a convolution that is not over rows and columns")
    if set(params["lhs_dilation"]) != {1}:
        raise _cannot_follow("a transposed convolution")
    axes, window = convolution_window(params, source.axes, source.value.shape, kernel.shape)
    return _Followed(output, axes, (*source.trail, window))


def _merge(equation: JaxprEqn, operands: list[_Followed], output: Array) -> _Followed:
    """An operation that combines values position by position."""
    name = equation.primitive.name
    placed = [x for x in operands if x.axes and _extent(x.value, x.axes) == _extent(output, x.axes)]
    if not placed:
        return _lost(_deepest(operands), output, name)
    # A gate or a statistic is broadcast over the map that it scales, and is not the main branch.
    placed = [x for x in placed if not x.is_statistic] or placed
    size = max(x.value.size for x in placed)
    maps = [x for x in placed if x.value.size == size or name == "concatenate"]
    source = _deepest(maps)
    assert source.axes
    for other in operands:
        is_global = not other.value.ndim or _extent(other.value, source.axes) == (1, 1)
        if other.axes != source.axes and not is_global:
            return _lost(_deepest(operands), output, other.lost_at or name)

    # In an activation of several operations, such as `x * sigmoid(x)`, the last one counts.
    trail = source.trail
    is_nonlinear = name in _NONLINEAR or (name == "mul" and len(maps) > 1)
    if is_nonlinear and not source.is_statistic:
        if trail and isinstance(trail[-1], Activation):
            trail = trail[:-1]
        if _awaits_activation(trail):
            trail = (*trail, Activation(output, source.axes))
    return _Followed(output, source.axes, trail, is_statistic=source.is_statistic)


def _awaits_activation(trail: Trail) -> bool:
    """Whether the last convolution has had no activation yet."""
    for step in reversed(trail):
        if isinstance(step, Activation):
            return False
        if step.is_convolution:
            return True
    return False


def _extent(value: Array, axes: Axes) -> tuple[int, ...]:
    return tuple(value.shape[axis] for axis in axes) if value.ndim else ()


def _deepest(values: Sequence[_Followed]) -> _Followed:
    return max(values, key=lambda value: (value.depth, len(value.trail)))


def _lost(source: _Followed, output: Array, name: str) -> _Followed:
    return _Followed(output, None, source.trail, source.lost_at or name)


def _has_convolution(jaxpr: Any) -> bool:
    return any(
        equation.primitive.name == "conv_general_dilated"
        or any(map(_has_convolution, jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )


def _cannot_follow(what: str) -> InputError:
    return InputError(
        f"VisualBackProp cannot follow {what}, so it has no map for this model. Pass a function "
        "that stops before that point, or starts after it."
    )
