"""Finding the recordings in a folder, and putting their frames in the order of time."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxdrive.core.errors import InputError, require
from jaxdrive.core.storage import StrPath
from jaxdrive_datasets import udacity_challenge2, udacity_driving_reader, udacity_simulator
from jaxdrive_datasets.recording import NO_TIME, Frame, Layout, Skipped
from jaxdrive_datasets.timeline import gaps

# Where a folder fits several, the first wins.
LAYOUTS = (udacity_simulator.LAYOUT, udacity_challenge2.LAYOUT, udacity_driving_reader.LAYOUT)


@dataclasses.dataclass(frozen=True)
class Source:
    """What the tables under `root` say. Ids and image paths are relative to `root`."""

    root: Path
    layout: Layout
    frames: list[Frame]
    drives: list[int]  # for each frame
    skipped: list[Skipped]

    def signature(self) -> str:
        """Changes when a row or an image file does, and costs no reading of images."""
        hashed = hashlib.sha256(ascii((self.root, self.layout.name, self.skipped)).encode())
        for frame in self.frames:
            stamps = [_stamp(f"{self.root}/{image}") for image in frame.images if image]
            hashed.update(ascii((frame, stamps)).encode())
        return hashed.hexdigest()


def read_source(path: StrPath) -> Source:
    """Reads one recording, given by its folder or its table, or a folder of recordings."""
    root, layout, folders = _recognise(Path(path).expanduser())
    timed: list[Frame] = []
    untimed: list[list[Frame]] = []
    skipped: list[Skipped] = []
    for folder in folders:
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        frames: dict[str, Frame] = {}
        for row in layout.read(folder):
            if isinstance(row, Skipped):
                skipped.append(row._replace(name=prefix + row.name))
            elif row.id in frames:
                skipped.append(Skipped(f"{prefix}{row.images[0]}", "listed more than once"))
            else:
                images = tuple(image and prefix + image for image in row.images)
                frames[row.id] = row._replace(id=prefix + row.id, images=images)
        timed.extend(frame for frame in frames.values() if frame.time != NO_TIME)
        if unstamped := [frame for frame in frames.values() if frame.time == NO_TIME]:
            untimed.append(unstamped)

    # Time, not the files, defines a drive. Copies of a frame thus meet, on one side of any split.
    timed.sort(key=lambda frame: frame.time)
    breaks = gaps(np.array([frame.time for frame in timed], np.int64))
    drives = [0, *np.cumsum(breaks).tolist()] if timed else []
    for number, recording in enumerate(untimed, start=drives[-1] + 1 if drives else 0):
        timed.extend(recording)
        drives.extend([number] * len(recording))
    return Source(root, layout, timed, drives, skipped)


def _recognise(path: Path) -> tuple[Path, Layout, list[Path]]:
    require(path.exists(), f"{path} does not exist. Give the folder of a recording.")
    if path.is_dir():
        root = path.resolve()
        found = list(_recordings(root))
    else:
        root = path.parent.resolve()
        layout = _layout_of([it.name for it in root.iterdir()])
        is_its_table = layout and any(path.name in group for group in layout.tables)
        found = [(layout, root)] if layout and is_its_table else []
    known = "; ".join(layout.description for layout in LAYOUTS)
    require(found, f"Found no recording in {path}. The known layouts are: {known}.")

    layout, first = found[0]
    for other, folder in found:
        if other is not layout:
            raise InputError(
                f"{path} mixes layouts: {first} is {layout.name} and {folder} is {other.name}. "
                "Give a folder that holds one kind."
            )
    return root, layout, [folder for _, folder in found]


def _recordings(root: Path) -> Iterator[tuple[Layout, Path]]:
    visited = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:  # a second link to it, or a loop
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(sub for sub in subfolders if not sub.startswith("."))
        if layout := _layout_of(files):
            yield layout, folder


def _layout_of(files: list[str]) -> Layout | None:
    present = set(files)
    return next((it for it in LAYOUTS if any(map(present.issuperset, it.tables))), None)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (several times faster than a Path per image)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
