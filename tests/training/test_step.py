import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.devices import DEVICE_AXIS, Hardware
from jaxdrive.data.augmentation import augment
from jaxdrive.models import pilotnet
from jaxdrive.models.layers import Activation, BatchNorm, Conv, Dense, Dropout, Flatten
from jaxdrive.models.steering import SteeringModel
from jaxdrive.runs.presets import PRESETS
from jaxdrive.training.step import Learner

RATE, STEPS, FRAMES = 0.01, 10, 8
HEAD = Conv(5, 3, 2), Activation("tanh"), Flatten(), Dense(6), Activation("tanh"), Dense(1)
PLAIN = Conv(6, 3), Activation("tanh"), *HEAD
COUPLED = Conv(6, 3), BatchNorm(), Activation("tanh"), *HEAD
AUGMENT = functools.partial(augment, PRESETS["pilotnet"].augmentation, SteerUnit.FULL_LOCK)


def random_batches(size):
    random = np.random.default_rng(0)
    return [
        Batch(
            images=random.integers(256, size=(FRAMES, 3, *size, 3), dtype=np.uint8),
            has_camera=np.ones((FRAMES, 3), bool),
            speed=np.zeros(FRAMES, np.float32),
            command=np.zeros(FRAMES, np.int32),
            labels={"steer": random.normal(0, 0.5, FRAMES).astype(np.float32)},
            # Uneven over the devices, so that a mean of their means would be wrong.
            has_label={"steer": np.arange(FRAMES) >= step % 4},
            frame=np.arange(FRAMES, dtype=np.int32),
            is_real=np.ones(FRAMES, bool),
        )
        for step in range(STEPS)
    ]


def start(layers, batches, *, devices, cpu_tuned=True, augment=AUGMENT):
    hardware = Hardware(tuple(jax.devices("cpu")[:devices]), cpu_tuned)
    learner = Learner(SteeringModel(layers), optax.sgd(RATE), augment, hardware)
    state = jax.jit(learner.init)(jax.random.key(0), batches[0].observe(), {"steer": 1.0})
    return learner, jax.device_get(state)


def sharded(learner, state, batches):
    step = learner.hardware.data_parallel(learner.step, per_frame_results=False)
    state = learner.hardware.replicate(state)
    for batch in batches:
        state, tallies = step(state, batch)
    return jax.device_get((state.variables, tallies["steer"]))


def pmapped(learner, state, batches):
    step = jax.pmap(learner.step, DEVICE_AXIS, devices=learner.hardware.devices)
    state = jax.tree.map(lambda x: np.stack([x, x]), state)
    for batch in batches:
        state, tallies = step(state, jax.tree.map(lambda x: x.reshape(2, -1, *x.shape[1:]), batch))
    return jax.tree.map(lambda x: np.asarray(x)[1], (state.variables, tallies["steer"]))


def textbook(model, variables, batches):
    """Gradient descent on whole batches, with no device, mapping or tuned convolution."""

    @jax.jit
    @functools.partial(jax.grad, has_aux=True)
    def gradient_of(params, variables, batch):
        outputs, statistics = model.apply(
            variables | {"params": params}, batch.observe(), train=True, mutable="batch_stats"
        )
        errors, known = (outputs["steer"] - batch.labels["steer"]) ** 2, batch.has_label["steer"]
        return jnp.mean(errors, where=known), (statistics, (errors.sum(where=known), known.sum()))

    for batch in batches:
        gradient, (statistics, tally) = gradient_of(variables["params"], variables, batch)
        params = jax.tree.map(lambda p, g: p - RATE * g, variables["params"], gradient)
        variables = {"params": params, **statistics}
    return variables, tally


def assert_close(actual, expected):
    jax.tree.map(
        functools.partial(np.testing.assert_allclose, atol=1e-5, rtol=1e-5), actual, expected
    )


@pytest.mark.parametrize("cpu_tuned", [True, False])
@pytest.mark.parametrize("layers", [PLAIN, COUPLED], ids=["plain", "batch-norm"])
def test_the_step_is_textbook_gradient_descent(layers, cpu_tuned):
    batches = random_batches((9, 12))
    learner, state = start(layers, batches, devices=2, cpu_tuned=cpu_tuned, augment=lambda _, x: x)
    expected = textbook(learner.model, state.variables, batches)
    assert_close(sharded(learner, state, batches), expected)


@pytest.mark.parametrize(
    ("layers", "size"),
    [(pilotnet.STANDARDISED, (66, 200)), ((*COUPLED[:-1], Dropout(0.3), Dense(1)), (9, 12))],
    ids=["pilotnet", "batch-norm-and-dropout"],
)
def test_one_device_two_devices_and_pmap_agree(layers, size):
    batches = random_batches(size)
    one, state = start(layers, batches, devices=1)
    two = Learner(one.model, one.optimiser, one.augment, Hardware(tuple(jax.devices("cpu")), True))
    expected = sharded(one, state, batches)
    moved = optax.tree.sub(expected[0]["params"], state.params)["network"]["Conv_0"]["kernel"]
    assert np.abs(moved).max() > 1e-4, "Training must move the weights by more than the tolerance."
    assert_close(sharded(two, state, batches), expected)
    assert_close(pmapped(two, state, batches), expected)


@pytest.mark.parametrize("cpu_tuned", [True, False], ids=["in turn", "under vmap"])
def test_a_member_of_many_learns_what_it_would_alone(cpu_tuned):
    batches = random_batches((9, 12))
    learner, _ = start((*COUPLED[:-1], Dropout(0.3), Dense(1)), batches, devices=2)
    init = jax.jit(learner.init)
    firsts = [init(jax.random.key(it), batches[0].observe(), {"steer": 1 + it}) for it in range(3)]
    hardware = Hardware(learner.hardware.devices, cpu_tuned)
    step = hardware.compile_members(dataclasses.replace(learner, hardware=hardware).step)
    states = hardware.replicate(firsts)
    for batch in batches:
        states = [state for state, _ in step(states, batch)]
    assert_close(states[1].variables, sharded(learner, firsts[1], batches)[0])
    assert optax.tree.norm(optax.tree.sub(states[1].params, states[2].params)) > 0.1
