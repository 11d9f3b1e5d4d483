"""What flows from a dataset to a model. `*batch` is empty for one frame."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

# Batches are NumPy arrays on the host and JAX arrays on the device.
AnyArray = jax.Array | np.ndarray


class Observation(NamedTuple):
    """All that a model may see."""

    image: Float[AnyArray, "*batch height width 3"]  # RGB in [0, 1]
    speed: Float[AnyArray, "*batch"]  # m/s; zero where the source has none


class Batch(NamedTuple):
    """Frames as they are shipped to the device."""

    images: UInt8[AnyArray, "*batch cameras height width 3"]  # in the order of CAMERAS
    has_camera: Bool[AnyArray, "*batch cameras"]
    speed: Float[AnyArray, "*batch"]
    labels: dict[str, Float[AnyArray, "*batch"]]  # by task; zero where the source has none
    has_label: dict[str, Bool[AnyArray, "*batch"]]
    frame: Int[AnyArray, "*batch"]  # the row in the dataset
    is_real: Bool[AnyArray, "*batch"]  # False for padding

    def observe(self) -> Observation:
        """The first camera's view. Training, scoring and explaining all start here."""
        return Observation(self.images[..., 0, :, :, :].astype(np.float32) / 255, self.speed)
