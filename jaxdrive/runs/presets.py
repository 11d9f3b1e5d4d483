"""The named recipes. docs/models.md and docs/multitask.md say where each value comes from."""

import dataclasses

from jaxdrive.core.errors import require
from jaxdrive.core.images import Crop
from jaxdrive.data.augmentation import Augmentation
from jaxdrive.models import pilotnet
from jaxdrive.models.multitask import Network
from jaxdrive.runs.recipe import Recipe
from jaxdrive.training.optimiser import Optimiser

_OPTIMISER = Optimiser(schedule="cosine", weight_decay=0.05, max_gradient_norm=1.0)
_MOVES_THAT_SUIT_THE_SOURCE = Augmentation(
    flip=None, side_cameras=None, shift=None, shift_steer=5.0, vertical_shift=None
)

_PILOTNET = Recipe(
    name="pilotnet",
    layers=pilotnet.STANDARDISED,
    height=pilotnet.HEIGHT,
    width=pilotnet.WIDTH,
    optimiser=_OPTIMISER,
    augmentation=dataclasses.replace(
        _MOVES_THAT_SUIT_THE_SOURCE, brightness=0.4, colour_cast=0.2, shadow=0.7
    ),
)
_NVIDIA = _PILOTNET.replace(name="pilotnet-nvidia", layers=pilotnet.NVIDIA)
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

_MTA = Recipe(
    name="mta",
    network=Network(),
    height=160,
    width=384,
    optimiser=dataclasses.replace(_OPTIMISER, learning_rate=5e-4),
    augmentation=dataclasses.replace(
        _MOVES_THAT_SUIT_THE_SOURCE,
        contrast=0.4,
        pca_colour=0.15,
        blur=1.0,
        noise=0.03,
        pixel_dropout=0.02,
    ),
    balance=4.0,
    batch_size=16,
)
_PLAIN = _MTA.replace(attention="none")
_PAPERS = (
    _MTA,
    _PLAIN.replace(name="cilrs", tasks=("control", "speed"), speed_from="control"),
    _PLAIN.replace(name="mt", two_stages=True),
    _PLAIN.replace(name="no-attention", tasks=(*Network().tasks, "speed")),
)


def _small(recipe: Recipe) -> Recipe:
    return recipe.replace(
        name=f"{recipe.name}-small",
        height=64,
        width=160,
        base_width=16,
        blocks=(2, 2, 2, 2),
        blur=0.6,
        learning_rate=1e-2,
        batch_size=32,
    )


# The demo's: it must compile and learn to drive within two minutes on a laptop.
_TINY = _small(_MTA).replace(
    name="mta-tiny",
    tasks=("control", "light"),
    blocks=(1, 1, 1, 1),
    height=32,
    width=96,
    augmentation=Augmentation(),
    learning_rate=5e-3,
    epochs=6,
)

_ALL = (_PILOTNET, _NVIDIA, _ARTICLE, *_PAPERS, *map(_small, _PAPERS), _TINY)
PRESETS = {it.name: it for it in _ALL}


def preset_named(name: str) -> Recipe:
    require(name in PRESETS, f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name]
