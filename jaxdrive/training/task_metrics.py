"""Offline scores of everything but steering, each beside a baseline that ignores the image."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, Shaped

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import CLASSES, COMMANDS, CONTROLS
from jaxdrive.data.statistics import Statistics
from jaxdrive.training.label_metrics import condense_logits
from jaxdrive_datasets.prepared import has_label

Frames = Shaped[np.ndarray, "frames"]  # rows of a dataset's index
Confusion = Int[np.ndarray, "classes classes"]  # true by predicted


@dataclasses.dataclass(frozen=True)
class Errors:
    mae: float
    rmse: float


@dataclasses.dataclass(frozen=True)
class Regression(Errors):
    baseline: Errors  # always the training mean
    frames: int  # that have this label


@dataclasses.dataclass(frozen=True)
class Agreement:
    accuracy: float
    mean_iou: float  # over the classes that are in the labels


@dataclasses.dataclass(frozen=True)
class Classification(Agreement):
    baseline: Agreement  # always the commonest class in training
    frames: int
    iou: dict[str, float]
    confusion: dict[str, dict[str, int]]  # true class, then predicted class


@dataclasses.dataclass(frozen=True)
class CommandErrors:
    frames: int
    mae: dict[str, float]  # by control
    baseline_mae: dict[str, float]


def condense(
    outputs: Mapping[str, Array], frame: Batch, statistics: Statistics
) -> dict[str, Array]:
    """Of one frame's outputs, the few numbers that its scores need. Runs on the device."""
    condensed = dict(outputs)
    for task in outputs.keys() & CLASSES.keys():
        classes = len(CLASSES[task])
        true, predicted = (
            jax.nn.one_hot(it.ravel(), classes, dtype=jnp.float32)
            for it in (frame.labels[task], outputs[task].argmax(-1))
        )
        condensed[task] = (true.T @ predicted).astype(jnp.int32) * frame.has_label[task]
    if "label" in outputs:
        condensed["label"] = condense_logits(outputs["label"], frame.labels["label"])
    if "depth" in outputs:
        true = jnp.asarray(frame.labels["depth"], jnp.float32)
        errors = jnp.stack([outputs["depth"] - true, statistics.means["depth"] - true])
        condensed["depth"] = jnp.stack([jnp.abs(errors), errors**2], 1).mean((2, 3))
    return condensed


def gather(batches: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Confusion matrices summed, and the rest joined, so that memory hardly grows with frames."""
    parts: dict[str, list[np.ndarray]] = {}
    for batch in batches:
        for task, values in batch.items():
            if task in CLASSES:
                parts[task] = [values.sum(0, np.int64) + sum(parts.get(task, []))]
            else:
                parts.setdefault(task, []).append(values)
    return {task: np.concatenate(it) for task, it in parts.items()}


def score_tasks(
    gathered: Mapping[str, np.ndarray], frames: Frames, statistics: Statistics
) -> dict[str, Any]:
    """Of the tasks that have a label in these frames."""
    scores: dict[str, Any] = {}
    for task, values in gathered.items():
        known = has_label(frames, task)
        if task in ("steer", "label") or not (count := int(known.sum())):
            continue
        if task in CLASSES:
            scores[task] = _classification(task, values, statistics, count)
            continue
        if task == "depth":
            means = values[known].mean(0, dtype=float)
        else:
            errors = _errors(values[known], frames[task][known], statistics.means[task])
            means = np.stack([np.abs(errors), errors**2], 1).mean(2)
        model, baseline = ((float(mae), float(np.sqrt(mse))) for mae, mse in means)
        scores[task] = Regression(*model, Errors(*baseline), count)
    return scores


def score_commands(
    gathered: Mapping[str, np.ndarray], frames: Frames, means: Mapping[str, float]
) -> dict[str, CommandErrors]:
    scores = {}
    for number, command in enumerate(COMMANDS):
        given, mae, baseline_mae = frames["command"] == number, {}, {}
        for task in (it for it in CONTROLS if it in gathered):
            if (known := given & has_label(frames, task)).any():
                errors = _errors(gathered[task][known], frames[task][known], means[task])
                mae[task], baseline_mae[task] = np.abs(errors).mean(1).tolist()
        if mae:
            scores[command] = CommandErrors(int(given.sum()), mae, baseline_mae)
    return scores


def shortfalls(scores: Mapping[str, Any]) -> list[str]:
    beaten = [
        task
        for task, it in scores.items()
        if (it.mean_iou <= it.baseline.mean_iou if task in CLASSES else it.rmse >= it.baseline.rmse)
    ]
    return [f"The model does not beat the baseline at {', '.join(beaten)}."] if beaten else []


def _errors(predicted: np.ndarray, true: np.ndarray, mean: float) -> Float[np.ndarray, "2 frames"]:
    return np.stack([predicted - true, mean - true])


def _classification(
    task: str, confusion: Confusion, statistics: Statistics, frames: int
) -> Classification:
    names, constant = np.array(CLASSES[task]), np.zeros_like(confusion)
    constant[:, np.argmax(statistics.shares[task])] = confusion.sum(1)
    present = confusion.sum(1) > 0

    def iou(matrix: Confusion) -> np.ndarray:
        hits = np.diag(matrix)[present]
        return hits / ((matrix.sum(0) + matrix.sum(1))[present] - hits)

    model, baseline = (
        (float(np.trace(it) / it.sum()), float(iou(it).mean())) for it in (confusion, constant)
    )
    labelled = names[present].tolist()
    rows = (dict(zip(CLASSES[task], row, strict=True)) for row in confusion[present].tolist())
    return Classification(
        *model,
        baseline=Agreement(*baseline),
        frames=frames,
        iou=dict(zip(labelled, iou(confusion).tolist(), strict=True)),
        confusion=dict(zip(labelled, rows, strict=True)),
    )
