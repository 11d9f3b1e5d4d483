"""A pinhole camera on the car."""

import dataclasses
import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxdrive.core.errors import require
from jaxdrive.simulators.plane import Vectors, right_of

LONGEST_SIDE = 2048  # pixels


class Eye(NamedTuple):
    """A camera's place and axes in the world."""

    origin: Float[Array, "... 3"]
    forward: Float[Array, "... 3"]
    right: Float[Array, "... 3"]
    down: Float[Array, "... 3"]


@dataclasses.dataclass(frozen=True)
class Camera:
    """The pose and the field of view are those of Ishihara et al. 2021. Angles are in degrees."""

    width: int = 160
    height: int = 64
    fov: float = 100.0  # across the width
    position: tuple[float, float, float] = (1.5, 0.0, 1.4)  # from the ground under the car's middle
    pitch: float = -1.0  # up
    yaw: float = 0.0  # to the right

    def __post_init__(self) -> None:
        require(
            0 < self.width <= LONGEST_SIDE and 0 < self.height <= LONGEST_SIDE,
            f"The image is {self.width}x{self.height}. Give sides of 1 to {LONGEST_SIDE} pixels.",
        )
        require(0 < self.fov < 180, f"The field of view is {self.fov}. Give 1 to 179 degrees.")
        require(self.position[2] > 0, "The camera is not above the ground. Raise it.")

    @property
    def focal_length(self) -> float:
        """In pixels."""
        return self.width / 2 / math.tan(math.radians(self.fov) / 2)

    def with_sides(self) -> tuple["Camera", ...]:
        """In the order of CAMERAS. From a side one's pose, the expert steers 0.2 more inwards."""
        x, y, z = self.position
        sides = [
            dataclasses.replace(self, position=(x, y + side, z), yaw=self.yaw + 12 * side)
            for side in (-1, 1)
        ]
        return self, *sides

    def on(self, position: Vectors, heading: Vectors) -> Eye:
        (x, y, z), pitch, yaw = self.position, math.radians(self.pitch), math.radians(self.yaw)
        facing = math.cos(yaw) * heading + math.sin(yaw) * right_of(heading)
        return Eye(
            origin=jnp.append(position + x * heading + y * right_of(heading), z),
            forward=jnp.append(math.cos(pitch) * facing, math.sin(pitch)),
            right=jnp.append(right_of(facing), 0),
            down=jnp.append(math.sin(pitch) * facing, -math.cos(pitch)),
        )
