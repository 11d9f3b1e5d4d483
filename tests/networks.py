"""Weights and layer lists to test with."""

import jax
import numpy as np
import safetensors.numpy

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


def timm_weights(folder, width=4, blocks=(1, 2, 1, 1)):
    """Saves a random ResNet as timm would, and returns it."""
    random, weights = np.random.default_rng(0), {"fc.weight": np.zeros((3, 8 * width))}

    def add(conv, norm, inputs, outputs, size):
        shape = outputs, inputs, size, size
        weights[f"{conv}.weight"] = random.normal(0, (inputs * size**2) ** -0.5, shape)
        for name, low in [
            ("weight", 0.5),
            ("bias", -0.5),
            ("running_mean", -0.5),
            ("running_var", 0.5),
        ]:
            weights[f"{norm}.{name}"] = low + random.random(outputs)
        weights[f"{norm}.num_batches_tracked"] = np.zeros(())

    add("conv1", "bn1", 3, width, 7)
    for stage, count in enumerate(blocks):
        for block in range(count):
            at, outputs = f"layer{stage + 1}.{block}", width << stage
            inputs = outputs // 2 if stage and not block else outputs
            add(f"{at}.conv1", f"{at}.bn1", inputs, outputs, 3)
            add(f"{at}.conv2", f"{at}.bn2", outputs, outputs, 3)
            if inputs != outputs:
                add(f"{at}.downsample.0", f"{at}.downsample.1", inputs, outputs, 1)
    weights = {name: it.astype(np.float32) for name, it in weights.items()}
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return weights
