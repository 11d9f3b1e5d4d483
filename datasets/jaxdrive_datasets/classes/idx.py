"""The IDX format: a shape, and then the array's bytes. A file may be gzipped."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from jaxdrive.core.errors import InputError, require

MAX_BYTES = 2**30  # EMNIST's largest has half of this.
_UNSIGNED_BYTES = b"\0\0\x08"


def read_idx(path: Path, axes: int) -> UInt8[np.ndarray, "..."]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            require(
                file.read(4) == _UNSIGNED_BYTES + bytes([axes]),
                f"{path} is not an IDX file of bytes with {axes} axes. Download it again; its "
                "name must end with .gz if it is compressed, and only then.",
            )
            shape = struct.unpack(f">{axes}I", file.read(4 * axes))
            size = math.prod(shape)
            require(0 < size <= MAX_BYTES, f"{path} has shape {shape}. Give 1 byte to 1 GiB.")
            content = file.read(size + 1)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from error
    require(len(content) == size, f"{path} does not hold its shape {shape}. Download it again.")
    return np.frombuffer(content, np.uint8).reshape(shape)
