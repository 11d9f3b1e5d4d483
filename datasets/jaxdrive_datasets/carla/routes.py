"""Route folders of the CARLA challenge's starter code, TransFuser and carla_garage."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

from jaxdrive.core.conventions import LIGHTS, UNKNOWN
from jaxdrive_datasets.carla import codes
from jaxdrive_datasets.carla.measurements import number, numbered, read_each, read_json
from jaxdrive_datasets.recording import (
    NO_TIME,
    BadRowError,
    Frame,
    LabelMap,
    Layout,
    Recording,
    Scene,
    Skipped,
)

_JSON, _ZIPPED = ".json", ".json.gz"


def _read(
    recording: Recording,
    *,
    suffix: str = _JSON,
    image_type: str = "png",
    tags: str | None = None,
    depth: str | None = None,
) -> Iterator[Frame | Skipped]:
    def frame(digits: str, measured: Any) -> Frame:
        def label_map(folder: str, encoding: str | None) -> LabelMap | None:
            is_known = encoding and folder in recording.names
            return LabelMap(f"{folder}/{digits}.png", encoding) if is_known else None

        scene = Scene(
            command=codes.command(number(measured, "command"), "0.9"),
            light=_light(recording, digits),
            segmentation=label_map("semantics", tags),
            depth=label_map("depth", depth),
        )
        return Frame(
            id=digits,
            time=NO_TIME,
            images=(f"rgb/{digits}.{image_type}",),
            steer=number(measured, "steer"),
            speed=number(measured, "speed"),
            throttle=number(measured, "throttle"),
            # carla_garage's speed controller brakes too, under a key of its own.
            brake=max(number(measured, "brake"), number(measured, "control_brake", default=0)),
            scene=scene,
        )

    return read_each(recording.folder, _measurement_files(recording, suffix), frame)


def _read_garage(recording: Recording) -> Iterator[Frame | Skipped]:
    tags = None
    if "semantics" in recording.names:
        needed_for = f"The semantic tags in {recording.folder}"
        tags = codes.codes_of(recording.hints.carla_version, needed_for)
    return _read(recording, suffix=_ZIPPED, image_type="jpg", tags=tags, depth="linear-50")


def _light(recording: Recording, digits: str) -> int:
    """Only carla_garage records it: elsewhere a green light and no light are the same flag."""
    if "boxes" not in recording.names:
        return UNKNOWN
    name = f"boxes/{digits}{_ZIPPED}"
    try:
        boxes = read_json(recording.folder / name)
        lights = [it for it in boxes if it["class"] == "traffic_light" and it["affects_ego"]]
        state = lights[0]["state"].lower() if lights else "none"
    except (BadRowError, LookupError, TypeError, AttributeError) as problem:
        raise BadRowError(f"its {name} cannot be read ({problem})") from None
    return LIGHTS.index(state if state in LIGHTS else "none")


def _measurement_files(recording: Recording, suffix: str) -> list[tuple[str, str]]:
    folder = recording.folder / "measurements"
    if not ({"rgb", "measurements"} <= recording.names and folder.is_dir()):
        return []
    names = (f"measurements/{name}" for name in os.listdir(folder))  # noqa: PTH208
    return numbered(names, rf"measurements/(\d+){suffix}")


def _is_transfuser(recording: Recording) -> bool:
    for name, _ in _measurement_files(recording, _JSON):
        with contextlib.suppress(BadRowError, TypeError):
            has_its_keys = "light_hazard" in read_json(recording.folder / name)
            return has_its_keys or bool(recording.names & {"semantics", "label_raw"})
    return False


GARAGE = Layout(
    name="carla_garage",
    description="carla_garage routes (rgb/ and measurements/*.json.gz)",
    read=_read_garage,
    is_marked=lambda recording: bool(_measurement_files(recording, _ZIPPED)),
    owns_subfolders=True,
)
TRANSFUSER = Layout(
    name="carla_transfuser",
    description="TransFuser routes (rgb/, semantics/ and measurements/*.json)",
    read=functools.partial(_read, tags="TransFuser", depth="packed-red-high"),
    is_marked=_is_transfuser,
    owns_subfolders=True,
)
CHALLENGE = Layout(
    name="carla_route",
    description="CARLA challenge routes (rgb/ and measurements/*.json)",
    read=_read,
    is_marked=lambda recording: bool(_measurement_files(recording, _JSON)),
    owns_subfolders=True,
)
