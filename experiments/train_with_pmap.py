"""A training loop of one's own: the step that `jaxdrive train` shards, under `jax.pmap`.

python experiments/train_with_pmap.py SOURCE
"""

import argparse
import functools
from pathlib import Path

import jax
import numpy as np

from jaxdrive.core.devices import DEVICE_AXIS, Hardware
from jaxdrive.core.images import View
from jaxdrive.data import batches
from jaxdrive.data.augmentation import augment
from jaxdrive.data.balance import Draw
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import rows_of, split_frames
from jaxdrive.models.steering import SteeringModel
from jaxdrive.runs.presets import preset_named
from jaxdrive.training.step import Learner
from jaxdrive_datasets.preparing import prepare_dataset

FRAMES_PER_DEVICE = 16

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("source", type=Path)
parser.add_argument("--steps", type=int, default=200)
options = parser.parse_args()

hardware, recipe = Hardware.available(), preset_named("pilotnet")
devices = len(hardware.devices)
dataset = prepare_dataset(options.source)
draw = Draw(rows_of(split_frames(dataset.frames["drive"]).train))
learner = Learner(
    SteeringModel(recipe.layers),
    recipe.optimiser.build(options.steps),
    functools.partial(augment, recipe.augmentation, dataset.steer_unit),
    hardware,
)
step = jax.pmap(learner.step, DEVICE_AXIS)

with Pixels(dataset, View(dataset.road, recipe.height, recipe.width)) as pixels:
    example = batches.blank(pixels, 1).observe()
    # The same seed on every device gives each its copy of one state.
    init = jax.pmap(lambda seed: learner.init(jax.random.key(seed), example, {"steer": 1.0}))
    state = init(np.full(devices, recipe.seed))

    size, steps = devices * FRAMES_PER_DEVICE, range(options.steps)
    for number, batch in enumerate(
        batches.for_training(pixels, draw, size, cameras=1, seed=recipe.seed, steps=steps), 1
    ):
        shares = jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), batch)
        state, tallies = step(state, shares)
        if number % 20 == 0 or number == options.steps:
            squared_error, count = jax.device_get(tallies["steer"])
            print(f"step {number}: RMSE {np.sqrt(squared_error[0] / count[0]):.4f}")
