"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(action: str, total: int, done: int = 0, unit: str = "frames") -> "tqdm[Any]":
    """A bar that is lively on a terminal, sparing in a log, silent for quick jobs."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=action,
        total=total,
        initial=done,
        unit=f" {unit}",
        mininterval=interval,
        delay=1,
        leave=False,
    )
