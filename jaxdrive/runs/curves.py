"""A run's learning curves, for spreadsheets and for TensorBoard."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from jaxdrive.core.storage import write_text
from jaxdrive.training.history import Epoch


def write_curves(folder: Path, epochs: Sequence[Epoch]) -> None:
    """Rewrites both from the checkpointed history, so a resumed run has no repeated points."""
    header = [field.name for field in dataclasses.fields(Epoch)]
    table = [header, *map(dataclasses.astuple, epochs)]
    write_text(folder / "curves.csv", "".join(",".join(map(str, row)) + "\n" for row in table))

    board = folder / "tensorboard"
    shutil.rmtree(board, ignore_errors=True)
    board.mkdir()
    writer = EventsWriter(str(board / "events"))
    for epoch in epochs:
        for name, value in [("train", epoch.train_rmse), ("validation", epoch.validation_rmse)]:
            writer.write_event(Event(step=epoch.step, summary=scalar(f"rmse/{name}", value)))
    writer.close()
