"""Fetching a recording's pictures, from their own files or from arrays in HDF5 and IDX files."""

import functools
import io
import math
import threading
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image

from jaxdrive.core.images import MAX_PIXELS
from jaxdrive_datasets.classes.idx import read_idx
from jaxdrive_datasets.recording import BadRowError, Picture, Slice

MAX_FILE_BYTES = 128 * 2**20
Content = bytes | np.ndarray


class Pictures:
    """Safe to share between threads. A picture that cannot be had raises `BadRowError`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # An open array keeps its last chunk, which may hold many frames.
        self._array = functools.lru_cache(8)(self._open_array)
        self._reading = threading.Lock()

    def fetch(self, picture: Picture) -> Content:
        try:
            if isinstance(picture, Slice):
                return self._slice(picture)
            path = self._root / picture
            if path.stat().st_size > MAX_FILE_BYTES:
                raise BadRowError(f"larger than {MAX_FILE_BYTES // 2**20} MiB")
            return path.read_bytes()
        except FileNotFoundError, IndexError:
            raise BadRowError("missing") from None
        except (OSError, KeyError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BadRowError(f"unreadable: {cause}") from None

    def _slice(self, picture: Slice) -> np.ndarray:
        with self._reading:
            array = self._array(picture.file, picture.array)
            shape = getattr(array, "shape", None) or ()
            is_picture = len(shape) in (3, 4) and 0 < math.prod(shape[1:]) <= 3 * MAX_PIXELS
            if not is_picture or array.dtype.kind not in "buif":
                raise BadRowError(f"its shape {shape} is not that of pictures")
            return array[picture.place]

    def _open_array(self, file: str, array: str) -> Any:
        if not array:
            grey = read_idx(self._root / file, 3)
            return np.broadcast_to(grey[..., None], (*grey.shape, 3))
        return h5py.File(self._root / file, locking=False, rdcc_nbytes=2**27)[array]


def as_colours(array: np.ndarray) -> np.ndarray:
    """A camera's image, from an array of any type that holds levels from 0 to 255."""
    if array.shape[2:] not in [(3,), (4,)] or not 0 <= array.min() <= array.max() <= 255:
        raise BadRowError("not an RGB image with levels from 0 to 255")
    if array.dtype.kind == "f" and 0 < array.max() <= 1:
        raise BadRowError("its levels run from 0 to 1, not to 255")
    return array.astype(np.uint8)


def as_png(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
