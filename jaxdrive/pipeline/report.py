"""Gather a run's scores, curves and maps into one page."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxdrive.core.devices import Hardware
from jaxdrive.core.storage import StrPath, write_text
from jaxdrive.data.pixels import Pixels
from jaxdrive.pipeline.evaluate import score_selection
from jaxdrive.pipeline.selection import select
from jaxdrive.reporting.examples import choose_examples
from jaxdrive.reporting.page import render_page
from jaxdrive.runs.run import Run
from jaxdrive.saliency.driver import compile_explainer, method_named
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
    selection = select(opened, None)
    dataset, rows = selection.dataset, selection.rows
    evaluation = score_selection(opened, weights, selection, hardware)

    examples = choose_examples(evaluation.predictions, dataset.frames["steer"][rows], rows)
    explainer = compile_explainer(method_named("vbp"), opened.model.apply, "steer", hardware)
    with Pixels(dataset, opened.view) as pixels:
        shown = np.array([example.row for example in examples])
        maps = Pass(explainer, weights.variables, pixels, shown, hardware)(weights.variables)

    path = opened.folder / "report.html"
    write_text(path, render_page(opened, dataset, evaluation, examples, maps.values))
    return Report(path, evaluation)
