"""Each command's peak memory and time, on a recording and on ten copies of it.

    python experiments/benchmarks/memory.py RECORDING

It prints the table in docs/performance.md. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def copies_of(recording, folder, count):
    for number in range(count):
        (folder / str(number)).mkdir(parents=True)
        for entry in recording.resolve().iterdir():
            (folder / str(number) / entry.name).symlink_to(entry)
    return folder


def measured(*arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "jaxdrive", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return f"{usage.ru_maxrss * 1024 / 1e6:,.0f} MB, {time.perf_counter() - started:.0f} s"


def column(recording, count):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TFDS_DATA_DIR"] = f"{scratch}/tfds"
        source, run = copies_of(recording, Path(scratch, "source"), count), Path(scratch, "run")
        return {
            "`prepare`": measured("prepare", source),
            "`train`, one epoch": measured("train", source, "--out", run, "--epochs", 1),
            "`evaluate`, every frame": measured("evaluate", run, source),
            "`explain`, every frame": measured("explain", run, source),
            "`report`": measured("report", run),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recording", type=Path)
    recording = parser.parse_args().recording
    once, tenfold = column(recording, 1), column(recording, 10)
    print("| | One copy | Ten copies |\n|---|--:|--:|")
    for name in once:
        print(f"| {name} | {once[name]} | {tenfold[name]} |")
