"""A run's learning curves, for spreadsheets and for TensorBoard."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from jaxdrive.core.storage import as_csv, write_text
from jaxdrive.training.history import Epoch


def write_curves(folder: Path, epochs: Sequence[Epoch]) -> None:
    """Rewrites both from the checkpointed history, so a resumed run has no repeated points."""
    points = [_points(epoch) for epoch in epochs]
    curves = list(dict.fromkeys(curve for it in points for curve in it))
    rows = [
        {"epoch": epoch.epoch, "step": epoch.step}
        | {f"{frames}_{measure}": values.get((measure, frames)) for measure, frames in curves}
        for epoch, values in zip(epochs, points, strict=True)
    ]
    write_text(folder / "curves.csv", as_csv(rows))

    board = folder / "tensorboard"
    shutil.rmtree(board, ignore_errors=True)
    board.mkdir()
    writer = EventsWriter(str(board / "events"))
    for epoch, values in zip(epochs, points, strict=True):
        for (measure, frames), value in values.items():
            writer.write_event(Event(step=epoch.step, summary=scalar(f"{measure}/{frames}", value)))
    writer.close()


def _points(epoch: Epoch) -> dict[tuple[str, str], float]:
    """By what was measured, and on which frames."""
    points = {("rmse", "train"): epoch.train_rmse, ("rmse", "validation"): epoch.validation_rmse}
    for frames, losses in [("train", epoch.train), ("validation", epoch.validation)]:
        points |= {(f"{task}_loss", frames): it for task, it in losses.items() if task != "steer"}
    points |= {(name, "validation"): it for name, it in epoch.scores.items()}
    return {curve: value for curve, value in points.items() if value is not None}
