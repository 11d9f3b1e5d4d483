"""The named recipes. docs/models.md says where each value comes from."""

import dataclasses

from jaxdrive.core.errors import require
from jaxdrive.core.images import Crop
from jaxdrive.data.augmentation import Augmentation
from jaxdrive.models import pilotnet
from jaxdrive.runs.recipe import Recipe
from jaxdrive.training.optimiser import Optimiser

_PILOTNET = Recipe(
    name="pilotnet",
    layers=pilotnet.STANDARDISED,
    height=pilotnet.HEIGHT,
    width=pilotnet.WIDTH,
    optimiser=Optimiser(schedule="cosine", weight_decay=0.05, max_gradient_norm=1.0),
    augmentation=Augmentation(
        flip=0.5,
        side_cameras=0.5,
        shift=0.08,
        shift_steer=5.0,
        vertical_shift=0.2,
        brightness=0.4,
        colour_cast=0.2,
        shadow=0.7,
    ),
)
_NVIDIA = dataclasses.replace(_PILOTNET, name="pilotnet-nvidia", layers=pilotnet.NVIDIA)
_ARTICLE = Recipe(
    name="pilotnet-article",
    layers=pilotnet.ARTICLE,
    height=pilotnet.HEIGHT,
    width=pilotnet.WIDTH,
    crop=Crop(top=5 / 8, left=1 / 8, right=7 / 8),
    optimiser=Optimiser(learning_rate=1e-4),
    batch_size=1000,
    epochs=100,
)

PRESETS = {recipe.name: recipe for recipe in (_PILOTNET, _NVIDIA, _ARTICLE)}


def preset_named(name: str) -> Recipe:
    require(name in PRESETS, f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
