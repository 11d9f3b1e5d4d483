"""A saliency map, drawn over the frame that it came from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter1d

from jaxdrive.core.images import Crop, decode

Raw = Float[np.ndarray, "_height _width"]

GREEN, ORANGE, BLUE = (0, 255, 70), (255, 120, 0), (0, 170, 255)
_SHADES = 31  # each way from zero
_OPACITY = 190  # of 255, so that the scene shows through a saturated map
_TINY = 48  # pixels a side
_GLIDE = 10  # frames; the standard deviation of a Gaussian
_STRONG = 99.5  # percentile. A gradient's few largest values would leave the rest invisible.


class Scale(NamedTuple):
    """The values that are drawn clear and solid. With a sign, so is `-solid`."""

    clear: float
    solid: float
    is_signed: bool = False

    @classmethod
    def of_one(cls, raw: Raw, is_signed: bool = False) -> "Scale":
        """Over the whole map, never by column."""
        if is_signed:
            return cls(0.0, _strong(raw), is_signed)
        return cls(float(raw.min()), float(raw.max()))

    @classmethod
    def gliding(cls, maps: Iterable[Raw], is_signed: bool) -> list["Scale"]:
        """One for each map, which follows their strength as slowly as a camera's exposure.

        Scaling each map by itself would flicker, and one scale would hide whole stretches.
        """
        floors, peaks = np.array([(np.abs(it).min(), _strong(it)) for it in maps], float).T
        is_lit = peaks > 0
        peaks[~is_lit] = 1
        columns = [is_lit, np.log(peaks), floors / peaks * (not is_signed)]
        weight, *sums = gaussian_filter1d(np.stack(columns), _GLIDE, mode="constant")
        level, floor = np.divide(sums, np.where(weight > 0, weight, 1))
        return [cls(low * it, it, is_signed) for it, low in zip(np.exp(level), floor, strict=True)]

    def __call__(self, raw: Raw) -> Raw:
        levels = (raw.astype(float) - self.clear) / (self.solid - self.clear or 1)
        return levels.clip(-1 if self.is_signed else 0, 1)


def _strong(raw: Raw) -> float:
    sizes = np.abs(raw, dtype=float)
    return float(np.percentile(sizes, _STRONG) or sizes.max())


def for_display(raw: Raw) -> Raw:
    """Min-max. A constant map gives zeros."""
    return Scale.of_one(raw)(raw)


def tint(raw: Raw, scale: Scale) -> Image.Image:
    """Green where an unsigned map is strong. With a sign, orange raises and blue lowers."""
    shades = np.arange(-_SHADES, _SHADES + 1)
    colours = np.where(shades[:, None] < 0, BLUE, ORANGE if scale.is_signed else GREEN)
    palette = np.column_stack([colours, _OPACITY * np.abs(shades) // _SHADES]).astype(np.uint8)
    picture = Image.fromarray((np.rint(_SHADES * scale(raw)) + _SHADES).astype(np.uint8))
    picture.putpalette(palette.tobytes(), "RGBA")
    return picture


def fitted(encoded: bytes, side: int) -> Image.Image:
    """A frame of at most that size. A tiny one is enlarged, and keeps its pixels sharp."""
    frame = decode(encoded)
    frame.thumbnail((side, side))
    if max(frame.size) > _TINY:
        return frame
    return ImageOps.scale(frame, max(4 * _TINY // max(frame.size), 1), Image.Resampling.NEAREST)


def overlay(frame: Image.Image, raw: Raw, crop: Crop, scale: Scale | None = None) -> Image.Image:
    """The whole frame under its map, with an outline of what the model sees."""
    left, top, right, bottom = (round(edge) for edge in crop.box(*frame.size))
    size = max(right - left, 1), max(bottom - top, 1)
    colour = tint(raw, scale or Scale.of_one(raw)).convert("RGBA")
    colour = colour.resize(size, Image.Resampling.BILINEAR)
    picture = frame.copy()
    picture.paste(colour, (left, top), colour)
    outline = left, top, left + size[0] - 1, top + size[1] - 1
    ImageDraw.Draw(picture, "RGBA").rectangle(outline, outline=(255, 255, 255, 110))
    return picture


def spotlight(seen: Image.Image, mask: Raw) -> Image.Image:
    """What the model sees, dark where the mask is weakest."""
    levels = Image.fromarray(np.round(255 * for_display(mask)).astype(np.uint8))
    opacity = levels.resize(seen.size, Image.Resampling.BILINEAR)
    return Image.composite(seen, seen.point(lambda level: level // 8), opacity)


def key_for(target: str, is_signed: bool) -> str:
    """What the colours mean."""
    if not is_signed:
        return "green is strong"
    if target == "steer":
        return "orange pushes right, blue left"
    return f"orange raises {target}, blue lowers it"
