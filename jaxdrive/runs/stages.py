"""Which tasks train when, and which parts of the model then stay as they are."""

import dataclasses
from collections.abc import Collection

from jaxdrive.models.multitask import HEADS
from jaxdrive.runs.recipe import Recipe

_DRIVING = (*HEADS["control"], *HEADS["speed"])


@dataclasses.dataclass(frozen=True)
class Stage:
    tasks: tuple[str, ...]
    frozen: tuple[str, ...]  # parts of a multi-task network


def stages_of(recipe: Recipe, tasks: Collection[str]) -> list[Stage]:
    """Each takes the recipe's epochs. `tasks` are those that have labels."""
    perception = tuple(task for task in tasks if task not in _DRIVING)
    driving = tuple(task for task in tasks if task in _DRIVING)
    # Without labels for a first stage, a second would freeze an encoder that had learnt nothing.
    if recipe.two_stages and perception and driving:
        return [Stage(perception, recipe.frozen), Stage(driving, (*recipe.frozen, "encoder"))]
    return [Stage(tuple(tasks), recipe.frozen)]
