"""Times a study of PilotNet seeds beside as many PyTorch runs, for docs/performance.md.

    python experiments/benchmarks/studies.py SOURCE

The clock runs from each process's start to its end. jaxdrive starts from the JPEGs too: it builds
the dataset, and it also scores each seed and writes the study's page. Half of PyTorch's runs come
before it and half after, so both meet the same machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from pilotnet import PEER, write_job

import jaxdrive
from jaxdrive.core.host import usable_cores
from jaxdrive.runs.run import Run


def seconds(commands, at_once=1):
    def run(command):
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)

    started = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, commands))
    return time.perf_counter() - started


def peer_seconds(job, seeds, setting):
    at_once, workers, threads = setting
    command = [PEER, "train", job, "--backend", jax.default_backend()]
    command += ["--workers", workers, "--threads", threads]
    return seconds([[*command, "--seed", it] for it in seeds], at_once)


def fastest_setting(job, seeds):
    """Runs at once, and each one's workers and threads: the best, on one epoch."""
    cores = usable_cores()
    many = min(cores, seeds // 2)
    settings = [(1, 0, cores), (1, cores // 2, cores // 2 or 1), (many, 0, cores // many)]
    if jax.default_backend() != "cpu":
        settings = [(1, cores, 1), (many, cores // many, 1)]
    each = [peer_seconds(job, range(it[0]), it) / it[0] for it in settings]
    print("PyTorch, seconds a run:", dict(zip(settings, each, strict=True)), file=sys.stderr)
    return settings[np.argmin(each)]


def compare(source, scratch, seeds, epochs):
    job = scratch / "job.npz"
    write_job(job, Run.open(jaxdrive.train(source, scratch / "run", epochs=1).run), source)
    setting = fastest_setting(job, seeds)
    np.savez(job, **dict(np.load(job)) | {"epochs": epochs})
    shutil.rmtree(os.environ["TFDS_DATA_DIR"])

    study = ["-m", "jaxdrive", "ablate", "seeds", source, "--out", scratch / "study"]
    theirs = peer_seconds(job, range(seeds // 2), setting)
    ours = seconds([[*study, "--seeds", seeds, "--epochs", epochs]])
    theirs += peer_seconds(job, range(seeds // 2, seeds), setting)
    print("| | jaxdrive | PyTorch | Ratio |\n|---|--:|--:|--:|")
    print(
        f"| {seeds} seeds, {epochs} epochs | {ours:.0f} s | {theirs:.0f} s | {theirs / ours:.2f}x |"
    )
    print(f"\nPyTorch's runs at once, workers and threads: {setting}\n")
    print((scratch / "study" / "results.md").read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=13, help="Challenge 2's default.")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share a GPU.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TFDS_DATA_DIR"] = f"{scratch}/data"
        compare(options.source, Path(scratch), options.seeds, options.epochs)
