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

from jaxdrive.core.batch import Observation
from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import InputError, require
from jaxdrive.core.images import View
from jaxdrive.core.storage import StrPath, claim, digest, read_manifest, write_json
from jaxdrive.data.splits import Split
from jaxdrive.data.statistics import Statistics
from jaxdrive.models.activations import with_activations
from jaxdrive.models.multitask import LAST_STAGE, TOP_SPEED, MultiTaskModel
from jaxdrive.models.steering import SteeringModel
from jaxdrive.runs.recipe import Recipe, first_problem
from jaxdrive.runs.stages import Stage, stages_of
from jaxdrive.training.checkpoints import Checkpoints
from jaxdrive.training.history import Epoch
from jaxdrive_datasets.hints import Hints

FORMAT = 2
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
    tasks: tuple[str, ...] = ("steer",)  # that have labels. No other output is trained or shown.
    has_command: bool = False
    statistics: Statistics = dataclasses.field(default_factory=Statistics)
    hints: Hints = dataclasses.field(default_factory=Hints)  # that the source was read with
    frame_size: tuple[int, int] | None = None  # the width and height of its first image
    towns: tuple[str, ...] = ()  # of the frames that train, where the source names them
    weathers: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Weights:
    variables: PyTree
    epoch: Epoch

    @functools.cached_property
    def digest(self) -> str:
        return digest(*(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(self.variables)))

    @property
    def size(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self.variables))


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
                    earlier,
                    data=dataclasses.replace(earlier.data, source=data.source, hints=data.hints),
                )
            write_json(run.folder / MANIFEST, {"format": FORMAT, **run._as_json()})
            yield run

    @property
    def view(self) -> View:
        return self.recipe.view

    @property
    def frame_size(self) -> tuple[int, int]:
        """What a camera must give. Where the run does not say, what its crop needs."""
        return self.data.frame_size or self.view.whole_size

    @property
    def stages(self) -> list[Stage]:
        return stages_of(self.recipe, self.data.tasks)

    @property
    def epochs(self) -> int:
        """Of all stages."""
        assert self.recipe.epochs
        return self.recipe.epochs * len(self.stages)

    @property
    def is_finished(self) -> bool:
        return len(self.checkpoints.history().epochs) == self.epochs

    @property
    def loss_weights(self) -> dict[str, float]:
        weights = self.recipe.loss_weights.in_source_units(self.data.steer_scale, self._top_speed)
        return {task: weights[task] for task in self.data.tasks}

    @property
    def model(self) -> SteeringModel | MultiTaskModel:
        """In float32, whatever it trained in, so that scores and maps do not depend on that."""
        return self.model_for(Stage(self.data.tasks, frozen=()))

    def model_for(self, stage: Stage) -> SteeringModel | MultiTaskModel:
        recipe, data = self.recipe, self.data
        if not recipe.network:
            return SteeringModel(recipe.layers, data.steer_scale)
        return MultiTaskModel(
            recipe.network,
            outputs=stage.tasks,
            frozen=stage.frozen,
            steer_scale=data.steer_scale,
            steer_range=max(data.statistics.peaks.get("steer", 0), 1.0),
            top_speed=self._top_speed,
            reads_speed=data.has_speed,
            commands=data.statistics.commands,
        )

    @property
    def saliency_target(self) -> str:
        """The value of `read` whose convolutions a map follows. All heads share the encoder's."""
        return LAST_STAGE if self.recipe.network else "steer"

    def read(self, variables: PyTree, observation: Observation) -> dict[str, jax.Array]:
        """The trained outputs and the named activations, together."""
        outputs, activations = with_activations(self.model, variables, observation)
        return outputs | activations

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / "checkpoints")

    @property
    def benchmarks(self) -> Path:
        """Holds a folder of results for each suite and setting that it has driven."""
        return self.folder / "benchmarks"

    def best_weights(self) -> Weights:
        """Those with the lowest error on the validation frames."""
        best = self.checkpoints.history().best
        if best and best.stage == len(self.stages) - 1:
            return Weights(self.checkpoints.variables(best.step), best)
        stage = " of its last stage" if len(self.stages) > 1 else ""
        raise InputError(
            f"{self.folder} has not finished an epoch{stage}. Run its `train` command again."
        )

    @property
    def _top_speed(self) -> float:
        return max(self.data.statistics.peaks.get("speed", 0), TOP_SPEED)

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
