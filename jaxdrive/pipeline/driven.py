"""Gather what a run's benchmarks left behind, for its report."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import PyTree

from jaxdrive.core.batch import AnyArray, Observation
from jaxdrive.core.devices import Hardware
from jaxdrive.core.resampling import resample
from jaxdrive.driving import results as stored
from jaxdrive.driving.result_files import MEASUREMENTS, TownResults, read_measurements
from jaxdrive.pipeline.score import score
from jaxdrive.reporting.drives import Drive, animation, route_map
from jaxdrive.reporting.page import Driven
from jaxdrive.runs.run import Run, Weights
from jaxdrive.saliency.driver import method_named, observation_explainer
from jaxdrive.simulators.maps import REVISION


def benchmarks_of(run: Run, weights: Weights, hardware: Hardware) -> Iterator[Driven]:
    """Those that these weights drove, in this world."""
    explain = observation_explainer(method_named("vbp"), run.read, run.saliency_target)

    def saliency(variables: PyTree, frame: stored.Clip) -> AnyArray:
        image = resample(run.view, frame.image)
        return explain(variables, Observation.of_levels(image, frame.speed, frame.command)).values

    compiled = hardware.compile_map(saliency)
    for manifest in sorted(run.benchmarks.glob(f"*/{stored.MANIFEST}")):
        results = stored.Results.open(manifest.parent)
        if (results.settings.driver, results.settings.world) != (weights.digest, REVISION):
            continue
        towns = {it: TownResults(results.folder_of(it)) for it in sorted(results.planned)}
        if not any(it.outcomes for it in towns.values()):
            continue
        drives = {
            name: list(_drives(results, name, it)) for name, it in towns.items() if it.outcomes
        }
        clip = None
        if frames := results.clip():
            # One size for all clips compiles once, and divides among the devices.
            rows = np.arange(stored.CLIP_FRAMES + -stored.CLIP_FRAMES % len(hardware.devices))
            padded = stored.Clip(*(it.take(rows, 0, mode="wrap") for it in frames))
            maps = np.asarray(compiled(weights.variables, padded))[: len(frames.speed)]
            clip = animation(frames, maps, run.view.crop)
        yield Driven(results.folder, score(results.folder), len(drives), route_map(drives), clip)


def _drives(results: stored.Results, name: str, town: TownResults) -> Iterator[Drive]:
    if (path := results.folder_of(name) / MEASUREMENTS).exists():
        for key, measured in read_measurements(path, skipped=[]):
            if key in town.outcomes:
                yield Drive(town.outcomes[key], np.stack([measured["pos_x"], measured["pos_y"]]))
