"""From an image file's bytes to a model's pixels: the one definition."""

import dataclasses
import io
import math

import numpy as np
from jaxtyping import Float, Shaped, UInt8
from PIL import ExifTags, Image, ImageOps

from jaxdrive.core.errors import require

MAX_PIXELS = 40_000_000  # 8K video has 33 million.
FARTHEST = 1000.0  # metres, in CARLA's depth pictures
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
_DEPTH_STEPS = 2**24 - 1


@dataclasses.dataclass(frozen=True)
class Crop:
    """The part of a frame that a model sees, in fractions of the frame, from its top left."""

    top: float = 0.0
    bottom: float = 1.0
    left: float = 0.0
    right: float = 1.0

    def __post_init__(self) -> None:
        require(
            0 <= self.top < self.bottom <= 1 and 0 <= self.left < self.right <= 1,
            f"{self} is empty or outside the frame. Give fractions from 0 to 1, "
            "with top less than bottom and left less than right.",
        )

    def box(self, width: float, height: float) -> tuple[float, float, float, float]:
        return self.left * width, self.top * height, self.right * width, self.bottom * height


@dataclasses.dataclass(frozen=True)
class View:
    """A crop, and the size in pixels that it is resized to."""

    crop: Crop
    height: int
    width: int

    @property
    def whole_size(self) -> tuple[int, int]:
        """The width and height of a frame whose crop has as many pixels as this view."""
        return (
            math.ceil(self.width / (self.crop.right - self.crop.left)),
            math.ceil(self.height / (self.crop.bottom - self.crop.top)),
        )

    def __call__(self, encoded: bytes) -> UInt8[np.ndarray, "height width 3"]:
        image = _open(encoded)
        size = (self.width, self.height)
        if _is_turned(image):
            image.draft("RGB", (max(self.whole_size),) * 2)
            image = ImageOps.exif_transpose(image)
        # A large JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        reduced = image.draft("RGB", self.whole_size)
        box = self.crop.box(*(reduced[1][2:] if reduced else image.size))
        return np.asarray(_as_rgb(image).resize(size, Image.Resampling.BILINEAR, box))

    def label_map(self, task: str, encoded: bytes) -> Shaped[np.ndarray, "height width"]:
        """Classes or metres, from the nearest pixel: a blend of two is neither."""
        image = _open(encoded)
        left, top, right, bottom = self.crop.box(*image.size)
        rows, columns = (
            (start + (np.arange(count) + 0.5) * (stop - start) / count).astype(int)
            for start, stop, count in [(top, bottom, self.height), (left, right, self.width)]
        )
        picked = np.asarray(_as_rgb(image) if task == "depth" else image)[np.ix_(rows, columns)]
        return unpack_depth(picked) if task == "depth" else picked


def unpack_depth(colours: UInt8[np.ndarray, "*size channels"]) -> Float[np.ndarray, "*size"]:
    """Metres, from CARLA's 24 bits, of which red is the lowest eight."""
    red, green, blue = (colours[..., channel].astype(np.float32) for channel in range(3))
    return (red + 256 * green + 65536 * blue) * np.float32(FARTHEST / _DEPTH_STEPS)


def pack_depth(metres: Float[np.ndarray, "*size"]) -> UInt8[np.ndarray, "*size 3"]:
    steps = np.rint(np.minimum(metres.astype(float) / FARTHEST, 1) * _DEPTH_STEPS).astype(np.uint32)
    return np.stack([steps, steps >> 8, steps >> 16], -1).astype(np.uint8)


def size_of(encoded: bytes) -> tuple[int, int]:
    """Width and height."""
    return _open(encoded).size


def decode(encoded: bytes) -> Image.Image:
    """The whole frame, upright and in RGB."""
    image = _open(encoded)
    return _as_rgb(ImageOps.exif_transpose(image) if _is_turned(image) else image)


def on_grey(encoded: bytes) -> UInt8[np.ndarray, "height width 3"] | None:
    """A picture with clear parts, over a ground that shows black and white drawings alike."""
    if not (image := _open(encoded)).has_transparency_data:
        return None
    ground = Image.new("RGBA", image.size, "grey")
    return np.asarray(Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB"))


def damage(encoded: bytes) -> str | None:
    """Why these bytes are not a usable image, or None if they are."""
    try:
        image = _open(encoded)
        if image.width * image.height > MAX_PIXELS:
            return f"more than {MAX_PIXELS:,} pixels"
        image.draft("L", (1, 1))  # Still reads every block.
        image.load()
    except Image.UnidentifiedImageError:
        return "not a JPEG or PNG image"
    except UNREADABLE as error:
        return str(error)
    return None


def _open(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded), formats=("JPEG", "PNG"))


def _is_turned(image: Image.Image) -> bool:
    """A phone stores a photo as its sensor lay, and notes which way is up."""
    return "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # Pillow would clip these to white, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")
