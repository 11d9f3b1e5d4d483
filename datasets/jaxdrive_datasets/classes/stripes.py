"""Three classes of 12x12 pictures: a noisy grey band at the top, in the middle or at the bottom."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from jaxdrive.core.storage import replacing, write_text
from jaxdrive_datasets.classes import photos

NAME = "stripes"
SIZE, CLASSES = 12, ("top", "middle", "bottom")
# Pictures of each class, and the share of their pixels that are wrong.
_PARTS = {"train": (50, 0.05), "validation": (10, 0.1), "test": (10, 0.1)}
_GREY = 128
_MARK = ".jaxdrive-stripes"


def draw(
    random: np.random.RandomState, labels: Int[np.ndarray, "count"], noise: float
) -> UInt8[np.ndarray, "count height width"]:
    is_band = np.arange(SIZE) * len(CLASSES) // SIZE == labels[:, None]
    is_wrong = random.uniform(size=(len(labels), SIZE, SIZE)) < noise
    return (is_band[..., None] != is_wrong).astype(np.uint8) * _GREY


def write(folder: Path) -> Path:
    """The same files on every machine: RandomState's stream is fixed, and nothing is compressed."""
    random = np.random.RandomState(0)
    for part, (count, noise) in _PARTS.items():
        labels = np.arange(count * len(CLASSES)) % len(CLASSES)
        for number, picture in enumerate(draw(random, labels, noise)):
            if not (path := folder / part / CLASSES[labels[number]] / f"{number:03}.png").exists():
                with replacing(path) as file:
                    Image.fromarray(picture).save(file, "PNG", compress_level=0)
    write_text(folder / _MARK, "")
    return folder


LAYOUT = dataclasses.replace(
    photos.LAYOUT,
    name=NAME,
    description=f"the name {NAME}, for generated pictures",
    is_marked=lambda recording: _MARK in recording.names,
)
