import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from jaxdrive.core.conventions import LIGHTS
from jaxdrive.simulators import car, gauges, signals
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.car import Car, Controls
from jaxdrive.simulators.expert import expert
from jaxdrive.simulators.maps import load_map
from jaxdrive.simulators.simulator import Scenario, Traffic, reset, step
from tests import worlds

STEPS = 900


@jax.jit
def drive(world, state, fixed, follows_expert):
    def tick(state, _):
        controls = Controls(*jnp.where(follows_expert, jnp.array(expert(world, state)), fixed))
        return step(world, state, controls), state._replace(scenario=None)

    return jax.lax.scan(tick, state, length=STEPS)[1]


def by_expert(world, state):
    return jax.device_get(drive(world, state, jnp.zeros(3), True))


def with_controls(world, state, *controls):
    return jax.device_get(drive(world, state, jnp.array(controls), False))


def alone(speed, controls, steps):
    def tick(it, _):
        return car.move(it, Controls(*map(jnp.float32, controls))), it

    return jax.lax.scan(tick, Car(jnp.zeros(2), jnp.float32(0), jnp.float32(speed)), length=steps)[
        1
    ]


@pytest.fixture(scope="module")
def town():
    return load_map("town-b")


@pytest.fixture(scope="module")
def busy(town):
    return by_expert(town, worlds.start(town, 300, traffic=(20, 50)))


def test_steering_right_turns_on_a_bicycles_circle():
    path = alone(4, (0.25, 0.15, 0), 150)
    radius = 2.9 / np.tan(np.radians(0.25 * 70))
    to_centre = np.linalg.norm(path.position - np.array([-1.45, radius]), axis=1)
    np.testing.assert_allclose(to_centre, np.hypot(radius, 1.45), rtol=2e-3)
    np.testing.assert_allclose(path.speed, 4, rtol=1e-5)


def test_a_fast_car_cannot_turn_tightly_and_a_braked_one_does_not_reverse():
    assert alone(20, (1, 0.75, 0), 2).yaw[1] / 0.1 * 20 == pytest.approx(car.GRIP, rel=1e-3)
    stopping = alone(8, (0, 0, 1), 30)
    assert stopping.position[-1, 0] == pytest.approx(8**2 / (2 * car.BRAKES), rel=0.2)
    assert (stopping.speed[-1], np.diff(stopping.position[:, 0]).min()) == (0, 0)


def test_controls_that_are_not_numbers_do_nothing():
    np.testing.assert_array_equal(alone(5, [np.nan] * 3, 9).position, alone(5, [0] * 3, 9).position)


def test_vehicles_keep_their_lanes_and_their_distance_and_obey_lights(town, busy):
    lanes, vehicles = town.lanes, busy.vehicles
    assert np.linalg.norm(vehicles.position - lanes.position[vehicles.point], axis=-1).max() < 1.1
    everyone = np.concatenate([vehicles.position, busy.car.position[:, None]], 1)
    assert min(pdist(it).min() for it in everyone) > 3.5  # Oncoming lanes are 4 m apart.
    assert vehicles.speed.sum(0).min() * 0.1 > 100, "All get somewhere."

    to_line = lanes.to_junction[vehicles.point] - vehicles.past - signals.COUNTING_LINE
    steps, who = np.nonzero((to_line[:-1] > 0) & (to_line[1:] <= 0))
    lights = jax.vmap(functools.partial(signals.light_states, lanes))(jnp.arange(STEPS) * 0.1)
    colours = {LIGHTS[it] for it in lights[steps, lanes.lane[vehicles.point[steps, who]]]}
    assert len(steps) > 30
    assert "red" not in colours


def test_one_arm_of_a_junction_has_the_way_at_a_time(town):
    for time in np.arange(0, 30, 0.5):
        lights = np.asarray(signals.light_states(town.lanes, jnp.float32(time)))
        moving = town.lanes.junction[(lights != signals.RED) & (town.lanes.length > 0)]
        assert len(moving) == len(set(moving))


def test_people_cross_and_the_expert_hits_nobody(busy):
    across = busy.pedestrians.across
    assert ((across.min(0) < -4) & (across.max(0) > 4)).sum() > 15
    assert not busy.impulses.any()
    assert busy.car.speed.sum() * 0.1 > 200


def test_an_episode_follows_from_its_scenario_whatever_the_capacity(town, busy):
    again = Scenario.of(300, traffic=(20, 50))
    roomy = by_expert(town, reset(town, again, Traffic(33, 70)))
    np.testing.assert_allclose(roomy.car.position, busy.car.position, atol=0.05)
    other = by_expert(town, worlds.start(town, 300, seed=1, traffic=(20, 50)))
    assert np.abs(other.vehicles.position - busy.vehicles.position).max() > 50


@pytest.mark.parametrize("kind", ["vehicle", "pedestrian", "other"])
def test_a_collision_stops_the_car_and_counts_under_its_kind(town, kind):
    """The obstacle waits at a light that stays red for 22 s, or is a house beside the road."""
    counts = {"vehicle": (1, 0), "pedestrian": (0, 1), "other": (0, 0)}[kind]
    lane, at = 8, worlds.before_junction(town, 9, lane=8)
    seed = next(
        it
        for it in range(1000)
        if all(
            signals.light_states(town.lanes, jnp.float32(it * 0.03 + t))[lane] == signals.RED
            for t in (0, 5, 10, 15)
        )
    )
    state = worlds.start(town, at - 25, seed=seed, traffic=counts)
    if kind == "vehicle":
        state = state._replace(vehicles=state.vehicles._replace(point=jnp.full(20, at)))
    if kind == "pedestrian":
        standing = {
            "lane": lane,
            "along": float(at - town.lanes.first[lane]),
            "across": 2.0,
            "velocity": 0.0,
        }
        fields = {
            name: jnp.full_like(getattr(state.pedestrians, name), it)
            for name, it in standing.items()
        }
        state = state._replace(pedestrians=state.pedestrians._replace(**fields))
    if kind == "other":
        state = state._replace(car=state.car._replace(yaw=state.car.yaw + 0.5))
    states = with_controls(town, state, 0.0, 0.6, 0.0)
    frame = states.impulses.any(1).argmax()
    assert (states.impulses[frame] > 0).tolist() == [
        it == kind for it in ("vehicle", "pedestrian", "other")
    ]
    assert states.impulses[frame].sum() == pytest.approx(
        car.MASS * states.car.speed[frame - 1], rel=0.1
    )
    assert states.car.speed[frame] == 0
    np.testing.assert_array_equal(states.impulses[frame + 20], states.impulses[frame])


def test_being_run_into_is_a_collision(town):
    """The car stands across the next lane, with only its nose in the other vehicle's way."""
    at = worlds.before_junction(town, 40)
    state = worlds.start(town, at, traffic=(1, 0))
    x, y = state.car.heading
    position = state.car.position - 3 * jnp.array([-y, x])
    state = state._replace(
        car=state.car._replace(position=position, yaw=state.car.yaw + np.pi / 2),
        vehicles=state.vehicles._replace(point=jnp.full(20, at - 15)),
    )
    assert (with_controls(town, state, 0.0, 0.0, 1.0).impulses[60] > 200).tolist() == [1, 0, 0]


def test_the_shares_of_the_car_off_its_lane(town):
    state = worlds.start(town, worlds.before_junction(town, 30))
    x, y = state.car.heading

    def shares(rightwards):
        moved = state.car._replace(position=state.car.position + rightwards * jnp.array([-y, x]))
        return tuple(map(float, gauges.trespass(town, state._replace(car=moved))))

    assert [shares(it) for it in (0, -2, -4, 2, 4)] == [(0, 0), (0.5, 0), (1, 0), (0, 0.5), (0, 1)]


def test_from_a_side_cameras_pose_the_expert_steers_as_augmentation_assumes(town):
    state = worlds.start(town, worlds.before_junction(town, 40))
    for camera, expected in zip(Camera().with_sides(), (0, 0.2, -0.2), strict=True):
        eye = camera.on(state.car.position, state.car.heading)
        moved = state.car._replace(yaw=jnp.arctan2(eye.forward[1], eye.forward[0]))
        moved = moved._replace(position=eye.origin[:2] - 1.5 * moved.heading)
        assert expert(town, state._replace(car=moved)).steer == pytest.approx(expected, abs=0.02)
