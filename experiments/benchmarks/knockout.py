"""Times a sweep over PilotNet's 236 channels beside Captum, and prints docs/performance.md's row.

    python experiments/benchmarks/knockout.py RUN

RUN is of the preset `pilotnet`. The sides take turns in one process, from the same weights.
jaxdrive's side is the whole of `knockout`, from reading and compiling to its picture. Captum's has
its frames normalised and in memory. On a GPU, give --frames 1124.
"""

import argparse
import functools
import os
import shutil
import statistics
import tempfile
import time

import jax
import numpy as np
import torch
import torch_device
from captum import attr
from flax.traverse_util import flatten_dict
from saliency import Head, normalise, rate
from torch_pilotnet import PilotNet

import jaxdrive
from jaxdrive.core.devices import Hardware
from jaxdrive.data.pixels import Pixels
from jaxdrive.data.splits import evenly_spaced
from jaxdrive.pipeline.selection import select
from jaxdrive.runs.run import Run

# Captum's frames in a batch and, within it, channels at once.
SETTINGS = {"cpu": [(1, 12), (4, 4), (16, 1), (16, 4)], "cuda": [(64, 12), (512, 1), (512, 4)]}


@torch.inference_mode()
def captum_sweep(head, frames, setting):
    """The mean size of the change that each channel's loss makes, by its name in jaxdrive."""
    size, at_once = setting
    changes = {}
    for number, layer in enumerate(head.convs[1::2], 1):
        count = head.convs[2 * number - 2].out_channels
        groups = torch.arange(count, device=frames.device).view(1, -1, 1, 1)
        ablate = functools.partial(
            attr.LayerFeatureAblation(head, layer).attribute,
            layer_mask=groups,
            perturbations_per_eval=at_once,
        )
        batches = (it.contiguous(memory_format=torch.channels_last) for it in frames.split(size))
        each = torch.cat([ablate(it)[:, :, 0, 0] for it in batches]).abs().mean(0).tolist()
        changes |= {f"conv{number}:{channel}": it for channel, it in enumerate(each)}
    return changes


def compare(run, count, repeats, device):
    variables, selection = run.best_weights().variables, select(run, None)
    with Pixels(selection.dataset, run.view) as pixels:
        levels = np.stack([pixels.read(it) for it in evenly_spaced(selection.rows, count)])
    frames = normalise(run.recipe.layers, levels / np.float32(255))[:, 0].to(device)
    model = PilotNet(flatten_dict(variables["params"]["network"], sep="/"), device)
    head = Head(model.requires_grad_(False), run.data.steer_scale)

    settings = SETTINGS[device.type]
    few = frames[: max(size for size, _ in settings)]
    tries = [functools.partial(captum_sweep, head, setting=it) for it in settings]
    best = np.argmax([rate(it, few) for it in tries])
    turns = []
    for _ in range(repeats):
        started = time.perf_counter()
        ours = jaxdrive.knockout(run.folder, limit=count).channels
        between = time.perf_counter()
        theirs = tries[best](frames)
        turns.append((between - started, time.perf_counter() - between))
    fast, slow = (statistics.median(it) for it in zip(*turns, strict=True))
    error = max(abs(it.size - theirs[name]) for name, it in ours.items()) / max(theirs.values())
    print("| | jaxdrive | Captum | Ratio |\n|---|--:|--:|--:|")
    job = f"{len(ours)} channels, {len(frames)} frames"
    print(f"| {job} | {fast:.1f} s | {slow:.1f} s | {slow / fast:.2f}x |")
    print(f"\nCaptum's batches are {settings[best]}. Effects differ by {error:.0e} of the largest.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--frames", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The two sides share a GPU.
    Hardware.available()
    device = torch_device.beside(jax.default_backend())
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(options.run, f"{scratch}/run", ignore=shutil.ignore_patterns("maps"))
        compare(Run.open(copy), options.frames, options.repeats, device)
