"""A study's result, as tables."""

import dataclasses
import math
import textwrap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxdrive.auditing.intervals import Estimate
from jaxdrive.core.results import Table, optional
from jaxdrive.studies.cells import Failure
from jaxdrive.studies.comparing import Comparison
from jaxdrive.studies.cost import Cost
from jaxdrive.studies.measures import lower_is_better

_SHARES = ("accuracy", "probability", "_iou", "_rate", "autonomy")  # how such metrics' names end
_MOST_DECIMALS = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ablation:
    folder: Path
    page: Path | None = optional()  # None after a dry run
    base: str
    cells: int
    failed: int
    failures: tuple[Failure, ...]
    runs: dict[str, dict[int, Path]]  # of the cells that have numbers, by variant and seed
    metrics: dict[str, dict[str, Comparison]]  # and then by variant
    cost: Cost  # of what was left when this call began
    warnings: list[str]

    @property
    def basis(self) -> str:
        text = "Brackets hold Student's 95 % intervals over training seeds, on fixed test data."
        judged = [
            it.difference
            for variants in self.metrics.values()
            for it in variants.values()
            if it.difference and it.difference.interval
        ]
        if not judged:
            return text
        found = sum(it.exceeds(0) or it.is_below(0) for it in judged)
        return (
            f"{text} Differences pair each seed with the base's. {found} of {len(judged)} miss "
            "zero; where there is no true effect, one in twenty does by chance."
        )

    def tables(self) -> Iterator[Table]:
        for metric, variants in self.metrics.items():
            header = ["", "seeds", "mean", f"difference from {self.base}", "verdict"]
            rows = [
                [
                    name,
                    f"{it.seeds}" + f" ({it.pairs} paired)" * (0 < it.pairs < it.seeds),
                    _shown(metric, it.mean),
                    _shown(metric, it.difference, signed=True) if it.difference else "",
                    it.verdict or "",
                ]
                for name, it in variants.items()
            ]
            width = len(header) if any(it.difference for it in variants.values()) else 3
            yield Table(title_of(metric), header[:width], [row[:width] for row in rows])

    def as_text(self) -> str:
        if not self.page:
            return self.cost.as_text()
        end = f"{self.cells - self.failed} of {self.cells} cells are done. Open {self.page}"
        return "\n\n".join(
            [*(it.as_text() for it in self.tables()), textwrap.fill(self.basis, 100), end]
        )


def scale_of(metric: str) -> int:
    """Shares are shown as percentages."""
    return 100 if metric.endswith(_SHARES) else 1


def title_of(metric: str) -> str:
    unit = ", %" * (scale_of(metric) > 1)
    return f"{metric}{unit} ({'lower' if lower_is_better(metric) else 'higher'} is better)"


def _shown(metric: str, estimate: Estimate, *, signed: bool = False) -> str:
    scale, ends = scale_of(metric), np.array(estimate.interval or ())
    # Student's interval knows no bounds, but a share does, and so does an error.
    if scale > 1:
        ends = ends.clip(-1 if signed else 0, 1)
    elif lower_is_better(metric) and not signed:
        ends = ends.clip(0)
    decimals = 4 if scale == 1 else 1
    if signed and (reach := scale * np.abs(ends).max(initial=0)):  # A tiny one must not read as 0.
        decimals = min(max(decimals, 1 - math.floor(math.log10(reach))), _MOST_DECIMALS)
    scaled = Estimate(scale * estimate.value, tuple((scale * ends).tolist()) or None)
    return format(scaled, f"{'+' * signed}.{decimals}f")
