"""What a study measures of each trained cell. Each gives numbers by name."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Literal

from jaxdrive.core.devices import Hardware
from jaxdrive.driving.rates import ALL, Rates
from jaxdrive.pipeline.audit import audit
from jaxdrive.pipeline.benchmark import benchmark, plan_episodes
from jaxdrive.pipeline.evaluate import score_selection
from jaxdrive.pipeline.inquiry import names_in
from jaxdrive.pipeline.programs import Compiled
from jaxdrive.pipeline.selection import select
from jaxdrive.runs.run import Run
from jaxdrive.saliency.driver import method_named

Numbers = dict[str, float]

_LOWER_IS_BETTER = {"rmse", "mae", "red_light_rate"}
_OFFLINE = {
    "steer": ("rmse", "mae"),
    **dict.fromkeys(("throttle", "brake", "speed", "depth"), ("mae",)),
    "light": ("accuracy",),
    "segmentation": ("mean_iou",),
    "label": ("accuracy", "true_class_probability"),
}


def lower_is_better(metric: str) -> bool:
    return metric.rpartition(".")[2] in _LOWER_IS_BETTER


class Measure(abc.ABC):
    """A frozen dataclass, whose fields decide its numbers. Making one checks them."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def episodes(self) -> int:
        """That it drives."""
        return 0

    @abc.abstractmethod
    def __call__(self, run: Run, compiled: Compiled) -> Numbers: ...


@dataclasses.dataclass(frozen=True)
class Offline(Measure):
    """`evaluate`, on the held-out frames."""

    def __call__(self, run: Run, compiled: Compiled) -> Numbers:
        weights = run.best_weights()
        hardware = Hardware.available().holding(weights.size)
        evaluation = score_selection(run, weights, select(run, None), hardware, compiled)
        return {
            f"{task}.{name}": getattr(scores, name)
            for task, names in _OFFLINE.items()
            if (scores := getattr(evaluation, task))
            for name in names
        }


@dataclasses.dataclass(frozen=True)
class ClosedLoop(Measure):
    """`benchmark`, with its options. Every cell drives the same episodes."""

    suite: str = "corl2017"
    full: bool = False
    routes: int | None = None
    tasks: Sequence[str] | None = None
    conditions: Sequence[str] | None = None
    time_out: Literal["official", "paper"] = "official"

    def __post_init__(self) -> None:
        plan_episodes(**vars(self))

    @property
    def name(self) -> str:
        return self.suite

    @property
    def episodes(self) -> int:
        return len(list(plan_episodes(**vars(self))[1]))

    def __call__(self, run: Run, compiled: Compiled) -> Numbers:
        card = benchmark(run.folder, **vars(self), model=run.recipe.model)
        scopes: dict[str, Rates] = {self.suite: card}
        if len(card.conditions) > 1:
            scopes |= {f"{self.suite}.{name}": it[ALL] for name, it in card.conditions.items()}
        return {
            f"{scope}.{name}": value
            for name in ("success_rate", "red_light_rate", "autonomy")
            for scope, rates in scopes.items()
            if (value := getattr(rates, name)) is not None
        }


@dataclasses.dataclass(frozen=True)
class Audited(Measure):
    """`audit`: how much more each method's strongest parts matter than its weakest."""

    methods: Sequence[str] = ("vbp",)
    limit: int = 256
    target: str | None = None

    def __post_init__(self) -> None:
        for name in names_in(self.methods):
            method_named(name)

    def __call__(self, run: Run, compiled: Compiled) -> Numbers:
        found = audit(run.folder, **vars(self), model=run.recipe.model)
        asked = names_in(self.methods)
        return {
            f"audit.{name}.gain": it.gain for name, it in found.methods.items() if name in asked
        }
