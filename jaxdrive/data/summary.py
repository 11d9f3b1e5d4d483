"""What a dataset holds, in a few numbers."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxdrive_datasets.prepared import Dataset


@dataclasses.dataclass(frozen=True)
class Spread:
    mean: float
    min: float
    max: float

    @classmethod
    def of(cls, values: Float[np.ndarray, "frames"]) -> "Spread":
        return cls(*(float(statistic(values)) for statistic in (np.nanmean, np.nanmin, np.nanmax)))


@dataclasses.dataclass(frozen=True)
class DatasetSummary:
    dataset: str  # the name that `tfds.data_source` takes
    folder: Path
    frames: int
    drives: int
    cameras: int
    steer: Spread
    steer_unit: str
    speed: Spread | None  # m/s
    skipped: int
    skipped_frames: list[dict[str, str]]  # each with its `name` and `reason`
    lost_side_images: list[dict[str, str]]
    warnings: list[str]


def summarise(dataset: Dataset) -> DatasetSummary:
    frames = dataset.frames
    return DatasetSummary(
        dataset=dataset.name,
        folder=dataset.folder,
        frames=len(frames),
        drives=len(np.unique(frames["drive"])),
        cameras=int(frames["has_camera"].any(0).sum()),
        steer=Spread.of(frames["steer"]),
        steer_unit=dataset.steer_unit,
        speed=Spread.of(frames["speed"]) if dataset.has_speed else None,
        skipped=len(dataset.skipped),
        skipped_frames=[it._asdict() for it in dataset.skipped],
        lost_side_images=[it._asdict() for it in dataset.lost_side_images],
        warnings=label_warnings(frames["steer"]),
    )


def skip_warnings(dataset: Dataset) -> list[str]:
    return [
        f"Skipped frames: {len(dataset.skipped):,}. The first is {name} ({reason}), and "
        "`jaxdrive prepare` lists them."
        for name, reason in dataset.skipped[:1]
    ]


def label_warnings(true: Float[np.ndarray, "frames"]) -> list[str]:
    if np.ptp(true) > 0:
        return []
    return [
        f"The steering labels are constant ({true[0] + 0:g} in all {len(true):,} frames), "
        "so these frames can neither teach nor test steering."
    ]
