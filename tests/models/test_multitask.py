import functools

import jax
import numpy as np
import pytest

from jaxdrive import InputError
from jaxdrive.core.batch import Observation
from jaxdrive.core.devices import Hardware
from jaxdrive.models.activations import with_activations
from jaxdrive.models.attention import Attention
from jaxdrive.models.multitask import MultiTaskModel, Network
from jaxdrive.models.parts import Parts
from jaxdrive.runs.presets import PRESETS
from tests import multitask_oracle as oracle
from tests.networks import random_image, random_variables
from tests.oracle import relative_error

NETWORK = Network(base_width=8, blocks=(1, 2, 1, 1))


def size(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def test_the_papers_network_has_the_counts_and_shapes_of_its_layer_list():
    model, example = MultiTaskModel(PRESETS["mta"].network), Observation.blank(160, 384)
    variables = jax.eval_shape(lambda: model.init(jax.random.key(0), example))
    assert (size(variables["params"]), size(variables["batch_stats"])) == (32_061_497, 38_264)
    assert size(variables["params"]["encoder"]) == 21_287_107
    outputs, named = jax.eval_shape(lambda it: with_activations(model, it, example), variables)
    stages = [named[f"encoder/stage{number}"].shape for number in (1, 2, 3, 4)]
    assert stages == [(40, 96, 64), (20, 48, 128), (10, 24, 256), (5, 12, 512)]
    assert (outputs["segmentation"].shape, outputs["depth"].shape) == ((160, 384, 13), (160, 384))
    assert named["depth_attention/stage2/spatial_mask"].shape == (20, 48)
    assert named["control_attention/stage4/channel_mask"].shape == (512,)


@pytest.mark.parametrize(
    ("name", "count"), [("cilrs", 25_086_832), ("mt", 28_799_235), ("no-attention", 28_882_052)]
)
def test_the_baselines_have_the_counts_of_their_layer_lists(name, count):
    assert PRESETS[name].count_parameters() == count
    assert PRESETS[f"{name}-small"].outputs == PRESETS[name].outputs


def test_every_output_agrees_with_numpy_for_each_command():
    model, images = MultiTaskModel(NETWORK), random_image((4, 32, 64, 3))
    observations = Observation(images, np.float32([0, 3, 7, 14]), np.arange(4))
    variables = random_variables(model, observations)
    tuned = Hardware(tuple(jax.devices()), cpu_tuned=True)
    as_batch = jax.jit(model.apply)(variables, observations)
    by_frame = jax.jit(tuned.vmap(functools.partial(model.apply, variables)))(observations)
    each = [
        oracle.forward(variables, NETWORK.blocks, *it) for it in zip(*observations, strict=True)
    ]
    for task in NETWORK.outputs:
        expected = np.array([it[task] for it in each])
        assert np.ptp(expected, 0).max() > 0.01 * np.abs(expected).max(), "It must not saturate."
        assert relative_error(as_batch[task], expected) < 1e-4
        assert relative_error(by_frame[task], expected) < 1e-4


@pytest.mark.parametrize("kind", ["cbam", "cbam-logits", "channel", "spatial"])
def test_each_kind_of_attention_agrees_with_numpy(kind):
    module, x = Attention(kind, 7, Parts()), random_image((9, 10, 32)) - 0.3
    variables = random_variables(module, jax.numpy.asarray(x))
    expected = oracle.attention(x, oracle.merged(variables), kind)
    assert relative_error(jax.jit(module.apply)(variables, x), expected) < 1e-5


def test_inputs_that_never_varied_in_training_are_ignored():
    network = Network(tasks=("control",), attention="none", base_width=4, blocks=(1, 1, 1, 1))
    model = MultiTaskModel(network, reads_speed=False, commands=("follow", "left"))
    observations = Observation(
        np.ones((4, 8, 8, 3), np.float32), np.float32(range(4)), np.arange(4)
    )
    steer = jax.jit(model.apply)(random_variables(model, observations), observations)["steer"]
    assert np.isclose(steer, steer[0], atol=1e-6).tolist() == [True, False, True, True]


def test_an_ablation_is_one_replace():
    recipe = PRESETS["mta"].replace(attention="spatial", height=96, learning_rate=0.5)
    assert (recipe.network.attention, recipe.height) == ("spatial", 96)
    assert recipe.optimiser.learning_rate == 0.5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"height": 88}, "multiples of 32"),
        ({"blocks": (2, 2)}, "each of 4 stages"),
        ({"tasks": ()}, "no task"),
        ({"atention": "none"}, "no setting atention"),
        ({"depth": 18}, "no setting depth"),
        ({"batch_size": 1}, "2 or more"),
    ],
)
def test_a_network_that_cannot_be_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        PRESETS["mta-small"].replace(**change).count_parameters()
