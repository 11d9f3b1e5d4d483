"""Weights and layer lists to test with."""

import jax
import numpy as np

from jaxdrive.models.layers import Activation, BatchNorm, Conv, Dense, Flatten, Pool
from tests.oracle import Windows

FUNCTIONS = ["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"]


def random_variables(model, example, seed=0):
    """Unlike initial weights, these have biases and batch statistics that matter."""
    random = np.random.default_rng(seed)

    def draw(path, like):
        if path[-1].key == "kernel":
            return random.normal(0, (2 / np.prod(like.shape[:-1])) ** 0.5, like.shape)
        return random.uniform(
            *(0.5, 1.5) if path[-1].key in ("var", "scale") else (0, 0.2), like.shape
        )

    shapes = jax.eval_shape(model.init, jax.random.key(0), example)
    return jax.tree.map(np.float32, jax.tree.map_with_path(draw, shapes))


def random_image(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def random_network(seed):
    """A layer list, and an image of odd or even size that it fits."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def pair(most):
        return tuple(random.integers(1, most + 1, 2).tolist())

    image = random_image((*random.integers(17, 40, 2), pick(1, 3, 5)), seed)
    layers, shape = [], image.shape
    for _ in range(random.integers(2, 5)):
        kernel = pair(5)
        conv = Conv(pick(3, 4, 7), kernel, pair(3), pick("VALID", "SAME", min(kernel) - 1))
        pool = Pool(pick("max", "mean"), pair(3), pair(2), pick("VALID", "SAME"))
        middle = Windows(shape, conv.kernel, conv.stride, conv.padding).outputs
        if not middle.all():
            continue
        block, shape = [conv, *pick([], [BatchNorm()]), Activation(FUNCTIONS[seed % 7])], middle
        pooled = Windows(shape, pool.window, pool.stride, pool.padding).outputs
        if pooled.all() and pick(True, False):
            block.insert(pick(1, len(block)), pool)
            shape = pooled
        layers += block
    return (*layers, Flatten(), Dense(3), Activation(), Dense(1)), image
