"""Record the expert's drives in the built-in world."""

import dataclasses
import functools
import time
from collections.abc import Sequence
from pathlib import Path

from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath, claim_with
from jaxdrive.driving.fleet import Fleet
from jaxdrive.driving.lessons import EPISODE_FRAMES, Course, Lesson, teach
from jaxdrive.driving.recordings import count_frames, episode_folder, write_episode
from jaxdrive.driving.suites import TRAINING_WEATHERS
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.maps import REVISION, load_map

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
    weathers: Sequence[int] = TRAINING_WEATHERS,
    traffic: Sequence[str] = ("regular", "dense"),
    size: tuple[int, int] = (160, 64),
    side_cameras: bool = False,
    noise: float = 1.0,
) -> Collection:
    """Records into the folder `out`. The same call resumes it, and more `frames` extend it."""
    hardware, root = Hardware.available(), Path(out).expanduser().resolve()
    require(0 < frames <= MOST_FRAMES, f"The frames are {frames}. Give 1 to {MOST_FRAMES:,}.")
    course = Course(map, seed, tuple(weathers), tuple(traffic), Camera(*size), side_cameras, noise)
    with claim_with(root, MANIFEST, FORMAT, {"world": REVISION} | dataclasses.asdict(course)):
        lengths = (min(frames - it, EPISODE_FRAMES) for it in range(0, frames, EPISODE_FRAMES))
        missing = {
            n: it for n, it in enumerate(lengths) if count_frames(episode_folder(root, n)) < it
        }
        rate = _record(course, missing, root, hardware) if missing else None
        counts = [count_frames(it) for it in root.glob("episode_*")]
    return Collection(root, sum(counts), len(counts), sum(missing.values()), rate)


def _record(course: Course, lengths: dict[int, int], root: Path, hardware: Hardware) -> float:
    """Takes episodes' frames by their numbers, and gives the frames a second."""
    by_town = {town: [n for n in lengths if course.town(n) == town] for town in course.towns}
    pixels = sum(it.width * it.height for it in course.cameras) * _FRAMES_A_VISIT
    fleet = Fleet(
        functools.partial(teach, course.cameras, course.noise),
        variables=None,
        capacity=course.capacity,
        size=hardware.episodes_at_once(max(map(len, by_town.values())), pixels),
        ticks=_FRAMES_A_VISIT,
        hardware=hardware,
        example=(load_map(course.town(0)), course.scenario(0)),
    )

    def length(number: int, so_far: Lesson) -> int | None:
        return lengths[number] if len(so_far.speed) >= lengths[number] else None

    started, frames = time.perf_counter(), sum(lengths.values())
    with progress("recording", frames) as bar:
        for town, numbers in by_town.items():
            scenarios = ((it, course.scenario(it)) for it in numbers)
            for number, lessons in fleet.drive(load_map(town), scenarios, length):
                write_episode(episode_folder(root, number), lessons, town, course.weather(number))
                bar.update(lengths[number])
    return frames / (time.perf_counter() - started)
