"""One pass over a source's images: which can be used, and what their content hashes to."""

import dataclasses
import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from jaxdrive.core.errors import InputError, require
from jaxdrive.core.host import usable_cores
from jaxdrive.core.images import damage
from jaxdrive.core.progress import progress
from jaxdrive_datasets.recording import Frame, Skipped
from jaxdrive_datasets.sources import Source

MAX_FILE_BYTES = 128 * 2**20


@dataclasses.dataclass(frozen=True)
class Survey:
    source: Source  # with only the frames and images that can be used
    lost_side_images: list[Skipped]  # Their frames are kept.
    frame_bytes: list[int]
    fingerprint: str


class _Checked(NamedTuple):
    size: int = 0
    digest: bytes = b""
    problem: str | None = None


def survey(source: Source) -> Survey:
    frames, drives, frame_bytes, lost_sides = [], [], [], []
    unusable: list[Skipped] = []
    content = hashlib.sha256(source.layout.name.encode())
    for frame, drive, checks in zip(source.frames, source.drives, _check(source), strict=True):
        named = list(zip(frame.images, checks, strict=True))
        problems = [Skipped(image, it.problem) for image, it in named if image and it.problem]
        if checks[0].problem:
            unusable.append(problems[0])
            continue
        lost_sides.extend(problems)
        frames.append(frame._replace(images=tuple(None if it.problem else im for im, it in named)))
        drives.append(drive)
        frame_bytes.append(sum(it.size for it in checks))
        content.update(ascii((tuple(frames[-1]), drive, [it.digest for it in checks])).encode())

    if 2 * len(unusable) > len(source.frames):
        example = source.root / unusable[0].name
        raise InputError(
            f"{len(unusable):,} of {len(source.frames):,} images are missing or damaged. They were "
            f"looked for in {example.parent} ({example.name}: {unusable[0].reason}). "
            "Put the recording's images there."
        )
    skipped = source.skipped + unusable
    cause = f" {skipped[0].name}: {skipped[0].reason}." if skipped else ""
    require(frames, f"{source.root} has no labelled centre-camera frame.{cause} Check its tables.")
    content.update(ascii([tuple(it) for it in skipped + lost_sides]).encode())
    usable = dataclasses.replace(source, frames=frames, drives=drives, skipped=skipped)
    return Survey(usable, lost_sides, frame_bytes, content.hexdigest()[:16])


def _check(source: Source, at_once: int = 1024) -> Iterator[list[_Checked]]:
    def check_frame(frame: Frame) -> list[_Checked]:
        return [_check_file(source.root / it) if it else _Checked() for it in frame.images]

    total = len(source.frames)
    with ThreadPoolExecutor(usable_cores()) as pool, progress("checking", total) as bar:
        for start in range(0, total, at_once):
            for checks in pool.map(check_frame, source.frames[start : start + at_once]):
                bar.update()
                yield checks


def _check_file(path: Path) -> _Checked:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return _Checked(problem=f"larger than {MAX_FILE_BYTES // 2**20} MiB")
        encoded = path.read_bytes()
    except FileNotFoundError:
        return _Checked(problem="missing")
    except OSError as error:
        return _Checked(problem=f"unreadable: {error.strerror}")
    if cause := damage(encoded):
        return _Checked(problem=f"damaged: {cause}")
    return _Checked(len(encoded), hashlib.sha256(encoded).digest())
