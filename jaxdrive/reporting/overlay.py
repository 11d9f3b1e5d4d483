"""A saliency map, drawn over the frame that it came from."""

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from jaxdrive.core.images import Crop

_GREEN = (0, 255, 70)


def for_display(raw: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "height width"]:
    """Min-max over the whole map, never by column. A constant map gives zeros."""
    values = raw.astype(np.float32)
    return (values - values.min()) / (np.ptp(values) or 1)


def overlay(frame: Image.Image, raw: Float[np.ndarray, "height width"], crop: Crop) -> Image.Image:
    """The whole frame, green where the map is strong, with an outline of what the model sees."""
    left, top, right, bottom = (round(edge) for edge in crop.box(*frame.size))
    size = max(right - left, 1), max(bottom - top, 1)
    picture = frame.copy()
    picture.paste(_GREEN, (left, top), _opacity(raw, size))
    outline = left, top, left + size[0] - 1, top + size[1] - 1
    ImageDraw.Draw(picture, "RGBA").rectangle(outline, outline=(255, 255, 255, 110))
    return picture


def spotlight(seen: Image.Image, mask: Float[np.ndarray, "height width"]) -> Image.Image:
    """What the model sees, dark where the mask is weakest."""
    return Image.composite(seen, seen.point(lambda level: level // 8), _opacity(mask, seen.size))


def _opacity(raw: Float[np.ndarray, "height width"], size: tuple[int, int]) -> Image.Image:
    levels = Image.fromarray(np.round(255 * for_display(raw)).astype(np.uint8))
    return levels.resize(size, Image.Resampling.BILINEAR)
