"""A dataset's images as a model sees them, through a disposable cache on disk."""

import contextlib
import math
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxdrive.core.images import View
from jaxdrive.core.storage import digest
from jaxdrive_datasets.prepared import Dataset, cache_dir

CACHE_BUDGET = 20 * 2**30
_CHECKSUM_BYTES = 4


class Pixels:
    """Decodes an image once, and reads it back ever after. Images past the budget stream.

    Each slot of the cache file ends with its checksum, so an empty or torn slot is simply a miss,
    and threads and processes share the file without a lock. It is read, not memory-mapped, so that
    a process's memory does not seem to grow with it.
    """

    def __init__(self, dataset: Dataset, view: View, budget: int = CACHE_BUDGET) -> None:
        self.dataset, self.view = dataset, view
        self.shape = (view.height, view.width, 3)
        self._slot_bytes = math.prod(self.shape) + _CHECKSUM_BYTES
        path = cache_dir() / f"{digest(dataset.name, repr(view))}.pixels"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()  # Marks it as recently used.
        self._file = os.open(path, os.O_RDWR)
        wanted = dataset.frames["has_camera"].size * self._slot_bytes
        self._slots = _reserve(path, wanted, budget) // self._slot_bytes

    def __enter__(self) -> "Pixels":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    def read(self, row: int, camera: int = 0) -> UInt8[np.ndarray, "height width 3"]:
        slot = camera * len(self.dataset) + row  # The centre camera has first claim.
        if slot >= self._slots:
            return self.view(self.dataset.image(row, camera))
        offset = slot * self._slot_bytes
        stored = memoryview(os.pread(self._file, self._slot_bytes, offset))
        content = stored[:-_CHECKSUM_BYTES]
        if _checksum(content) == stored[-_CHECKSUM_BYTES:]:
            return np.frombuffer(content, np.uint8).reshape(self.shape)
        image = self.view(self.dataset.image(row, camera))
        with contextlib.suppress(OSError):  # A full disk costs speed, and nothing else.
            os.pwrite(self._file, image.tobytes() + _checksum(image.data), offset)
        return image


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _reserve(path: Path, wanted: int, budget: int) -> int:
    """Sizes the (sparse) file, evicting the least recently used others. Returns its size."""
    held = path.stat().st_size
    size = max(held, min(wanted, budget, shutil.disk_usage(path).free // 2))
    if size > held:
        room = budget - size
        with contextlib.suppress(FileNotFoundError):  # Another process is evicting too.
            others = sorted(set(path.parent.glob("*.pixels")) - {path}, key=os.path.getmtime)
            for other in reversed(others):
                room -= other.stat().st_size
                if room < 0:
                    other.unlink()
        os.truncate(path, size)
    return size
