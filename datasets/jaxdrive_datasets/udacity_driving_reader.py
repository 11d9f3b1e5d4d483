"""Udacity's ROS bags, as udacity-driving-reader unpacks them."""

import bisect
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxdrive.core.conventions import CAMERAS, SteerUnit
from jaxdrive_datasets import udacity_challenge2
from jaxdrive_datasets.recording import BadRowError, Frame, Layout, Recording, Skipped
from jaxdrive_datasets.tables import Row, read_table
from jaxdrive_datasets.timeline import interpolate

_CAMERA_COLUMNS = {"timestamp": "timestamp", "frame_id": "frameid", "filename": "filename"}
_STEERING_COLUMNS = {"timestamp": "timestamp", "angle": "angle", "speed": "speed"}
_SAME_MOMENT = 40_000_000  # nanoseconds; the cameras run at 20 Hz, a little out of step


class _Shot(NamedTuple):
    time: int
    camera: str
    image: str
    angle: float
    speed: float


def read(recording: Recording) -> Iterator[Frame | Skipped]:
    folder = recording.folder
    # The raw tables come first, because interpolated.csv bridges the gaps between bags.
    is_raw = {"camera.csv", "steering.csv"} <= recording.names
    if is_raw:
        rows = read_table(folder / "camera.csv", _CAMERA_COLUMNS, _shot)
    else:
        rows = read_table(folder / "interpolated.csv", _CAMERA_COLUMNS | _STEERING_COLUMNS, _shot)
    shots: dict[str, list[_Shot]] = {camera: [] for camera in CAMERAS}
    for row in rows:
        if isinstance(row, Skipped):
            yield row
        else:
            shots[row.camera].append(row)
    centres, *sides = (sorted(shots[camera]) for camera in CAMERAS)

    labels = _from_steering_table(folder, centres) if is_raw else _without_filler(centres)
    for shot, (angle, speed) in zip(centres, labels, strict=True):
        if math.isnan(angle):
            yield Skipped(shot.image, "no steering was recorded at that time")
        else:
            images = (shot.image, *(_image_at(shot.time, side) for side in sides))
            yield Frame(str(shot.time), shot.time, images, steer=-angle, speed=speed)


def _shot(row: Row) -> _Shot:
    camera = row.cells["frame_id"].lower().removesuffix("_camera")
    if camera not in CAMERAS:
        raise BadRowError(f"frame_id is {row.cells['frame_id']!r}, not a camera")
    # The folder is the path's own, not the camera's: bags with swapped cameras keep them apart.
    *folders, name = row.cells["filename"].replace("\\", "/").split("/")
    folder = folders[-1] if folders and folders[-1] in CAMERAS else camera
    angle, speed = row.optional_number("angle"), row.optional_number("speed")
    return _Shot(row.nanoseconds("timestamp"), camera, f"{folder}/{name}", angle, speed)


def _from_steering_table(folder: Path, shots: list[_Shot]) -> list[list[float]]:
    def sample(row: Row) -> tuple[int, tuple[float, float]]:
        return row.nanoseconds("timestamp"), (row.number("angle"), row.optional_number("speed"))

    # An unreadable sample costs no frame, unless it leaves a gap; then the frames are named.
    rows = read_table(folder / "steering.csv", _STEERING_COLUMNS, sample)
    samples = np.fromiter(
        (row for row in rows if not isinstance(row, Skipped)),
        [("time", np.int64), ("values", np.float64, 2)],
    )
    times = np.array([shot.time for shot in shots], np.int64)
    return interpolate(times, samples["time"], samples["values"]).tolist()


def _without_filler(shots: list[_Shot]) -> list[list[float]]:
    """interpolated.csv holds zeros, not measurements, until the first steering report."""
    filler = len(list(itertools.takewhile(lambda shot: shot.angle == shot.speed == 0, shots)))
    return [[math.nan, math.nan]] * filler + [[shot.angle, shot.speed] for shot in shots[filler:]]


def _image_at(time: int, shots: list[_Shot]) -> str | None:
    after = bisect.bisect(shots, time, key=lambda shot: shot.time)
    neighbours = shots[max(after - 1, 0) : after + 1]
    nearest = min(neighbours, key=lambda shot: abs(shot.time - time), default=None)
    return nearest.image if nearest and abs(nearest.time - time) <= _SAME_MOMENT else None


LAYOUT = Layout(
    name="udacity_driving_reader",
    description="udacity-driving-reader (camera.csv and steering.csv, or interpolated.csv)",
    tables=(("camera.csv", "steering.csv"), ("interpolated.csv",)),
    read=read,
    steer_unit=SteerUnit.WHEEL_RADIANS,
    road=udacity_challenge2.LAYOUT.road,  # the same car
)
