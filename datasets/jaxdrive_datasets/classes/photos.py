"""Pictures in a folder for each class, which may lie within train/, val/ and test/."""

import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import require
from jaxdrive_datasets.recording import NO_TIME, Frame, Layout, Recording, Skipped, Specimen

_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation"), "validation")
_FROM_A_DRIVE = re.compile(r"/(IMG/[^/]*|rgb/[^/]*|center/\d{16,}\.\w+)$")
# Of more formats than can be used, so that those are named as skipped.
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".webp", ".avif", ".gif", ".bmp"}
_SUFFIXES |= {".tif", ".tiff", ".pgm", ".ppm"}


def read(recording: Recording) -> Iterator[Frame | Skipped]:
    root = recording.folder
    for folder, part in _parts(root).items():
        for loose in filter(_is_picture, _visible(folder)):
            yield Skipped(loose.relative_to(root).as_posix(), "not in a class's folder")
        classes = {it: list(_pictures(it)) for it in _with_pictures(folder)}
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
    """The folders that hold the classes' folders."""
    root = _unwrapped(root)
    folders = _with_pictures(root)
    parts = {it: part for it in folders if (part := _part_named(it.name))}
    inner = {it: {sub.name for sub in _with_pictures(_unwrapped(it))} for it in folders}
    # "train" may as well be a class, beside "bus" and "car". A part holds several folders.
    is_split = any(part == "train" and len(inner[it]) > 1 for it, part in parts.items())
    shared = set.intersection(*inner.values()) if inner else set()
    require(
        len(parts) == len(folders) if is_split else len(shared) < 2,
        f"{root} has {', '.join(it.name for it in folders[:6])}, with folders within, so it is "
        "unclear what the classes are. Give one of those as the source, or call them train, val "
        "and test.",
    )
    return {_unwrapped(it): part for it, part in parts.items()} if is_split else {root: "train"}


def _part_named(name: str) -> str | None:
    """Such as `training_set` or `seg_test`."""
    return next((_PARTS[it] for it in re.findall("[a-z]+", name.lower()) if it in _PARTS), None)


def _unwrapped(folder: Path) -> Path:
    """An archive often unpacks into one more folder."""
    inside = _with_pictures(folder)
    is_wrapper = len(inside) == 1 and _with_pictures(inside[0]) and not inside[0].is_symlink()
    return _unwrapped(inside[0]) if is_wrapper else folder


def _with_pictures(folder: Path) -> list[Path]:
    return [it for it in _visible(folder) if it.is_dir() and any(_pictures(it))]


def _has_classes(recording: Recording) -> bool:
    """A drive that has lost its table has folders of pictures too, but they are its cameras."""
    firsts = (next(_pictures(it)) for it in _with_pictures(_unwrapped(recording.folder)))
    if any(map(_FROM_A_DRIVE.search, (it.as_posix() for it in firsts))):
        return False
    return sum(len(_with_pictures(it)) for it in _parts(recording.folder)) > 1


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
