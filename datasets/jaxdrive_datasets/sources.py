"""Finding the recordings in a folder, and putting their frames in the order of time."""

import dataclasses
import functools
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import InputError, require
from jaxdrive.core.storage import StrPath
from jaxdrive_datasets import udacity_challenge2, udacity_driving_reader, udacity_simulator
from jaxdrive_datasets.carla import collector, hdf5, manifest, routes
from jaxdrive_datasets.classes import mnist, photos, stripes
from jaxdrive_datasets.hints import Hints
from jaxdrive_datasets.recording import NO_TIME, Frame, Layout, Recording, Skipped, Slice
from jaxdrive_datasets.timeline import gaps

# Where a folder fits several, the first wins.
_MARKED = (
    *(udacity_simulator.LAYOUT, udacity_challenge2.LAYOUT, udacity_driving_reader.LAYOUT),
    *(manifest.LAYOUT, collector.LAYOUT, routes.GARAGE, routes.TRANSFUSER, routes.CHALLENGE),
    *(hdf5.CORL2017, hdf5.ISHIHARA, mnist.LAYOUT, stripes.LAYOUT),
)
LAYOUTS = (*_MARKED, photos.LAYOUT)  # Folders of pictures count only where there is nothing else.
MOST_CLASSES = 1000
_TOWN = re.compile(r".*town(\d\d(hd)?)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Source:
    """What the tables under `root` say. Ids and image paths are relative to `root`."""

    root: Path
    layout: Layout
    frames: list[Frame]
    drives: list[int]  # for each frame
    skipped: list[Skipped]

    @functools.cached_property
    def classes(self) -> dict[str, int]:
        """Each one's number, by name."""
        names = {it.specimen.label for it in self.frames if it.specimen}
        require(
            len(names) <= MOST_CLASSES,
            f"{self.root} has {len(names):,} classes. Give at most {MOST_CLASSES:,}.",
        )
        in_order = sorted(names, key=lambda it: (it.zfill(20) if it.isdecimal() else it, it))
        return {name: number for number, name in enumerate(in_order)}

    def signature(self) -> str:
        """Changes when a row or an image file does, and costs no reading of images."""
        hashed = hashlib.sha256(ascii((self.root, self.layout.name, self.skipped)).encode())
        stamp = functools.lru_cache(8)(_stamp)
        for frame in self.frames:
            pictures = [*filter(None, frame.images), *(it.picture for it in frame.maps.values())]
            files = (it.file if isinstance(it, Slice) else it for it in pictures)
            hashed.update(ascii((frame, [stamp(f"{self.root}/{it}") for it in files])).encode())
        return hashed.hexdigest()


class NoRecordingError(InputError):
    """The path is not there, or holds none of the layouts."""


def read_source(path: StrPath, hints: Hints | None = None) -> Source:
    """Reads one recording, given by its folder or its table, or a folder of recordings."""
    root, layout, recordings = _recognise(Path(path).expanduser(), hints or Hints())
    timed: list[Frame] = []
    episodes: dict[object, list[Frame]] = {}  # the frames that have no time, in their given order
    skipped: list[Skipped] = []
    for recording in recordings:
        folder, ids = recording.folder, set()
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        for row in layout.read(recording):
            if isinstance(row, Skipped):
                skipped.append(row._replace(name=prefix + row.name))
            elif row.id in ids:
                skipped.append(Skipped(f"{prefix}{row.images[0]}", "listed more than once"))
            else:
                ids.add(row.id)
                frame = _completed(row.under(prefix))
                # A manifest may number each town's episodes from the start.
                episode = (frame.scene.episode, frame.scene.town) if frame.scene else prefix
                (episodes.setdefault(episode, []) if row.time == NO_TIME else timed).append(frame)

    # Time, not the files, defines a drive. Copies of a frame thus meet, on one side of any split.
    timed.sort(key=lambda frame: frame.time)
    breaks = gaps(np.array([frame.time for frame in timed], np.int64))
    drives = [0, *np.cumsum(breaks).tolist()] if timed else []
    for number, frames in enumerate(episodes.values(), start=drives[-1] + 1 if drives else 0):
        timed.extend(frames)
        drives.extend([number] * len(frames))
    cameras = max((len(frame.images) for frame in timed), default=0)
    for place, frame in enumerate(timed):
        if lacking := cameras - len(frame.images):
            timed[place] = frame._replace(images=frame.images + (None,) * lacking)
    return Source(root, layout, timed, drives, skipped)


def _completed(frame: Frame) -> Frame:
    """With the town that its episode's name gives, and without depth that is to be ignored."""
    if not (scene := frame.scene):
        return frame
    if not scene.town and (match := _TOWN.match(scene.episode)):
        scene = scene._replace(town=f"Town{match[1].upper()}")
    if scene.depth and scene.depth.encoding == "ignore":
        scene = scene._replace(depth=None)
    return frame._replace(scene=scene)


def _recognise(path: Path, hints: Hints) -> tuple[Path, Layout, list[Recording]]:
    if not path.exists():
        raise NoRecordingError(f"{path} does not exist. Give the folder of a recording.")
    if path.is_dir():
        root = path.resolve()
        found, whole = list(_recordings(root, hints)), Recording(root, frozenset(), hints)
        if not found and photos.LAYOUT.fits(whole):
            found = [(photos.LAYOUT, whole)]
    else:
        root, stands_alone = path.parent.resolve(), path.suffix in hdf5.SUFFIXES
        names = [path.name] if stands_alone else [it.name for it in root.iterdir()]
        recording = Recording(root, frozenset(names), hints)
        layout = _layout_of(recording)
        is_its_table = layout and any(path.name in group for group in layout.tables)
        found = [(layout, recording)] if layout and (stands_alone or is_its_table) else []
    if not found:
        known = "; ".join(layout.description for layout in LAYOUTS)
        raise NoRecordingError(f"Found no recording in {path}. The known layouts are: {known}.")

    layout, first = found[0]
    for other, recording in found:
        if other is not layout:
            raise InputError(
                f"{path} mixes layouts: {first.folder} is {layout.name} and {recording.folder} is "
                f"{other.name}. Give a folder that holds one kind."
            )
        require(
            recording is first or layout.steer_unit != SteerUnit.NONE,
            f"{first.folder} and {recording.folder} each have classes of their own. Give one.",
        )
    return root, layout, [recording for _, recording in found]


def _recordings(root: Path, hints: Hints) -> Iterator[tuple[Layout, Recording]]:
    visited = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:  # a second link to it, or a loop
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(sub for sub in subfolders if not sub.startswith("."))
        recording = Recording(folder, frozenset(files + subfolders), hints)
        if layout := _layout_of(recording):
            yield layout, recording
            if layout.owns_subfolders:
                subfolders.clear()


def _layout_of(recording: Recording) -> Layout | None:
    return next((layout for layout in _MARKED if layout.fits(recording)), None)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (several times faster than a Path per image)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
