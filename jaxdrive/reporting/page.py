"""The report as one HTML file that needs no other."""

import base64
import io
from collections.abc import Sequence

import jinja2
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from PIL import Image

from jaxdrive.core.images import decode
from jaxdrive.data.splits import rows_of
from jaxdrive.data.summary import summarise
from jaxdrive.reporting import plots
from jaxdrive.reporting.examples import Example
from jaxdrive.reporting.overlay import overlay
from jaxdrive.runs.run import Run
from jaxdrive.training.metrics import BASELINES, Evaluation
from jaxdrive_datasets.prepared import Dataset

_LARGEST_PICTURE = (640, 640)


def render_page(
    run: Run,
    dataset: Dataset,
    evaluation: Evaluation,
    examples: Sequence[Example],
    maps: Float[np.ndarray, "examples height width"],
) -> str:
    """`evaluation` is of the held-out frames, and `maps` has one map for each example."""
    history, split, frames = run.checkpoints.history(), run.data.split, dataset.frames
    assert history.best
    held_out = rows_of(split.held_out)
    groups: dict[str, list[dict[str, object]]] = {}
    for example, raw in zip(examples, maps, strict=True):
        frame = decode(dataset.image(example.row))
        frame.thumbnail(_LARGEST_PICTURE)
        picture = _jpeg(overlay(frame, raw, run.view.crop))
        shown = {"id": frames["id"][example.row], "picture": picture, "blank": not raw.any()}
        groups.setdefault(example.group, []).append(example._asdict() | shown)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    true = frames["steer"][held_out]
    return environment.get_template("report.html.jinja").render(
        run=run,
        summary=summarise(dataset),
        evaluation=evaluation,
        baselines=BASELINES,
        history=history,
        train_frames=len(run.recipe.filters.apply(frames, rows_of(split.train))),
        validation_frames=len(rows_of(split.validation)),
        groups=groups,
        histogram=_png(plots.steering_histogram(frames["steer"], dataset.steer_unit)),
        curves=_png(plots.learning_curves(history.epochs, history.best)),
        over_time=_png(plots.steering_over_time(true, evaluation.predictions, held_out)),
    )


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160)
    return _data_url("png", buffer)


def _jpeg(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return _data_url("jpeg", buffer)


def _data_url(kind: str, buffer: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
