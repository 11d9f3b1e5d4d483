"""What training has measured so far. It is saved with each checkpoint, so it resumes with it."""

import dataclasses
import math
from typing import Any


@dataclasses.dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    step: int
    train_rmse: float  # on augmented frames, while the weights were changing
    validation_rmse: float


@dataclasses.dataclass
class History:
    epochs: list[Epoch] = dataclasses.field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0  # from reading to saving, without compiling
    # The sum and count of squared errors in the epoch under way.
    squared_error: float = 0.0
    labels: float = 0.0

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "History":
        fields = dict(content)
        return cls([Epoch(**it) for it in fields.pop("epochs")], **fields)

    @property
    def best(self) -> Epoch | None:
        """The latest of those with the lowest validation error."""
        return min(reversed(self.epochs), key=lambda epoch: epoch.validation_rmse, default=None)

    def add_step(self, tallies: dict[str, tuple[float, float]], frames: int) -> None:
        squared_error, labels = tallies["steer"]
        self.squared_error += squared_error
        self.labels += labels
        self.frames += frames

    def end_epoch(self, step: int, validation_rmse: float) -> None:
        train_rmse = math.sqrt(self.squared_error / self.labels)
        self.epochs.append(Epoch(len(self.epochs) + 1, step, train_rmse, validation_rmse))
        self.squared_error = self.labels = 0.0
