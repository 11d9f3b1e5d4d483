import jax
import numpy as np
import pytest

from jaxdrive import InputError
from jaxdrive.core.batch import Observation
from jaxdrive.models import pilotnet
from jaxdrive.models.layers import BatchNorm, Conv, Dense, Dropout, Flatten, LayerList
from jaxdrive.models.steering import SteeringModel
from jaxdrive.runs.recipe import Recipe
from tests import oracle
from tests.networks import random_image, random_network, random_variables


@pytest.mark.parametrize(
    ("layers", "count"),
    [(pilotnet.NVIDIA, 252_219), (pilotnet.STANDARDISED, 252_219), (pilotnet.ARTICLE, 252_225)],
)
def test_pilotnet_has_the_published_size_and_computes_what_numpy_does(layers, count):
    assert Recipe(name="it", layers=layers, height=66, width=200).count_parameters() == count
    images = random_image((2, 66, 200, 3))
    variables = random_variables(LayerList(layers), images)
    expected = [oracle.forward(layers, variables, image)[0] for image in images]
    np.testing.assert_allclose(jax.jit(LayerList(layers).apply)(variables, images), expected, 1e-4)


@pytest.mark.parametrize("seed", range(7))
def test_random_layer_lists_compute_what_numpy_does(seed):
    layers, image = random_network(seed)
    variables = random_variables(LayerList(layers), image)
    expected, _ = oracle.forward(layers, variables, image)
    np.testing.assert_allclose(jax.jit(LayerList(layers).apply)(variables, image), expected, 1e-4)


def test_dropout_and_batch_statistics_act_only_in_training():
    model, images = LayerList((BatchNorm(), Dropout(0.25))), random_image((4, 20, 20, 3))
    variables = model.init(jax.random.key(0), images)
    np.testing.assert_allclose(model.apply(variables, images), images, 1e-4)

    keys = {"dropout": jax.random.key(1)}
    output, new = model.apply(variables, images, train=True, rngs=keys, mutable="batch_stats")
    assert np.mean(output == 0) == pytest.approx(0.25, abs=0.03)
    mean = new["batch_stats"]["BatchNorm_0"]["mean"]
    np.testing.assert_allclose(mean, 0.1 * images.mean((0, 1, 2)), 1e-4)


def test_bfloat16_keeps_float32_weights_and_outputs():
    observation = Observation.blank(66, 200)._replace(image=random_image((66, 200, 3)))
    exact, rough = (SteeringModel(pilotnet.NVIDIA, dtype=it) for it in ("float32", "bfloat16"))
    shapes = jax.eval_shape(rough.init, jax.random.key(0), observation)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(shapes)} == {"float32"}
    variables = random_variables(exact, observation)
    expected, actual = (jax.jit(it.apply)(variables, observation)["steer"] for it in (exact, rough))
    assert actual.dtype == np.float32
    assert 0 < abs(actual - expected) < 0.05


@pytest.mark.parametrize(
    ("layers", "cause"),
    [((Conv(2, 5, 4), Conv(2, 5)), "Layer 2"), ((Flatten(), Dense(2)), "one number")],
)
def test_a_list_that_does_not_fit_says_where(layers, cause):
    with pytest.raises(InputError, match=cause):
        Recipe(name="it", layers=layers, height=10, width=10).count_parameters()
