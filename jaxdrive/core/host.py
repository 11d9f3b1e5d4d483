"""What this machine gives the process."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """Under Slurm or `taskset`, fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(function: Callable[[T], R], items: Sequence[T], at_once: int = 256) -> Iterator[R]:
    """`map` on a thread for each core, holding no more than `at_once` results."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(items), at_once):
            yield from pool.map(function, items[start : start + at_once])
