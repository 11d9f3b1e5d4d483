"""Which frames a command works on: a run's held-out ones, or all of a source's."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxdrive.core.errors import require
from jaxdrive.core.storage import StrPath
from jaxdrive.data.splits import Rows, rows_of
from jaxdrive.runs.run import Run
from jaxdrive_datasets.prepared import Dataset
from jaxdrive_datasets.preparing import prepare_dataset


@dataclasses.dataclass(frozen=True)
class Selection:
    name: str  # fit for a file's name
    dataset: Dataset
    rows: Rows


def select(run: Run, source: StrPath | None) -> Selection:
    if source is None:
        return Selection("held-out", _training_dataset(run), rows_of(run.data.split.held_out))
    dataset = prepare_dataset(source)
    return Selection(dataset.name.replace("/", "-"), dataset, np.arange(len(dataset)))


def _training_dataset(run: Run) -> Dataset:
    name, source = run.data.dataset, run.data.source
    if Dataset.folder_of(name).is_dir():
        return Dataset(name)
    require(
        Path(source).exists() and prepare_dataset(source).name == name,
        f"{run.folder} was trained on the dataset {name}, which is not under TFDS_DATA_DIR, and "
        f"its source {source} has moved or changed. Run `jaxdrive prepare` on the recording.",
    )
    return Dataset(name)
