"""The run folder: what was trained on what, and the weights that came of it."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pydantic
from jaxtyping import PyTree

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import InputError, require
from jaxdrive.core.images import View
from jaxdrive.core.storage import StrPath, claim, digest, read_manifest, write_json
from jaxdrive.data.splits import Split
from jaxdrive.models.steering import SteeringModel
from jaxdrive.runs.recipe import Recipe, first_problem
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.history import Epoch

FORMAT = 1
MANIFEST = "run.json"
_RECORDED_PACKAGES = (
    *("jaxdrive", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint"),
    *("tensorflow-datasets", "numpy", "pillow"),
)


@dataclasses.dataclass(frozen=True)
class TrainingData:
    source: str  # where it was; the dataset's name is what identifies it
    dataset: str  # layout/fingerprint
    steer_unit: SteerUnit
    has_speed: bool
    split: Split
    steer_mean: float  # of the frames that train
    steer_scale: float


@dataclasses.dataclass(frozen=True)
class Weights:
    variables: PyTree
    epoch: Epoch

    @functools.cached_property
    def digest(self) -> str:
        return digest(*(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(self.variables)))


@dataclasses.dataclass(frozen=True)
class Run:
    folder: Path
    recipe: Recipe  # with every None filled in
    data: TrainingData
    versions: dict[str, str]

    @classmethod
    def open(cls, folder: StrPath) -> "Run":
        path = Path(folder).expanduser().resolve() / MANIFEST
        require(path.is_file(), f"{folder} is not a run. Give the --out of `jaxdrive train`.")
        try:
            return _SCHEMA.validate_python(read_manifest(path, FORMAT) | {"folder": path.parent})
        except pydantic.ValidationError as error:
            raise InputError(f"{path} is damaged {first_problem(error)}. Restore it.") from error

    @classmethod
    @contextlib.contextmanager
    def claim(cls, folder: StrPath, recipe: Recipe, data: TrainingData) -> Iterator["Run"]:
        """Sole use of a new run, or of the same run started earlier. Any other is refused."""
        versions = {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
        versions["python"] = platform.python_version()
        run = cls(Path(folder).expanduser().resolve(), recipe, data, versions)
        with claim(run.folder, MANIFEST):
            if (run.folder / MANIFEST).exists():
                earlier = cls.open(run.folder)
                earlier._require_same_as(run)
                run = dataclasses.replace(
                    earlier, data=dataclasses.replace(earlier.data, source=data.source)
                )
            write_json(run.folder / MANIFEST, {"format": FORMAT, **run._as_json()})
            yield run

    @property
    def view(self) -> View:
        assert self.recipe.crop
        return View(self.recipe.crop, self.recipe.height, self.recipe.width)

    @property
    def model(self) -> SteeringModel:
        """In float32, whatever it trained in, so that scores and maps do not depend on that."""
        return SteeringModel(self.recipe.layers, self.data.steer_scale)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / "checkpoints")

    def best_weights(self) -> Weights:
        """Those with the lowest error on the validation frames."""
        if best := self.checkpoints.history().best:
            return Weights(self.checkpoints.variables(best.step), best)
        raise InputError(f"{self.folder} has not finished an epoch. Run its `train` command again.")

    def _as_json(self) -> dict[str, Any]:
        return _SCHEMA.dump_python(self, mode="json", exclude={"folder"})

    def _require_same_as(self, other: "Run") -> None:
        ours, theirs = (
            {"data": run.data.dataset, **run._as_json()["recipe"]} for run in (self, other)
        )
        # Other data brings other defaults, which would only blur the message.
        names = ["data"] if ours["data"] != theirs["data"] else ours
        changes = [
            name if name == "layers" else f"{name} {ours[name]}, not {theirs[name]}"
            for name in names
            if ours[name] != theirs[name]
        ]
        require(
            not changes,
            f"{self.folder} holds another run ({'; '.join(changes)}). "
            "Repeat its settings to resume it, or give --out a new folder.",
        )


_SCHEMA = pydantic.TypeAdapter(Run)
