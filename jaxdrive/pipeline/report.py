"""Gather a run's scores, curves, maps and drives into one page."""

import dataclasses
import operator
from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import CLASSES
from jaxdrive.core.devices import Hardware
from jaxdrive.core.storage import StrPath, replacing, write_text
from jaxdrive.data.pixels import Pixels
from jaxdrive.models.attention import SPATIAL_MASK
from jaxdrive.pipeline.driven import benchmarks_of
from jaxdrive.pipeline.evaluate import score_selection
from jaxdrive.pipeline.selection import select
from jaxdrive.reporting.examples import choose_examples
from jaxdrive.reporting.page import Shown, render_page
from jaxdrive.runs.run import Run
from jaxdrive.saliency.driver import frame_explainer, method_named
from jaxdrive.training.inference import Pass
from jaxdrive.training.metrics import Evaluation


@dataclasses.dataclass(frozen=True)
class Report:
    report: Path
    evaluation: Evaluation


def report(run: StrPath) -> Report:
    """Writes `report.html` in the run. All of it is computed afresh from the best weights."""
    hardware = Hardware.available()
    opened = Run.open(run)
    weights = opened.best_weights()
    hardware = hardware.holding(weights.size)
    selection = select(opened, None)
    dataset, rows = selection.dataset, selection.rows
    evaluation = score_selection(opened, weights, selection, hardware)

    examples = choose_examples(evaluation.predictions, dataset.frames["steer"][rows], rows)
    explain_frame = frame_explainer(method_named("vbp"), opened.read, opened.saliency_target)
    tasks, variables = opened.data.tasks, weights.variables

    def show(variables: PyTree, frame: Batch) -> PyTree:
        values = {
            name: value.argmax(-1) if name in CLASSES else value
            for name, value in opened.read(variables, frame.observe()).items()
            if name in tasks or name.endswith(SPATIAL_MASK)
        }
        return frame, explain_frame(variables, frame).values, values

    with Pixels(dataset, opened.view) as pixels:
        chosen = np.array([example.row for example in examples])
        results = Pass(hardware.compile_map(show), variables, pixels, chosen, hardware, tasks)(
            variables
        )
    shown = [
        Shown(example, *jax.tree.map(operator.itemgetter((place, ...)), results))
        for place, example in enumerate(examples)
    ]

    benchmarks = list(benchmarks_of(opened, weights, hardware))
    for driven in benchmarks:
        if driven.routes:
            with replacing(driven.folder / "routes.png") as file:
                driven.routes.savefig(file, format="png")
        if driven.clip:
            with replacing(driven.folder / "clip.webp") as file:
                file.write(driven.clip)

    path = opened.folder / "report.html"
    write_text(path, render_page(opened, dataset, evaluation, shown, benchmarks))
    return Report(path, evaluation)
