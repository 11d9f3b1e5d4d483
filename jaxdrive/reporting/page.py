"""The report as one HTML file that needs no other."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from PIL import Image

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import COMMANDS, DEPTH_RANGE, LIGHTS, MAPS
from jaxdrive.core.images import decode
from jaxdrive.data.splits import rows_of
from jaxdrive.data.summary import summarise
from jaxdrive.driving.scorecard import Scorecard
from jaxdrive.reporting import plots
from jaxdrive.reporting.examples import Example
from jaxdrive.reporting.overlay import overlay
from jaxdrive.reporting.panels import PALETTE, attention_panels, map_panels
from jaxdrive.runs.run import Run
from jaxdrive.training.metrics import BASELINES, Evaluation
from jaxdrive_datasets.prepared import Dataset

_LARGEST_PICTURE = (640, 640)


class Shown(NamedTuple):
    """What the page shows of one example."""

    example: Example
    frame: Batch
    saliency: Float[np.ndarray, "height width"]
    values: dict[str, np.ndarray]  # outputs, with classes in place of logits, and attention masks


class Driven(NamedTuple):
    """What the page shows of one benchmark."""

    folder: Path
    card: Scorecard
    towns: int
    routes: Figure | None
    clip: bytes | None  # a WebP


def render_page(
    run: Run,
    dataset: Dataset,
    evaluation: Evaluation,
    examples: Sequence[Shown],
    benchmarks: Sequence[Driven],
) -> str:
    """`evaluation` is of the held-out frames."""
    history, split, frames = run.checkpoints.history(), run.data.split, dataset.frames
    assert history.best
    groups: dict[str, list[dict[str, object]]] = {}
    for shown in examples:
        groups.setdefault(shown.example.group, []).append(_example(run, dataset, shown))

    figures = {}
    if dataset.has("steer"):
        figures["histogram"] = _png(plots.steering_histogram(frames["steer"], dataset.steer_unit))
    if evaluation.predictions is not None:
        rows = rows_of(split.held_out)
        over_time = plots.steering_over_time(frames["steer"][rows], evaluation.predictions, rows)
        figures["over_time"] = _png(over_time)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html.jinja").render(
        run=run,
        summary=summarise(dataset),
        evaluation=evaluation,
        baselines=BASELINES,
        history=history,
        train_frames=len(run.recipe.filters.apply(frames, rows_of(split.train))),
        validation_frames=len(rows_of(split.validation)),
        groups=groups,
        palette=PALETTE,
        depth_range=DEPTH_RANGE,
        curves={
            task: _png(plots.learning_curves(history.epochs, history.best, task))
            for task in run.data.tasks
        },
        figures=figures,
        benchmarks=[
            it._asdict()
            | {
                "routes": it.routes and _png(it.routes),
                "clip": it.clip and _data_url("webp", it.clip),
            }
            for it in benchmarks
        ],
    )


def _example(run: Run, dataset: Dataset, shown: Shown) -> dict[str, object]:
    (_, row), frame, saliency, values = shown
    whole = decode(dataset.image(row))
    whole.thumbnail(_LARGEST_PICTURE)

    def text(task: str, value: Any) -> str:
        return LIGHTS[value] if task == "light" else f"{value:{'+' if task == 'steer' else ''}.3f}"

    return {
        "id": dataset.frames["id"][row],
        "picture": _jpeg(overlay(whole, saliency, run.view.crop)),
        "blank": not saliency.any(),
        "command": COMMANDS[frame.command] if run.data.has_command else None,
        "outputs": [
            (
                task,
                frame.has_label[task] and text(task, frame.labels[task]),
                text(task, values[task]),
            )
            for task in run.data.tasks
            if task not in MAPS
        ],
        "maps": [(caption, _lossless(it)) for caption, it in map_panels(values, frame)],
        "masks": [(caption, _jpeg(it)) for caption, it in attention_panels(values, frame)],
    }


def _lossless(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return _data_url("png", buffer.getvalue())


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160)
    return _data_url("png", buffer.getvalue())


def _jpeg(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return _data_url("jpeg", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
