"""Depth and semantic pictures, from each recorder's encoding to the one that datasets hold."""

import io

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from jaxdrive.core.conventions import SEMANTIC_CLASSES
from jaxdrive.core.errors import require
from jaxdrive.core.images import FARTHEST, MAX_PIXELS, UNREADABLE, pack_depth, unpack_depth
from jaxdrive_datasets.carla.codes import CODES
from jaxdrive_datasets.pictures import Content, as_png
from jaxdrive_datasets.recording import BadRowError, LabelMap

UNKNOWN_TAGS = "its tags run from"
_POST_PROCESSED = (88, 200)  # the size that the data-collector's script leaves
_LOG_RANGE = 5.70378  # CARLA's logarithmic view spans a factor of 300.
_PACKED = (None, "packed", "packed-red-high", "data-collector")


def decode_map(task: str, label: LabelMap, content: Content) -> np.ndarray:
    """Our classes, or metres. A bad file raises `BadRowError`, and a wrong encoding stops all."""
    array = _open(content) if isinstance(content, bytes) else content
    array = array.reshape(*array.shape[:2], -1)
    return _metres(array, label) if task == "depth" else _classes(array, label)


def stored_map(task: str, label: LabelMap, content: Content) -> bytes:
    """A PNG: grey levels that are our classes, or depth packed as CARLA packs it."""
    is_packed = label.encoding in _PACKED and label.encoding != "packed-red-high"
    if task == "depth" and is_packed and isinstance(content, bytes):
        return content
    decoded = decode_map(task, label, content)
    return as_png(pack_depth(decoded) if task == "depth" else decoded)


def _open(encoded: bytes) -> np.ndarray:
    try:
        image: Image.Image = Image.open(io.BytesIO(encoded), formats=("PNG",))
        if image.width * image.height > MAX_PIXELS:
            raise BadRowError(f"more than {MAX_PIXELS:,} pixels")
        # A PNG optimiser moves the values into a palette, and orders its entries as it likes.
        return np.asarray(image.convert("RGBA") if image.mode == "P" else image)
    except Image.UnidentifiedImageError:
        raise BadRowError("damaged: not a PNG image") from None
    except UNREADABLE as error:
        raise BadRowError(f"damaged: {error}") from None


def _classes(array: np.ndarray, label: LabelMap) -> UInt8[np.ndarray, "height width"]:
    assert label.encoding
    classes = np.array([SEMANTIC_CLASSES.index(it) for it in CODES[label.encoding].tags], np.uint8)
    is_one_hot = array.shape[-1] == len(classes)
    tags = array.argmax(-1) if is_one_hot else array[..., 0]
    if not (0 <= tags.min() <= tags.max() < len(classes) and (tags % 1 == 0).all()):
        raise BadRowError(
            f"{UNKNOWN_TAGS} {tags.min()} to {tags.max()}, and those of {label.encoding} are whole "
            f"numbers up to {len(classes) - 1}"
        )
    return classes[tags.astype(np.uint8)]


def _metres(array: np.ndarray, label: LabelMap) -> Float[np.ndarray, "height width"]:
    encoding, colours = label.encoding, array[..., :3]
    has_colours = array.shape[-1] >= 3 and array.dtype == np.uint8
    is_grey = array.shape[-1] < 3 or bool((colours == colours[..., :1]).all())
    if encoding in _PACKED:
        require(
            has_colours and (encoding or not is_grey or not np.ptp(colours)),
            f"{label.picture} is not depth packed into three colours, and does not say how it is "
            "scaled. Give --depth-encoding: linear (white is 1,000 m), linear-50 (white is 50 m), "
            "logarithmic (CARLA's), metres, or ignore.",
        )
        if encoding == "data-collector" and array.shape[:2] == _POST_PROCESSED:
            raise BadRowError("post-processing resized it while packed, which corrupts it")
        return unpack_depth(colours[..., ::-1] if encoding == "packed-red-high" else colours)

    require(is_grey, f"{label.picture} is in colour, so it is not {encoding} depth. Try packed.")
    values = array[..., 0].astype(np.float32)
    if np.isnan(values).any() or values.min() < 0:
        raise BadRowError("a depth is negative or not a number")
    if encoding == "metres":
        return values
    level = values / (np.iinfo(array.dtype).max if array.dtype.kind in "ui" else 1)
    require(level.max() <= 1, f"{label.picture} passes 1, so it is not {encoding}. Try metres.")
    if encoding == "logarithmic":
        return FARTHEST * np.exp(_LOG_RANGE * (level - 1))
    return level * (50 if encoding == "linear-50" else FARTHEST)
