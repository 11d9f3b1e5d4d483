"""A recipe says how to train. It holds no fact about any dataset."""

import dataclasses
from typing import Literal

import pydantic

from jaxdrive.core.errors import InputError, require
from jaxdrive.core.images import Crop
from jaxdrive.data.augmentation import Augmentation
from jaxdrive.data.splits import Filters
from jaxdrive.models.layers import Layer
from jaxdrive.training.optimiser import Optimiser


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A variant of one is `dataclasses.replace(recipe, ...)`. A run fills in each None."""

    name: str
    layers: tuple[Layer, ...]
    height: int
    width: int
    crop: Crop | None = None  # None: where the source's camera sees the road
    optimiser: Optimiser = dataclasses.field(default_factory=Optimiser)
    augmentation: Augmentation = dataclasses.field(default_factory=Augmentation)
    filters: Filters = dataclasses.field(default_factory=Filters)
    batch_size: int = 32
    epochs: int | None = None  # None: as `epochs_for` says
    seed: int = 0
    precision: Literal["float32", "bfloat16"] | None = None  # None: bfloat16 on an accelerator

    def __post_init__(self) -> None:
        for name in ("height", "width", "batch_size", "epochs"):
            value = getattr(self, name)
            require(value is None or value > 0, f"{name} is {value}. Give 1 or more.")
        require(0 <= self.seed < 2**32, f"The seed is {self.seed}. Give 0 to {2**32 - 1}.")

    def checked(self) -> "Recipe":
        """As a run will store it: NumPy numbers become Python's, and misspelt names are refused."""
        try:
            return pydantic.TypeAdapter(Recipe).validate_python(dataclasses.asdict(self))
        except pydantic.ValidationError as error:
            raise InputError(f"The recipe is wrong {first_problem(error)}.") from error


def first_problem(error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    return f"at {'.'.join(map(str, first['loc']))}: {first['msg']}"


def epochs_for(train_frames: int) -> int:
    """Enough to see about 48,000 frames, so that small recordings get enough steps."""
    return min(max(round(48_000 / train_frames), 8), 40)
