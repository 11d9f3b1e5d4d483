"""What this machine gives the process."""

import os


def usable_cores() -> int:
    """Under Slurm or `taskset`, fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
