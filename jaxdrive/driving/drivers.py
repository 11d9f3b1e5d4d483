"""Who drives in a benchmark: a model, which sees what a car would, or a privileged baseline."""

import dataclasses
import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, PyTree, UInt8

from jaxdrive.core.batch import AnyArray, Observation
from jaxdrive.core.conventions import COMMANDS, CONTROLS, SteerUnit
from jaxdrive.core.images import View
from jaxdrive.core.resampling import resample
from jaxdrive.simulators import car, gauges
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.car import Controls
from jaxdrive.simulators.expert import expert, pedals_for
from jaxdrive.simulators.lanes import CRUISING_SPEED, EASY_BRAKING
from jaxdrive.simulators.maps import World
from jaxdrive.simulators.simulator import State, look

Policy = Callable[[PyTree, Observation], Any]  # It gives controls by name.

# The front wheels' angle at a steering of 1. Udacity's are as commonly reported, not measured.
_WHEEL_ANGLE = {
    SteerUnit.CARLA: car.FULL_LOCK,
    SteerUnit.FULL_LOCK: math.radians(25),
    SteerUnit.WHEEL_RADIANS: 1 / 14.8,
}


class Sight(NamedTuple):
    """What a model was given, besides the speed."""

    image: UInt8[AnyArray, "*frames height width 3"]
    command: Int[AnyArray, "*frames"]


@dataclasses.dataclass(frozen=True)
class Driver:
    act: Callable[[World, PyTree, State], tuple[Controls, Sight | None]]
    variables: PyTree = None
    aids: tuple[str, ...] = ()
    pixels: int = 1  # that it has rendered for each frame


def model_driver(
    policy: Policy,
    variables: PyTree,
    camera: Camera,
    view: View,
    *,
    controls: Collection[str],  # those that the model gives
    unit: SteerUnit,
    post_process: bool,
) -> Driver:
    has_pedals = set(CONTROLS) <= set(controls)

    def act(world: World, variables: PyTree, state: State) -> tuple[Controls, Sight]:
        image = look(world, state, camera).colour
        speed, command = state.car.speed, gauges.command(world, state)
        outputs = policy(variables, Observation.of_levels(resample(view, image), speed, command))
        steer = outputs["steer"] * (_WHEEL_ANGLE[unit] / car.FULL_LOCK)
        pedals = (outputs["throttle"], outputs["brake"]) if has_pedals else _cruise(steer, speed)
        given = Controls(steer, *pedals)
        return _post_processed(given, command) if post_process else given, Sight(image, command)

    aids = {"speed controller": not has_pedals, "post-processing": post_process}
    pixels = camera.width * camera.height
    return Driver(act, variables, tuple(name for name, is_on in aids.items() if is_on), pixels)


def _cruise(steer: Float[Array, ""], speed: Float[Array, ""]) -> tuple[Array, Array]:
    """Holds the expert's speed for the curve that is being steered. It stops for nothing."""
    curvature = jnp.tan(jnp.clip(jnp.abs(steer), 1e-3, 1) * car.FULL_LOCK) / car.WHEELBASE
    return pedals_for(jnp.minimum(jnp.sqrt(EASY_BRAKING / curvature), CRUISING_SPEED), speed)


def _post_processed(controls: Controls, command: Int[Array, ""]) -> Controls:
    """As the agent of Ishihara et al. 2021 does it."""
    steer, throttle, brake = controls
    left, right = (command == COMMANDS.index(it) for it in ("left", "right"))
    return Controls(
        steer * jnp.where(right, 1.05, 1),
        throttle * jnp.where(left | right, 0.95, 1),
        jnp.where((brake < 0.05) | (throttle > brake), 0, brake),
    )


def _expert(world: World, _: PyTree, state: State) -> tuple[Controls, None]:
    return expert(world, state), None


def _never_steers(world: World, _: PyTree, state: State) -> tuple[Controls, None]:
    return expert(world, state)._replace(steer=jnp.float32(0)), None


def _never_brakes(world: World, _: PyTree, state: State) -> tuple[Controls, None]:
    unhindered = state._replace(room=jnp.full_like(state.room, jnp.inf))
    return expert(world, unhindered)._replace(brake=jnp.float32(0)), None


BASELINES = {
    "expert": Driver(_expert),
    "never-steers": Driver(_never_steers),
    "never-brakes": Driver(_never_brakes),
}
