"""People, who walk the pavements and now and then cross without looking."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from jaxdrive.core.conventions import STEP_SECONDS
from jaxdrive.core.devices import computed_once
from jaxdrive.simulators import car
from jaxdrive.simulators.lanes import FAR_AWAY, Lanes
from jaxdrive.simulators.plane import ahead_by, right_by, right_of
from jaxdrive.simulators.solids import Kind, Solids, joined, standing
from jaxdrive.simulators.streets import LANE_WIDTH
from jaxdrive.simulators.traffic import Vehicles

_PAVEMENT = LANE_WIDTH + 1.7  # metres from the centre line
_SECONDS_BETWEEN_CROSSINGS = 60.0  # on average
_SKIN = (0.72, 0.55, 0.44)


class Pedestrians(NamedTuple):
    lane: Int[Array, "people"]
    along: Float[Array, "people"]  # metres from its start
    across: Float[Array, "people"]  # to the right of the centre line
    side: Float[Array, "people"]  # -1 or 1: the pavement that they are on, or are making for
    velocity: Float[Array, "people"]  # along the lane, unless they are crossing
    are_present: Bool[Array, "people"]

    @property
    def are_crossing(self) -> Bool[Array, "people"]:
        return self.across * self.side < _PAVEMENT

    def poses(self, lanes: Lanes) -> tuple[Float[Array, "people 2"], Float[Array, "people 2"]]:
        point = lanes.first[self.lane] + self.along.astype(int)
        heading, right = lanes.heading[point], right_of(lanes.heading[point])
        position = lanes.position[point] + (self.along % 1)[:, None] * heading
        position += (self.across - LANE_WIDTH / 2)[:, None] * right
        facing = jnp.where(self.are_crossing[:, None], right, heading)
        return jnp.where(self.are_present[:, None], position, FAR_AWAY), facing


def spawn_pedestrians(
    lanes: Lanes, key: PRNGKeyArray, count: Int[Array, ""], capacity: int
) -> Pedestrians:
    street, along, pace, way = jax.random.uniform(key, (capacity, 4)).T
    ends = lanes.length.cumsum()
    lane = (street[:, None] * ends[-1] >= ends).sum(-1)
    velocity = jnp.where(way < 0.5, -1, 1) * (1 + 0.6 * pace)
    side, along = jnp.ones(capacity), along * (lanes.length[lane] - 1)
    return Pedestrians(lane, along, side * _PAVEMENT, side, velocity, jnp.arange(capacity) < count)


def move_pedestrians(
    lanes: Lanes, key: PRNGKeyArray, people: Pedestrians, vehicles: Vehicles
) -> Pedestrians:
    # Whoever would walk into a vehicle's side turns back, so neither waits for the other.
    position, facing = people.poses(lanes)
    next_step, vehicles = computed_once((position + 0.7 * people.side[:, None] * facing, vehicles))
    offset = next_step - vehicles.position[:, None]
    heading, (length, width) = vehicles.heading[:, None], car.SIZE
    is_barred = (jnp.abs(ahead_by(offset, heading)) < length / 2 + 0.4) & (
        jnp.abs(right_by(offset, heading)) < width / 2
    )
    sets_out = jax.random.bernoulli(
        key, STEP_SECONDS / _SECONDS_BETWEEN_CROSSINGS, people.side.shape
    )
    turns = jnp.where(people.are_crossing, is_barred.any(0), sets_out)
    people = people._replace(side=jnp.where(turns, -people.side, people.side))

    stride = people.velocity * STEP_SECONDS
    across = jnp.clip(people.across + people.side * jnp.abs(stride), -_PAVEMENT, _PAVEMENT)
    along = people.along + stride * ~people.are_crossing
    at_end = (along < 0) | (along > lanes.length[people.lane] - 1)
    return people._replace(
        along=jnp.where(at_end, people.along, along),
        across=across,
        velocity=jnp.where(at_end, -people.velocity, people.velocity),
    )


def pedestrian_solids(
    lanes: Lanes, people: Pedestrians, clothes: Float[Array, "people 3"]
) -> Solids:
    position, facing = people.poses(lanes)
    return joined(
        [
            standing(Kind.PERSON, position, facing, (0.32, 0.5), (0, 1.5), clothes),
            standing(Kind.HEAD, position, facing, (0.26, 0.24), (1.48, 1.8), _SKIN),
        ]
    )
