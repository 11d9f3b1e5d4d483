"""Batches of uint8 frames, loaded ahead of the device."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator

import grain
import numpy as np

from jaxdrive.core.batch import Batch
from jaxdrive.core.host import usable_cores
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import Rows

_PREFETCH_BYTES = 128 * 2**20


def in_order(pixels: Pixels, rows: Rows, size: int) -> Iterator[Batch]:
    """Each row once, from the centre camera. The last batch is padded to the same shape."""

    def load(number: int) -> Batch:
        return load_batch(pixels, rows[number * size : (number + 1) * size], size, cameras=1)

    return _prefetch(load, range(batch_count(rows, size)), size * math.prod(pixels.shape))


def shuffled(
    pixels: Pixels, rows: Rows, size: int, *, cameras: int, seed: int, steps: range
) -> Iterator[Batch]:
    """The batches of those training steps, each a function of the seed and its step alone."""
    steps_per_epoch = batch_count(rows, size)

    @functools.lru_cache(2)
    def order(epoch: int) -> Rows:
        # Padding would distort batch statistics, so the last batch wraps around instead.
        return np.resize(
            np.random.default_rng([seed, epoch]).permutation(rows), steps_per_epoch * size
        )

    def load(step: int) -> Batch:
        epoch, number = divmod(step, steps_per_epoch)
        return load_batch(pixels, order(epoch)[number * size : (number + 1) * size], size, cameras)

    return _prefetch(load, steps, size * cameras * math.prod(pixels.shape))


def blank(pixels: Pixels, size: int, cameras: int = 1) -> Batch:
    """All padding: something to compile for."""
    return load_batch(pixels, np.arange(0), size, cameras)


def batch_count(rows: Rows, size: int) -> int:
    return math.ceil(len(rows) / size)


def load_batch(pixels: Pixels, rows: Rows, size: int, cameras: int) -> Batch:
    is_real = np.arange(size) < len(rows)
    rows = np.resize(rows, size)
    frames = pixels.dataset.frames[rows]
    has_camera = frames["has_camera"][:, :cameras] & is_real[:, None]
    images = np.zeros((size, cameras, *pixels.shape), np.uint8)
    for place, camera in np.argwhere(has_camera).tolist():
        images[place, camera] = pixels.read(int(rows[place]), camera)
    return Batch(
        images=images,
        has_camera=has_camera,
        speed=np.nan_to_num(frames["speed"]).astype(np.float32),
        labels={"steer": np.nan_to_num(frames["steer"]).astype(np.float32)},
        has_label={"steer": np.isfinite(frames["steer"]) & is_real},
        frame=rows.astype(np.int32),
        is_real=is_real,
    )


def _prefetch(load: Callable[[int], Batch], numbers: range, batch_bytes: int) -> Iterator[Batch]:
    ahead = int(np.clip(_PREFETCH_BYTES // batch_bytes, 2, 2 * usable_cores()))
    options = grain.ReadOptions(num_threads=min(usable_cores(), ahead), prefetch_buffer_size=ahead)
    batches = grain.MapDataset.source(numbers).map(load).to_iter_dataset(options)
    with contextlib.closing(iter(batches)) as iterator:
        yield from iterator
