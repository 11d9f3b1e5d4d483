"""What a user tells a reader because the files cannot. Importing this is quick."""

import dataclasses
from typing import Literal

DepthEncoding = Literal[
    "packed", "packed-red-high", "linear", "linear-50", "logarithmic", "metres", "ignore"
]


@dataclasses.dataclass(frozen=True)
class Hints:
    carla_version: str | None = None
    """The CARLA that made the recording, such as 0.9.15. Asked for where its codes depend on it."""
    depth_encoding: DepthEncoding | None = None
    """How depth is stored. Asked for where it is not CARLA's own packed colours."""
