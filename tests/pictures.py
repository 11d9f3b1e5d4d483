"""Sources of pictures with classes."""

import gzip
import struct

import numpy as np
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def class_folders(root, counts, suffix=".jpg"):
    """`counts` is by folder. Its pictures are noise on the colour that its name ends with."""
    random = np.random.default_rng(0)
    for folder, count in counts.items():
        (root / folder).mkdir(parents=True)
        colour = next((it for name, it in COLOURS.items() if folder.endswith(name)), 100)
        for number in range(count):
            levels = np.uint8(random.integers(-40, 40, (20 + number % 3, 24, 3)) + colour)
            Image.fromarray(levels).save(root / folder / f"{number:03}{suffix}")
    return root


def idx(path, array):
    content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def digits(root, name, count, suffix=""):
    random = np.random.default_rng(count)
    images = random.integers(256, size=(count, 5, 7), dtype=np.uint8)
    labels = np.arange(count, dtype=np.uint8) % 12
    idx(root / f"{name}-images-idx3-ubyte{suffix}", images)
    idx(root / f"{name}-labels-idx1-ubyte{suffix}", labels)
    return images, labels
