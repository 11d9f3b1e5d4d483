"""Pictures in a folder for each class, which may lie within train/, val/ and test/."""

import math
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import require
from jaxdrive_datasets.recording import NO_TIME, Frame, Layout, Recording, Skipped, Specimen

_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation"), "validation")
_CAMERA_FOLDERS = {"IMG", "rgb"}
# Of more formats than can be used, so that those are named as skipped.
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".webp", ".avif", ".gif", ".bmp"}
_SUFFIXES |= {".tif", ".tiff", ".pgm", ".ppm"}


def read(recording: Recording) -> Iterator[Frame | Skipped]:
    root = recording.folder
    for folder, part in _parts(root).items():
        for loose in filter(_is_picture, _visible(folder)):
            yield Skipped(loose.relative_to(root).as_posix(), "not in a class's folder")
        classes = {it: list(_pictures(it)) for it in _visible(folder) if it.is_dir()}
        # Dealt out evenly, so that any stretch of the whole holds the same stretch of each class.
        dealt = sorted(
            ((place + 0.5) / len(paths), unicodedata.normalize("NFC", home.name), path)
            for home, paths in classes.items()
            for place, path in enumerate(paths)
        )
        for _, label, path in dealt:
            name = path.relative_to(root).as_posix()
            yield Frame(name, NO_TIME, (name,), math.nan, specimen=Specimen(label, part))


def _parts(root: Path) -> dict[Path, str]:
    folders = [it for it in _visible(root) if it.is_dir()]
    parts = {it: _PARTS[it.name.lower()] for it in folders if it.name.lower() in _PARTS}
    # "train" may as well be a class, beside "bus" and "car". A part holds folders of pictures.
    training = [it for it, part in parts.items() if part == "train"]
    if not training or any(map(_is_picture, _visible(training[0]))):
        return {root: "train"}
    others = [it.name for it in folders if it not in parts and any(_pictures(it))]
    require(
        not others,
        f"{root} has {', '.join(others)} beside {training[0].name}, so it is unclear what the "
        "classes are. Keep only train, val and test there, or give one of those as the source.",
    )
    return parts


def _has_classes(recording: Recording) -> bool:
    """A drive that has lost its table has folders of pictures too, but they are its cameras."""
    folders = (it for part in _parts(recording.folder) for it in _visible(part) if it.is_dir())
    firsts = [first for it in folders if (first := next(_pictures(it), None))]
    return len(firsts) > 1 and not any(
        it.parent.name in _CAMERA_FOLDERS or (it.parent.name == "center" and it.stem.isdecimal())
        for it in firsts
    )


def _pictures(folder: Path, within: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """At any depth, by name."""
    if (real := folder.resolve()) not in within:  # A link may lead back up.
        for path in _visible(folder):
            if path.is_dir():
                yield from _pictures(path, within | {real})
            elif _is_picture(path):
                yield path


def _visible(folder: Path) -> list[Path]:
    return sorted(it for it in folder.iterdir() if not it.name.startswith((".", "__MACOSX", "@")))


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


LAYOUT = Layout(
    name="class_folders",
    description="pictures in a folder for each class",
    read=read,
    is_marked=_has_classes,
    steer_unit=SteerUnit.NONE,
)
