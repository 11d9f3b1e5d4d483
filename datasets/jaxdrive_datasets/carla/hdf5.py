"""The HDF5 files of Codevilla et al. 2018 (the CoRL2017 data) and of Ishihara et al. 2021."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import h5py
import numpy as np
from jaxtyping import Float

from jaxdrive_datasets.carla import codes
from jaxdrive_datasets.recording import (
    NO_TIME,
    BadRowError,
    Frame,
    LabelMap,
    Layout,
    Recording,
    Scene,
    Skipped,
    Slice,
)

SUFFIXES = (".h5", ".hdf5")
_UNREADABLE = (OSError, KeyError, ValueError, TypeError, RuntimeError, BadRowError)
_MAX_VALUES = 10**8  # in a table of measurements

# Columns of `targets`, after the three controls. CARLA 0.7 measured in cm, km/h and ms.
_POSITION, _SPEED, _GAME_TIME, _COMMAND, _YAW = slice(8, 10), 10, 20, 24, 27
_FASTEST, _SLACK = 50.0, 5.0  # m/s, and m
_PAPERS_SPEED_UNIT = 11.0  # m/s


class _Moment(NamedTuple):
    seconds: float
    place: list[float]  # metres

    def continues(self, earlier: "_Moment") -> bool:
        elapsed = self.seconds - earlier.seconds
        return elapsed >= 0 and math.dist(self.place, earlier.place) <= _FASTEST * elapsed + _SLACK


def _read_corl2017(recording: Recording) -> Iterator[Frame | Skipped]:
    """An episode runs on through the files, until the clock restarts or the car jumps."""
    episode, last = "", None
    for name in _files(recording):
        try:
            with open_hdf5(recording, name) as file:
                images = "rgb" if "rgb" in file else "images_center"
                rows = _table(file["targets"], _YAW + 1, file[images])
        except _UNREADABLE as problem:
            yield Skipped(name, f"damaged: {problem}")
            continue
        for place, row in enumerate(rows.tolist()):
            image, id_ = Slice(name, images, place), f"{name.rpartition('.')[0]}/{place}"
            now = _Moment(row[_GAME_TIME] / 1000, [it / 100 for it in row[_POSITION]])
            try:
                _require_finite([*row[:3], row[_SPEED], now.seconds, *now.place])
                command = codes.command(row[_COMMAND], "0.8")
                if row[_YAW]:
                    raise BadRowError("a side camera took it, and its steering is the centre's")
            except BadRowError as problem:
                yield Skipped(str(image), str(problem))
                continue
            episode, last = episode if last and now.continues(last) else id_, now
            speed, scene = row[_SPEED] / 3.6, Scene(episode, command)
            yield Frame(id_, NO_TIME, (image,), row[0], speed, row[1], row[2], scene)


def _read_ishihara(recording: Recording) -> Iterator[Frame | Skipped]:
    for name in _files(recording):
        try:
            with open_hdf5(recording, name) as file:
                frames = [it for key in file for it in _episode(recording, name, file, key)]
        except _UNREADABLE as problem:
            frames = [Skipped(name, f"damaged: {problem}")]
        yield from frames


def _episode(recording: Recording, name: str, file: Any, key: str) -> Iterator[Frame | Skipped]:
    try:
        rows, arrays = _table(file[key]["measure"], 6, file[key]["rgb"]), list(file[key])
    except _UNREADABLE as problem:
        yield Skipped(f"{name}, {key}", f"damaged: {problem}")
        return

    def label_map(pattern: str, place: int, encoding: str | None) -> LabelMap | None:
        # The authors did not publish what they call these arrays.
        array = next((it for it in arrays if re.search(pattern, it, re.IGNORECASE)), None)
        return LabelMap(Slice(name, f"{key}/{array}", place), encoding) if array else None

    episode = f"{name.rpartition('.')[0]}/{key}"
    for place, (steer, throttle, brake, speed, command, light, *_) in enumerate(rows.tolist()):
        image = Slice(name, f"{key}/rgb", place)
        try:
            _require_finite([steer, throttle, brake, speed])
            scene = Scene(
                episode,
                codes.command(command, "Ishihara"),
                codes.light(light, "Ishihara"),
                segmentation=label_map("seg|semantic|label", place, "0.8"),
                depth=label_map("depth", place, recording.hints.depth_encoding),
            )
        except BadRowError as problem:
            yield Skipped(str(image), str(problem))
        else:
            speed *= _PAPERS_SPEED_UNIT
            yield Frame(
                f"{episode}/{place}", NO_TIME, (image,), steer, speed, throttle, brake, scene
            )


def open_hdf5(recording: Recording, name: str) -> Any:
    return h5py.File(recording.folder / name, locking=False)  # Locks fail on a read-only share.


def _table(measured: Any, columns: int, images: Any) -> Float[np.ndarray, "frames columns"]:
    if not isinstance(measured, h5py.Dataset) or measured.ndim != 2 or measured.size > _MAX_VALUES:
        raise BadRowError(f"{measured.name} is not a table of up to {_MAX_VALUES:,} numbers")
    if measured.shape[1] < columns or len(measured) != len(images):
        raise BadRowError(f"{measured.name} has shape {measured.shape} for {len(images)} images")
    return measured[:].astype(float)


def _require_finite(values: list[float]) -> None:
    if not all(map(math.isfinite, values)):
        raise BadRowError("a measurement is not a number")


def _files(recording: Recording) -> list[str]:
    names = (it for it in recording.names if it.endswith(SUFFIXES) and not it.startswith("."))
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda it: it[0].zfill(20), name))


def _any_file(test: Callable[[Any], bool]) -> Callable[[Recording], bool]:
    def is_marked(recording: Recording) -> bool:
        for name in _files(recording):
            with contextlib.suppress(*_UNREADABLE), open_hdf5(recording, name) as file:
                if test(file):
                    return True
        return False

    return is_marked


def _is_corl2017(recording: Recording) -> bool:
    """Files with its names count even if none opens, so that they are named as damaged."""
    is_named = any(re.fullmatch(r"data_\d+\.h5", name) for name in recording.names)
    none_opens = is_named and not _any_file(lambda _: True)(recording)
    return none_opens or _any_file(lambda file: "targets" in file)(recording)


CORL2017 = Layout(
    name="carla_corl2017",
    description="CoRL2017 imitation data (.h5 files with rgb and targets)",
    read=_read_corl2017,
    is_marked=_is_corl2017,
)
ISHIHARA = Layout(
    name="carla_ishihara",
    description="Ishihara et al.'s data (an .h5 file with rgb and measure for each episode)",
    read=_read_ishihara,
    is_marked=_any_file(lambda file: any(f"{key}/measure" in file for key in file)),
)
