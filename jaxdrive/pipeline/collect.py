"""Record the expert's drives in the built-in world."""

import dataclasses
import functools
import math
import time
import typing
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath, claim_with
from jaxdrive.driving import recordings, suites
from jaxdrive.driving.fleet import Fleet
from jaxdrive.driving.lessons import EPISODE_FRAMES, Lesson, lesson_scenario, teach
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.maps import REVISION, load_map
from jaxdrive.simulators.simulator import Scenario, Traffic
from jaxdrive.simulators.weather import weather_numbered

FORMAT = 1
MANIFEST = "collection.json"
MOST_FRAMES = 5_000_000
_FRAMES_A_VISIT = 25


@dataclasses.dataclass(frozen=True)
class Collection:
    source: Path  # what `prepare` and `train` take
    frames: int
    episodes: int
    recorded: int  # frames, by this call; the others were there already
    frames_per_s: float | None


def collect(
    map: str,
    out: StrPath,
    *,
    frames: int = 20_000,
    seed: int = 0,
    weathers: Sequence[int] = suites.TRAINING_WEATHERS,
    traffic: Sequence[str] = ("regular", "dense"),
    size: tuple[int, int] = (160, 64),
    side_cameras: bool = False,
    noise: float = 1.0,
) -> Collection:
    """Records into the folder `out`. The same call resumes it, and more `frames` extend it."""
    hardware, camera = Hardware.available(), Camera(*size)
    towns = suites.TRAINING_TRACKS if map == "track" else (map,)
    _check(frames, seed, weathers, traffic, noise)
    world = load_map(towns[0])
    settings = {
        **{"world": REVISION, "map": map, "seed": seed, "noise": noise},
        **{"weathers": weathers, "traffic": traffic, "side_cameras": side_cameras},
        "camera": dataclasses.asdict(camera),
    }
    root, episodes = Path(out).expanduser().resolve(), math.ceil(frames / EPISODE_FRAMES)

    def length(number: int) -> int:
        return min(frames - number * EPISODE_FRAMES, EPISODE_FRAMES)

    def scenario(town: str, number: int) -> Scenario:
        density = traffic[number // len(weathers) % len(traffic)]
        weather, counts = weathers[number % len(weathers)], suites.traffic_in(town, density)
        return lesson_scenario(load_map(town).lanes, seed, number, weather, counts)

    def record(town: str, numbers: list[int]) -> None:
        def ends(place: int, so_far: Lesson) -> int | None:
            wanted = length(numbers[place])
            return wanted if len(so_far.speed) >= wanted else None

        scenarios = [scenario(town, it) for it in numbers]
        for place, lessons in fleet.drive(load_map(town), scenarios, ends):
            number = numbers[place]
            folder = recordings.episode_folder(root, number)
            recordings.write_episode(folder, lessons, town, weathers[number % len(weathers)])
            bar.update(length(number))

    with claim_with(root, MANIFEST, FORMAT, settings):
        held = [
            recordings.count_frames(recordings.episode_folder(root, it)) for it in range(episodes)
        ]
        missing = [it for it in range(episodes) if held[it] < length(it)]
        recorded, rate = sum(length(it) for it in missing), None
        if missing:
            cameras = camera.with_sides() if side_cameras else (camera,)
            fleet = Fleet(
                functools.partial(teach, cameras, noise),
                variables={},
                capacity=Traffic(
                    *np.max([suites.traffic_in(map, it) for it in traffic], 0).tolist()
                ),
                size=hardware.episodes_at_once(len(missing), math.prod(size) * _FRAMES_A_VISIT),
                ticks=_FRAMES_A_VISIT,
                hardware=hardware,
                example=(world, scenario(towns[0], 0)),
            )
            started = time.perf_counter()
            with progress("recording", frames, frames - recorded) as bar:
                for place, town in enumerate(towns):
                    if numbers := [it for it in missing if it % len(towns) == place]:
                        record(town, numbers)
            rate = recorded / (time.perf_counter() - started)
        counts = [recordings.count_frames(it) for it in root.glob("episode_*")]
    return Collection(root, sum(counts), len(counts), recorded, rate)


def _check(
    frames: int, seed: int, weathers: Sequence[int], traffic: Sequence[str], noise: float
) -> None:
    densities = typing.get_args(suites.Density)
    require(0 < frames <= MOST_FRAMES, f"The frames are {frames}. Give 1 to {MOST_FRAMES:,}.")
    require(0 <= seed < 2**32, f"The seed is {seed}. Give 0 to {2**32 - 1}.")
    require(0 <= noise <= 1, f"The noise is {noise}. Give 0 to 1.")
    require([weather_numbered(it) for it in weathers], "Give at least one weather.")
    require(
        traffic and set(traffic) <= set(densities),
        f"The traffic is {traffic!r}. Give a list of any of {', '.join(densities)}.",
    )
