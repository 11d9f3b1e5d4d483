"""What a map explains: one number from a model's outputs, by name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, PyTree

from jaxdrive.core.batch import AnyArray, Observation
from jaxdrive.core.conventions import CLASSES, TASKS
from jaxdrive.core.errors import require

Outputs = Mapping[str, Array]


class Subject(NamedTuple):
    """A model, and which of its outputs is in question."""

    apply: Callable[[PyTree, Observation], Any]  # It gives outputs by task name.
    target: str
    layers: Mapping[str, str] = {}  # by method, the named layer that it is to start from

    def forward(self, variables: PyTree, observation: Observation) -> Callable[[AnyArray], Array]:
        """The target as a function of the image alone."""
        needs_seen = self.target == "label" or task_of(self.target) == "segmentation"
        seen = self.apply(variables, observation) if needs_seen else {}
        return lambda image: read(
            self.target, self.apply(variables, observation._replace(image=image)), seen
        )


def targets_of(tasks: Collection[str], classes: Sequence[str] = ()) -> list[str]:
    """Such as `steer`, `light:red` and `segmentation:road-line`. `classes` are a classifier's."""
    names = []
    for task in (it for it in TASKS if it in tasks):
        names += [f"{task}:{it.replace(' ', '-')}" for it in CLASSES.get(task, ())] or [task]
    return names + [f"label:{it}" for it in classes]


def task_of(target: str) -> str:
    return target.partition(":")[0]


def target_named(name: str | None, targets: Sequence[str]) -> str:
    """A class needs no prefix. None is the first target, which is `steer` if the model steers."""

    def loosely(text: str) -> str:
        return text.lower().replace(" ", "-").replace("_", "-")

    found = [
        it
        for spell in (str, loosely)
        for it in targets
        if spell(name or targets[0]) in (spell(it), spell(it.partition(":")[2]))
    ]
    require(found, f"This model has no target {name!r}. Choose from {', '.join(targets)}.")
    return found[0]


def evidence_for(place: int | Int[Array, ""], logits: Float[Array, "classes"]) -> Float[Array, ""]:
    return jnp.sum(logits * (jax.nn.one_hot(place, len(logits)) - 1 / len(logits)))


def read(target: str, outputs: Outputs, seen: Outputs) -> Float[Array, ""]:
    """A class's value is its logit less the mean logit, which is all that softmax depends on.

    In a segmentation that is averaged over where the class was `seen` in the unchanged frame.
    `label` is the class that was given to that frame.
    """
    task, _, name = target.partition(":")
    if target == "label":
        return evidence_for(seen[task].argmax(), outputs[task])
    if target in outputs:
        return outputs[target].mean()
    place = CLASSES[task].index(name.replace("-", " "))
    evidence = outputs[task][..., place] - outputs[task].mean(-1)
    if not evidence.ndim:
        return evidence
    weights = jax.nn.softmax(jax.nn.log_softmax(seen[task])[..., place], axis=(0, 1))
    return jnp.sum(weights * evidence)
