import functools
import inspect

import jax
import numpy as np
import pytest

from jaxdrive import InputError
from jaxdrive.core.devices import Hardware
from jaxdrive.models import pilotnet
from jaxdrive.models.layers import Activation, Conv, Dense, Flatten, LayerList
from jaxdrive.saliency import visual_backprop
from tests import oracle
from tests.networks import random_image, random_network, random_variables


def explainer(layers, variables, **options):
    forward = functools.partial(LayerList(layers).apply, variables)
    return functools.partial(visual_backprop, forward, **options)


@pytest.mark.parametrize("upsampling", ["auto", "transposed", "banded"])
@pytest.mark.parametrize("name", ["NVIDIA", "STANDARDISED", "ARTICLE"])
def test_pilotnet_agrees_with_a_numpy_loop(name, upsampling):
    layers, image = getattr(pilotnet, name), random_image((66, 200, 3))
    variables = random_variables(LayerList(layers), image)
    actual = jax.jit(explainer(layers, variables, upsampling=upsampling))(image)
    assert oracle.relative_error(actual, oracle.visual_backprop(layers, variables, image)) < 1e-5
    assert not actual[-5:].any(), "The last convolution sees neither these rows"
    assert not actual[:, -3:].any(), "nor these columns."


@pytest.mark.parametrize("seed", range(28))
def test_random_layer_lists_agree_with_a_numpy_loop(seed):
    layers, image = random_network(seed)
    drawn = (random_variables(LayerList(layers), image, attempt) for attempt in range(10))
    variables = next(it for it in drawn if oracle.visual_backprop(layers, it, image).any())
    expected = oracle.visual_backprop(layers, variables, image)
    for upsampling, cpu_tuned in [("transposed", False), ("banded", True)]:
        hardware = Hardware(tuple(jax.devices()), cpu_tuned)
        batched = hardware.vmap(explainer(layers, variables, upsampling=upsampling))
        _, actual = jax.jit(batched)(np.stack([1 - image, image]))
        assert oracle.relative_error(actual, expected) < 1e-5


def test_accelerators_get_a_transposed_convolution_for_each_layer():
    image = random_image((66, 200, 3))
    variables = random_variables(LayerList(pilotnet.NVIDIA), image)
    traced = jax.jit(explainer(pilotnet.NVIDIA, variables)).trace(image)
    counts = [
        traced.lower(lowering_platforms=(it,)).as_text().count("stablehlo.convolution")
        for it in ("cpu", "cuda", "tpu")
    ]
    assert counts == [5, 10, 10]


def test_a_dead_network_gives_zeros():
    image = random_image((66, 200, 3))
    variables = jax.tree.map(np.zeros_like, random_variables(LayerList(pilotnet.NVIDIA), image))
    np.testing.assert_array_equal(jax.jit(explainer(pilotnet.NVIDIA, variables))(image), 0)


def test_it_can_be_differentiated():
    layers, image = (Conv(3, 3), Activation("sigmoid")), random_image((7, 9, 3))
    variables = random_variables(LayerList(layers), image)
    gradient = jax.jit(jax.grad(lambda x: explainer(layers, variables)(x).sum()))(image)
    nudge = 1e-6 * np.ones(image.shape)
    up, down = (oracle.visual_backprop(layers, variables, image + it) for it in (nudge, -nudge))
    assert gradient.sum() == pytest.approx((up - down).sum() / 2e-6, rel=1e-4)


def test_a_network_without_convolutions_is_refused():
    layers, image = (Flatten(), Dense(2), Activation()), random_image((5, 5, 3))
    with pytest.raises(InputError, match="needs a convolution"):
        explainer(layers, random_variables(LayerList(layers), image))(image)


def test_a_batch_is_refused():
    unchecked = inspect.unwrap(visual_backprop)  # as users call it, without the tests' hook
    with pytest.raises(InputError, match="vmap"):
        unchecked(lambda x: x, random_image((2, 5, 5, 3)))
