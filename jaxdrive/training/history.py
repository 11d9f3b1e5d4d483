"""What training has measured so far. It is saved with each checkpoint, so it resumes with it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

Losses = dict[str, float]  # by task: the mean over its labels, before weighting


@dataclasses.dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    step: int
    train: Losses  # on augmented frames, while the weights were changing
    validation: Losses
    objective: float  # the weighted sum of `validation`
    stage: int = 0
    scores: dict[str, float] = dataclasses.field(
        default_factory=dict
    )  # of a classifier's validation

    def as_text(self, epochs: int) -> str:
        only_steers = list(self.validation) == ["steer"]
        shown = {"RMSE": math.sqrt(self.objective)} if only_steers else {"loss": self.objective}
        parts = (f"{name.replace('_', ' ')} {it:.4f}" for name, it in (shown | self.scores).items())
        return f"Epoch {self.epoch} of {epochs}: validation {', '.join(parts)}"

    @property
    def train_rmse(self) -> float | None:
        return _steering_rmse(self.train)

    @property
    def validation_rmse(self) -> float | None:
        return _steering_rmse(self.validation)


@dataclasses.dataclass
class History:
    epochs: list[Epoch] = dataclasses.field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0  # from reading to saving, without compiling
    # Each task's sum of losses and count of labels, in the epoch under way.
    tallies: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "History":
        fields = dict(content if "tallies" in content else _from_format_1(content))
        return cls([Epoch(**it) for it in fields.pop("epochs")], **fields)

    @property
    def best(self) -> Epoch | None:
        """In the latest stage, the latest of those with the lowest validation loss."""
        latest_first = reversed(self.epochs)
        return min(latest_first, key=lambda it: (-it.stage, it.objective), default=None)

    def add_step(self, tallies: Mapping[str, tuple[float, float]], frames: int) -> None:
        for task, (loss, labels) in tallies.items():
            so_far = self.tallies.get(task, [0.0, 0.0])
            self.tallies[task] = [so_far[0] + loss, so_far[1] + labels]
        self.frames += frames

    def end_epoch(
        self, step: int, stage: int, validation: Losses, objective: float, scores: dict[str, float]
    ) -> None:
        train = {task: loss / labels for task, (loss, labels) in self.tallies.items() if labels}
        number = len(self.epochs) + 1
        self.epochs.append(Epoch(number, step, train, validation, objective, stage, scores))
        self.tallies = {}


def _steering_rmse(losses: Losses) -> float | None:
    return math.sqrt(losses["steer"]) if "steer" in losses else None


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It held steering alone, as RMSEs."""

    def epoch(train_rmse: float, validation_rmse: float, **place: int) -> dict[str, Any]:
        train, validation = {"steer": train_rmse**2}, {"steer": validation_rmse**2}
        return {**place, "train": train, "validation": validation, "objective": validation["steer"]}

    return {
        "epochs": [epoch(**it) for it in content["epochs"]],
        "frames": content["frames"],
        "seconds": content["seconds"],
        "tallies": {"steer": [content["squared_error"], content["labels"]]},
    }
