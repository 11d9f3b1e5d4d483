"""Batches of uint8 frames, loaded ahead of the device."""

import contextlib
import functools
import math
from collections.abc import Callable, Collection, Iterator

import grain
import numpy as np

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import CLASSES, MAPS
from jaxdrive.core.host import usable_cores
from jaxdrive.data.balance import Draw
from jaxdrive.data.pixels import MAP_TYPES, Pixels
from jaxdrive.data.splits import Rows
from jaxdrive_datasets.prepared import has_label

_PREFETCH_BYTES = 128 * 2**20


def in_order(pixels: Pixels, rows: Rows, size: int, tasks: Collection[str] = ()) -> Iterator[Batch]:
    """Each row once, from the centre camera. The last batch is padded to the same shape."""

    def load(number: int) -> Batch:
        return load_batch(pixels, rows[number * size : (number + 1) * size], size, 1, tasks)

    return _prefetch(load, range(batch_count(len(rows), size)), size * math.prod(pixels.shape))


def for_training(
    pixels: Pixels,
    draw: Draw,
    size: int,
    *,
    cameras: int,
    seed: int | None,
    steps: range,
    tasks: Collection[str] = (),
) -> Iterator[Batch]:
    """The batches of those training steps, each a function of the seed and its step alone.

    With no seed they go round the rows in order, each starting where the last one ended.
    """
    steps_per_epoch = batch_count(len(draw), size)

    @functools.lru_cache(2)
    def order(epoch: int) -> Rows:
        rows, taken = draw.epoch(seed or 0, epoch), steps_per_epoch * size
        rows = np.roll(np.sort(rows), -epoch * taken) if seed is None else rows
        # Padding would distort batch statistics, so the last batch wraps around instead.
        return np.resize(rows, taken)

    def load(step: int) -> Batch:
        epoch, number = divmod(step, steps_per_epoch)
        rows = order(epoch)[number * size : (number + 1) * size]
        return load_batch(pixels, rows, size, cameras, tasks)

    return _prefetch(load, steps, size * cameras * math.prod(pixels.shape))


def blank(pixels: Pixels, size: int, cameras: int = 1, tasks: Collection[str] = ()) -> Batch:
    """All padding: something to compile for."""
    return load_batch(pixels, np.arange(0), size, cameras, tasks)


def batch_count(frames: int, size: int) -> int:
    return math.ceil(frames / size)


def load_batch(
    pixels: Pixels, rows: Rows, size: int, cameras: int, tasks: Collection[str] = ()
) -> Batch:
    """With the labels of `tasks`, and always those of steering, which augmentation corrects."""
    is_real = np.arange(size) < len(rows)
    rows = np.resize(rows, size)
    frames = pixels.dataset.frames[rows]
    has_camera = frames["has_camera"][:, :cameras] & is_real[:, None]
    images = np.zeros((size, cameras, *pixels.shape), np.uint8)
    for place, camera in np.argwhere(has_camera).tolist():
        images[place, camera] = pixels.read(int(rows[place]), camera)
    known = {task: has_label(frames, task) & is_real for task in ("steer", *tasks)}
    return Batch(
        images=images,
        has_camera=has_camera,
        speed=np.nan_to_num(frames["speed"]).astype(np.float32),
        command=np.maximum(frames["command"], 0).astype(np.int32),
        labels={task: _labels(pixels, rows, task, it) for task, it in known.items()},
        has_label=dict(known),
        frame=rows.astype(np.int32),
        is_real=is_real,
    )


def _labels(pixels: Pixels, rows: Rows, task: str, known: np.ndarray) -> np.ndarray:
    if task not in MAPS:
        labels = np.where(known, pixels.dataset.frames[task][rows], 0)
        return labels.astype(np.int32 if task in (*CLASSES, "label") else np.float32)
    maps = np.zeros((len(rows), *pixels.shape[:2]), MAP_TYPES[task])
    for place in np.flatnonzero(known):
        maps[place] = pixels.read_map(int(rows[place]), task)
    return maps


def _prefetch(load: Callable[[int], Batch], numbers: range, batch_bytes: int) -> Iterator[Batch]:
    ahead = int(np.clip(_PREFETCH_BYTES // batch_bytes, 2, 2 * usable_cores()))
    options = grain.ReadOptions(num_threads=min(usable_cores(), ahead), prefetch_buffer_size=ahead)
    batches = grain.MapDataset.source(numbers).map(load).to_iter_dataset(options)
    with contextlib.closing(iter(batches)) as iterator:
        yield from iterator
