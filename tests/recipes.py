"""Recipes that compile and learn in seconds."""

from jaxdrive.data.augmentation import Augmentation
from jaxdrive.models.layers import Activation, Conv, Dense, Flatten, Standardise
from jaxdrive.runs.presets import PRESETS
from jaxdrive.runs.recipe import Recipe
from jaxdrive.training.optimiser import Optimiser

SMALL = Recipe(
    name="small",
    layers=(
        *(Standardise(), Conv(6, 5, 2), Activation(), Conv(8, 3, 2), Activation()),
        *(Flatten(), Dense(1, gain=0.1)),
    ),
    height=16,
    width=40,
    optimiser=Optimiser(learning_rate=5e-3, schedule="cosine"),
    augmentation=Augmentation(flip=0.5),
    batch_size=16,
    epochs=8,
)

TINY = {"base_width": 8, "blocks": (1, 1, 1, 1), "height": 32, "width": 64, "batch_size": 16}
MULTITASK = PRESETS["mta-small"].replace(**TINY | {"base_width": 16}, learning_rate=3e-3, epochs=20)
