"""What a run learns about its training frames by counting, before it trains on them."""

import dataclasses
from collections.abc import Collection, Iterator

import numpy as np

from jaxdrive.core.conventions import CLASSES, COMMANDS, MAPS, MIRRORED_COMMANDS
from jaxdrive.core.host import in_parallel
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import Rows, evenly_spaced
from jaxdrive_datasets.prepared import has_label

SAMPLE = 512  # Whatever needs pictures is counted on this many frames, evenly spaced.
Axes = tuple[tuple[float, ...], ...]


@dataclasses.dataclass(frozen=True)
class Statistics:
    means: dict[str, float] = dataclasses.field(default_factory=dict)  # by task
    peaks: dict[str, float] = dataclasses.field(default_factory=dict)  # largest absolute values
    shares: dict[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)  # of classes
    commands: tuple[str, ...] = COMMANDS[:1]  # those that occur, where none counts as follow
    colour_axes: Axes = ()  # the principal axes of RGB, each as long as its standard deviation


def count(
    pixels: Pixels, rows: Rows, tasks: Collection[str], *, colours: bool, mirrored: bool
) -> Statistics:
    """Each of `tasks` must have a label in some row."""
    frames, classes = pixels.dataset.frames[rows], CLASSES | {"label": pixels.dataset.classes}
    means, peaks, shares = {}, {}, {}
    for task in tasks:
        known = has_label(frames, task)
        labels = _maps(pixels, rows[known], task) if task in MAPS else [frames[task][known]]
        if task in classes:
            counts = np.sum([np.bincount(it, minlength=len(classes[task])) for it in labels], 0)
            shares[task] = tuple((counts / counts.sum()).tolist())
        else:
            each = np.array([(it.mean(dtype=float), np.abs(it).max()) for it in labels])
            means[task], peaks[task] = float(each[:, 0].mean()), float(each[:, 1].max())
    given = set(np.maximum(frames["command"], 0).tolist())
    given |= {MIRRORED_COMMANDS[it] for it in given if mirrored}
    commands = tuple(COMMANDS[it] for it in sorted(given))
    return Statistics(means, peaks, shares, commands, _colour_axes(pixels, rows) if colours else ())


def _maps(pixels: Pixels, rows: Rows, task: str) -> Iterator[np.ndarray]:
    return in_parallel(lambda row: pixels.read_map(row, task).ravel(), evenly_spaced(rows, SAMPLE))


def _colour_axes(pixels: Pixels, rows: Rows) -> Axes:
    few_pixels = in_parallel(
        lambda row: pixels.read(row).reshape(-1, 3)[::37] / 255, evenly_spaced(rows, SAMPLE)
    )
    variances, axes = np.linalg.eigh(np.cov(np.concatenate(list(few_pixels)), rowvar=False))
    return tuple(map(tuple, (axes * np.sqrt(np.maximum(variances, 0))).T.tolist()))
