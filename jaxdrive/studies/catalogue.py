"""The built-in studies, and the user's own from a file."""

import dataclasses
import functools
import runpy
from pathlib import Path

from jaxdrive.core.errors import blaming, require
from jaxdrive.core.storage import StrPath
from jaxdrive.data.augmentation import Augmentation
from jaxdrive.runs.presets import BASELINES, as_baseline
from jaxdrive.runs.recipe import Recipe
from jaxdrive.studies.measures import ClosedLoop, Offline
from jaxdrive.studies.study import Study, changing


def _without_task(task: str, recipe: Recipe) -> Recipe:
    require(
        recipe.network and task in recipe.network.tasks,
        f"{recipe.name} has no {task} head to remove. Use a preset that has, such as mta-small.",
    )
    assert recipe.network
    return recipe.replace(tasks=tuple(it for it in recipe.network.tasks if it != task))


def _rate_times(factor: float, recipe: Recipe) -> Recipe:
    return recipe.replace(learning_rate=factor * recipe.optimiser.learning_rate)


def _unbalanced(recipe: Recipe) -> Recipe:
    require(recipe.balance, f"{recipe.name} does not balance. Use a preset that does, such as mta.")
    return recipe.replace(balance=None)


# Beside these networks, reading costs nothing, so each seed may as well have its own order.
_IN_TOWN = Study(seeds=3, measures=(Offline(), ClosedLoop("nocrash")), shares_order=False)
_ATTENTION = ("channel", "spatial", "cbam-logits", "none")
_AUXILIARY = ("light", "segmentation", "depth")

STUDIES = {
    "seeds": Study(),
    "learning-rate": Study(
        variants={f"rate x{it}": functools.partial(_rate_times, it) for it in (0.3, 3)}
    ),
    "augmentation": Study(variants={"no augmentation": changing(augmentation=Augmentation())}),
    "balancing": dataclasses.replace(_IN_TOWN, variants={"no balancing": _unbalanced}),
    "attention": dataclasses.replace(
        _IN_TOWN, variants={it: changing(attention=it) for it in _ATTENTION}, base_name="cbam"
    ),
    "tasks": dataclasses.replace(
        _IN_TOWN, variants={f"no {it}": functools.partial(_without_task, it) for it in _AUXILIARY}
    ),
    "paper": dataclasses.replace(
        _IN_TOWN,
        variants={it: functools.partial(as_baseline, it) for it in BASELINES},
        measures=(Offline(), ClosedLoop("corl2017", routes=3), ClosedLoop("nocrash", routes=4)),
        base_name="mta",
    ),
}


def study_named(name: StrPath) -> Study:
    """A built-in one, or the `study` that a Python file defines. That file is run."""
    if str(name) in STUDIES:
        return STUDIES[str(name)]
    path = Path(name).expanduser()
    require(
        path.suffix == ".py" and path.is_file(),
        f"There is no study {name}. Give a .py file, or one of {', '.join(STUDIES)}.",
    )
    with blaming(str(path), "Mend the file."):
        study = runpy.run_path(str(path)).get("study")
    require(isinstance(study, Study), f"{path} must define `study = Study(...)`.")
    assert study
    return study
