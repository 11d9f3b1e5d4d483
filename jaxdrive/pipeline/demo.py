"""From nothing to a car that drives: record, train, explain, drive and report."""

import dataclasses
import logging
from pathlib import Path

from jaxdrive.core.errors import require
from jaxdrive.core.storage import StrPath, claim
from jaxdrive.pipeline.benchmark import Benchmark, benchmark
from jaxdrive.pipeline.collect import Collection, collect
from jaxdrive.pipeline.explain import Explanation, explain
from jaxdrive.pipeline.report import report
from jaxdrive.pipeline.train import Training, train
from jaxdrive.runs.presets import preset_named
from jaxdrive.runs.recipe import Recipe
from jaxdrive.runs.run import MANIFEST
from jaxdrive.training.metrics import Evaluation

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Demo:
    collect: Collection
    train: Training
    evaluate: Evaluation
    explain: Explanation
    benchmark: Benchmark
    report: Path

    def as_text(self) -> str:
        return f"{self.benchmark.as_text()}\nOpen {self.report} to watch it drive."


def demo(
    out: StrPath = "runs/demo",
    *,
    preset: str | Recipe = "mta-tiny",
    frames: int = 7500,
    routes: int = 20,
) -> Demo:
    """`out` becomes a run, with its recording beside it. The same call resumes."""
    run = Path(out).expanduser().resolve()
    recipe = preset_named(preset) if isinstance(preset, str) else preset
    source = Path(f"{run}-recording")
    with claim(run, MANIFEST):  # A wrong folder is refused before anything is recorded.
        is_ours = not (run / MANIFEST).exists() or source.exists()
        require(is_ours, f"{out} holds a run that is not a demo's. Give --out a new folder.")
    _log.info(f"1/4 Recording {frames:,} frames of the expert in town-a")
    recording = collect("town-a", source, frames=frames, traffic=["regular"])
    _log.info("2/4 Learning from them")
    training = train(recording.source, run, recipe)
    _log.info(f"3/4 Driving {routes} routes with one turn each")
    driving = benchmark(run, routes=routes, tasks=["one-turn"], conditions=["training"])
    _log.info("4/4 Explaining the model, and writing the report")
    explanation, written = explain(run), report(run)
    return Demo(recording, training, written.evaluation, explanation, driving, written.report)
