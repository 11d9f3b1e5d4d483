"""Score a run's steering beside trivial baselines."""

import dataclasses

import numpy as np

from jaxdrive.core.devices import Hardware
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath
from jaxdrive.data.pixels import Pixels
from jaxdrive.pipeline.selection import Selection, count_seen, select
from jaxdrive.runs.run import Run, Weights
from jaxdrive.training.inference import Pass, compile_predictor
from jaxdrive.training.metrics import Evaluation, compare


def evaluate(run: StrPath, source: StrPath | None = None) -> Evaluation:
    """Scores the run's best weights on its held-out frames, or on every frame of `source`."""
    hardware = Hardware.available()
    opened = Run.open(run)
    weights = opened.best_weights()
    selection = select(opened, source)
    require(
        selection.dataset.steer_unit == opened.data.steer_unit,
        f"{run} steers in {opened.data.steer_unit}, but {source} is labelled in "
        f"{selection.dataset.steer_unit}. Evaluate it on a source in its own unit.",
    )
    return score_selection(opened, weights, selection, hardware)


def score_selection(
    run: Run, weights: Weights, selection: Selection, hardware: Hardware
) -> Evaluation:
    dataset, rows = selection.dataset, selection.rows
    predictor = compile_predictor(run.model, hardware)
    parts = []
    with Pixels(dataset, run.view) as pixels:
        predict = Pass(predictor, weights.variables, pixels, rows, hardware)
        with progress("evaluating", len(rows)) as bar:
            for outputs in predict.stream(weights.variables):
                parts.append(outputs["steer"])
                bar.update(len(parts[-1]))

    frames = dataset.frames[rows]
    evaluation = compare(np.concatenate(parts), frames, run.data.steer_mean, dataset.steer_unit)
    warnings = selection.warnings + evaluation.warnings
    if seen := count_seen(run, selection):
        warnings.append(
            f"{seen:,} of these frames trained the model or chose its weights, which flatters it. "
            "Score frames that it has not seen, such as the held-out ones."
        )
    if len(run.checkpoints.history().epochs) != run.recipe.epochs:
        warnings.append(
            f"Training is unfinished; these are the weights of epoch {weights.epoch.epoch}."
        )
    return dataclasses.replace(evaluation, warnings=warnings)
