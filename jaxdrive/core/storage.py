"""Writing files so that a kill, a second process or a wrong `--out` loses nothing."""

import contextlib
import csv
import hashlib
import io
import json
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from jaxdrive.core.errors import InputError, require

StrPath = str | os.PathLike[str]
_LOCK = ".jaxdrive-lock"
_UNFINISHED = ".jaxdrive-unfinished"
_HOST = platform.node()  # Jobs on two machines may share a folder, and a process number.


def digest(*parts: bytes | str) -> str:
    """A short name for some content."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(os.fsencode(part)).digest())
    return hashed.hexdigest()[:16]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{_UNFINISHED}-{_HOST}-{os.getpid()}-{path.name}")
    with unfinished.open("wb") as file:
        yield file
    unfinished.replace(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        # A file name that is not valid UTF-8 must not stop a report from naming it.
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def as_csv(rows: Sequence[Mapping[str, object]], *, header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    """The JSON file that describes a stored folder, if this release knows its format."""
    try:
        manifest = json.loads(path.read_bytes())
        found = manifest["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or was not written by jaxdrive. Restore it or use another folder."
        ) from error
    require(
        found in range(1, version + 1),
        f"{path} has format {found}, and this release reads up to {version}. Upgrade jaxdrive.",
    )
    return manifest


@contextlib.contextmanager
def claim(folder: Path, manifest_name: str, *, wait: bool = False) -> Iterator[None]:
    """Sole use of a folder that is new, empty, or marked as ours by holding `manifest_name`."""
    if folder.exists():
        # The manifest is looked for last, as another process may be just writing it.
        is_empty = folder.is_dir() and all(
            it.name.startswith((_LOCK, _UNFINISHED)) for it in folder.iterdir()
        )
        require(
            is_empty or (folder / manifest_name).is_file(),
            f"{folder} exists and has no {manifest_name}, so jaxdrive will not write to it. "
            "Give --out a new or empty folder.",
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=wait)
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or give --out another folder."
        ) from None
    with lock:
        yield


@contextlib.contextmanager
def claim_with(
    folder: Path,
    manifest_name: str,
    version: int,
    settings: Mapping[str, object],
    *,
    wait: bool = False,
) -> Iterator[dict[str, Any]]:
    """`claim`, for work that only the same settings may carry on. Gives the manifest."""
    path = folder / manifest_name
    wanted = json.loads(json.dumps(settings, default=lambda it: it.tolist()))
    with claim(folder, manifest_name, wait=wait):
        if not path.exists():
            write_json(path, {"format": version, **wanted})
        held = read_manifest(path, version)
        changes = [
            f"{name} {held.get(name)}, not {it}"
            for name, it in wanted.items()
            if held.get(name) != it
        ]
        require(
            not changes,
            f"{folder} was made with other settings ({'; '.join(changes)}). "
            "Repeat its settings to carry it on, or give --out a new folder.",
        )
        yield held
