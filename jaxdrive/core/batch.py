"""What flows from a dataset to a model. `*batch` is empty for one frame."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, Real, UInt8

# Batches are NumPy arrays on the host and JAX arrays on the device.
AnyArray = jax.Array | np.ndarray


class Observation(NamedTuple):
    """All that a model may see."""

    image: Float[AnyArray, "*batch height width 3"]  # RGB in [0, 1]
    speed: Float[AnyArray, "*batch"]  # m/s; zero where the source has none
    command: Int[AnyArray, "*batch"]  # a place in COMMANDS; follow where the source has none

    @classmethod
    def blank(cls, height: int, width: int) -> "Observation":
        """One black frame: something to initialise a model with."""
        image = np.zeros((height, width, 3), np.float32)
        return cls(image, np.zeros((), np.float32), np.zeros((), np.int32))

    @classmethod
    def of_levels(
        cls,
        image: UInt8[AnyArray, "*batch height width 3"],
        speed: Float[AnyArray, "*batch"],
        command: Int[AnyArray, "*batch"],
    ) -> "Observation":
        """Training, scoring, explaining and driving all start here."""
        return cls(image.astype(np.float32) / 255, speed, command)


class Batch(NamedTuple):
    """Frames as they are shipped to the device."""

    images: UInt8[AnyArray, "*batch cameras height width 3"]  # in the order of CAMERAS
    has_camera: Bool[AnyArray, "*batch cameras"]
    speed: Float[AnyArray, "*batch"]
    command: Int[AnyArray, "*batch"]
    # By task, with rows and columns for MAPS. Zero where the source has none.
    labels: dict[str, Real[AnyArray, "..."]]
    has_label: dict[str, Bool[AnyArray, "*batch"]]
    frame: Int[AnyArray, "*batch"]  # the row in the dataset
    is_real: Bool[AnyArray, "*batch"]  # False for padding

    def observe(self) -> Observation:
        """The first camera's view."""
        return Observation.of_levels(self.images[..., 0, :, :, :], self.speed, self.command)
