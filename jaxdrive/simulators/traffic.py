"""Other vehicles. They run along the lanes, and stop by the rule that the expert stops by."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from jaxdrive.core.conventions import STEP_SECONDS
from jaxdrive.core.devices import computed_once
from jaxdrive.simulators import car
from jaxdrive.simulators.lanes import EASY_BRAKING, EXITS, FAR_AWAY, ON_STREET, Lanes
from jaxdrive.simulators.plane import Vectors, ahead_by, squared_length
from jaxdrive.simulators.signals import COUNTING_LINE, GREEN, RED, WAITING_PLACE
from jaxdrive.simulators.solids import Kind, Solids, joined, standing

_ACCELERATION, _HARD_BRAKING = 2.5, 5.0  # m/s²
_PARKED_APART = 8  # metres, at the start
# From the middle of the path, in metres: what is nearer is in the way.
_VEHICLE_IN_WAY, _WALKER_IN_WAY = 2.7, 3.6
_QUEUE_SPACING = 7.5  # metres, from middle to middle


class Vehicles(NamedTuple):
    """The driven car can be one of these too, for the others to heed."""

    position: Float[Array, "vehicles 2"]  # FAR_AWAY for one that is absent
    heading: Float[Array, "vehicles 2"]
    speed: Float[Array, "vehicles"]
    point: Int[Array, "vehicles"]
    past: Float[Array, "vehicles"]  # metres beyond that point
    exit: Int[Array, "vehicles"]  # that it will take

    @property
    def are_present(self) -> Bool[Array, "vehicles"]:
        return self.position[:, 0] < FAR_AWAY


def spawn_vehicles(
    lanes: Lanes, key: PRNGKeyArray, count: Int[Array, ""], capacity: int, clear_of: Vectors
) -> Vehicles:
    spots = jnp.arange(0, len(lanes.lane), _PARKED_APART)
    is_free = (lanes.exit[spots] == ON_STREET) & (lanes.to_junction[spots] > WAITING_PLACE)
    is_free &= squared_length(lanes.position[spots] - clear_of) > 12**2
    spot_key, exit_key = jax.random.split(key)
    luck, chosen = jax.lax.top_k(jax.random.uniform(spot_key, spots.shape) * is_free, capacity)
    point, zero = spots[chosen], jnp.zeros(capacity)
    are_present = (jnp.arange(capacity) < count) & (luck > 0)
    position = jnp.where(are_present[:, None], lanes.position[point], FAR_AWAY)
    exit_ = jax.random.randint(exit_key, (capacity,), 0, EXITS)
    return Vehicles(position, lanes.heading[point], zero, point, zero, exit_)


def room_ahead(
    lanes: Lanes, lights: Int[Array, "lanes"], vehicles: Vehicles, crossing: Vectors
) -> Float[Array, "vehicles"]:
    """How far each may go before it must stand: for a light, a vehicle or someone crossing."""
    others = jnp.concatenate([vehicles.position, crossing])
    in_way = jnp.where(
        jnp.arange(len(others)) < len(vehicles.speed), _VEHICLE_IN_WAY, _WALKER_IN_WAY
    )
    path = lanes.position[lanes.ahead[vehicles.point, vehicles.exit, 3::3]]
    others, path, vehicles = computed_once((others, path, vehicles))
    to_path = functools.reduce(
        jnp.minimum, [squared_length(others - it[:, None]) for it in jnp.unstack(path, axis=1)]
    )
    offset = others - vehicles.position[:, None]
    is_obstacle = (to_path < in_way**2) & (ahead_by(offset, vehicles.heading[:, None]) > 2.4)
    to_obstacle = jnp.sqrt(jnp.where(is_obstacle, squared_length(offset), FAR_AWAY**2).min(-1))

    lane, to_junction = (
        lanes.lane[vehicles.point],
        lanes.to_junction[vehicles.point] - vehicles.past,
    )
    has_entered = (to_junction < COUNTING_LINE) & vehicles.are_present
    junction = lanes.junction[lane]
    is_taken = (has_entered & (junction == junction[:, None]) & (lane != lane[:, None])).any(-1)
    can_stop = vehicles.speed**2 / (2 * _HARD_BRAKING) < to_junction - COUNTING_LINE - 1
    waits = (lights[lane] == RED) | (((lights[lane] != GREEN) | is_taken) & can_stop)
    to_wait = jnp.where(waits & ~has_entered, to_junction - WAITING_PLACE, FAR_AWAY)
    return jnp.minimum(to_obstacle - _QUEUE_SPACING, to_wait)


def safe_speed(
    lanes: Lanes, vehicles: Vehicles, room: Float[Array, "vehicles"]
) -> Float[Array, "vehicles"]:
    stoppable = jnp.sqrt(2 * EASY_BRAKING * jnp.maximum(room, 0))
    return jnp.minimum(lanes.speed[vehicles.point, vehicles.exit], stoppable)


def move_vehicles(
    lanes: Lanes, key: PRNGKeyArray, vehicles: Vehicles, room: Float[Array, "vehicles"]
) -> Vehicles:
    change = safe_speed(lanes, vehicles, room) - vehicles.speed
    speed = vehicles.speed + jnp.clip(
        change, -car.BRAKES * STEP_SECONDS, _ACCELERATION * STEP_SECONDS
    )
    steps, past = jnp.divmod(vehicles.past + speed * STEP_SECONDS, 1)
    point, following = (
        lanes.ahead[vehicles.point, vehicles.exit, steps.astype(int) + i] for i in (0, 1)
    )
    position, heading = (
        it[point] + past[:, None] * (it[following] - it[point])
        for it in (lanes.position, lanes.heading)
    )
    has_crossed = lanes.lane[point] != lanes.lane[vehicles.point]
    exit_ = jnp.where(has_crossed, jax.random.randint(key, point.shape, 0, EXITS), vehicles.exit)
    position = jnp.where(vehicles.are_present[:, None], position, FAR_AWAY)
    return Vehicles(position, heading, speed, point, past, exit_)


def vehicle_solids(vehicles: Vehicles, paint: Float[Array, "vehicles 3"]) -> Solids:
    position, heading, (length, width) = vehicles.position, vehicles.heading, car.SIZE
    brake_lights = vehicles.speed < 2
    axles = [position + side * car.WHEELBASE / 2 * heading for side in (-1, 1)]
    return joined(
        [
            standing(Kind.BODYWORK, position, heading, car.SIZE, (0.3, 0.95), paint, brake_lights),
            standing(
                Kind.CABIN,
                position - 0.3 * heading,
                heading,
                (length / 2, width - 0.25),
                (0.95, 1.5),
                paint,
            ),
            *(
                standing(Kind.TYRES, it, heading, (0.65, width + 0.04), (0, 0.6), (0.06,) * 3)
                for it in axles
            ),
        ]
    )
