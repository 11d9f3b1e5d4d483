"""Re-running a traced function one equation at a time, under a rule of one's own.

This is how jaxdrive works on any model without its help: VisualBackProp follows feature maps
through the trace, and the CPU path swaps convolutions in it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import JaxprEqn, Literal

Rule = Callable[[JaxprEqn, list[Any]], Sequence[Any]]


def interpret(jaxpr: Any, arguments: Sequence[Any], rule: Rule) -> list[Any]:
    """Evaluates a jaxpr, open or closed, taking each needed equation's outputs from `rule`."""
    body = getattr(jaxpr, "jaxpr", jaxpr)
    values = dict(zip(body.constvars, getattr(jaxpr, "consts", ()), strict=True))
    values.update(zip(body.invars, arguments, strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in _needed_equations(body):
        values.update(zip(equation.outvars, rule(equation, read(equation.invars)), strict=True))
    return read(body.outvars)


def as_written(equation: JaxprEqn, inputs: list[Any]) -> Sequence[Any]:
    """The rule that changes nothing."""
    primitive = equation.primitive
    with equation.ctx.manager:
        outputs = primitive.bind(*inputs, **primitive.get_bind_params(equation.params))
    return outputs if primitive.multiple_results else [outputs]


def _needed_equations(jaxpr: Any) -> list[JaxprEqn]:
    """Those that an output depends on, or that have an effect."""
    needed, kept = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not needed.isdisjoint(map(id, equation.outvars)):
            kept.append(equation)
            needed.update(map(id, equation.invars))
    return kept[::-1]
