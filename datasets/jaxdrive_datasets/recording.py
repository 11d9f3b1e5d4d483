"""What a reader gives: frames, in jaxdrive's conventions, and the rows that it had to skip."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.images import Crop

NO_TIME = -1


class Frame(NamedTuple):
    """One time step. A number that the recording lacks is NaN."""

    id: str
    time: int  # nanoseconds, or NO_TIME
    images: tuple[str | None, ...]  # by camera, relative to the recording's folder
    steer: float
    speed: float = math.nan
    throttle: float = math.nan
    brake: float = math.nan


MEASUREMENTS = ("steer", "speed", "throttle", "brake")


class Skipped(NamedTuple):
    name: str  # an image, or a table and its line
    reason: str


@dataclasses.dataclass(frozen=True)
class Layout:
    """One way of laying a recording out in a folder."""

    name: str  # of its TFDS builder
    description: str
    tables: tuple[tuple[str, ...], ...]  # A folder that holds all of any one group is a recording.
    read: Callable[[Path], Iterator[Frame | Skipped]]
    cameras: int
    steer_unit: SteerUnit
    road: Crop  # where this camera sees the road
