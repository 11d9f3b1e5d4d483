"""A forest plot: a panel for each metric, and in it a line for each variant."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from jaxdrive.auditing.intervals import Estimate

_COLOURS = {"better": "#0969da", "worse": "#bc4c00"}
_GREY = "#59636e"
_COLUMNS = 3


class Line(NamedTuple):
    name: str
    estimate: Estimate
    seeds: Sequence[float]
    verdict: str | None
    scale: float  # of all its numbers


def forest(panels: Mapping[str, Sequence[Line]], differences: str | None) -> Figure:
    """`differences` says what they are from, if the lines are such."""
    columns = min(max(len(panels), 1), _COLUMNS)
    rows, most = math.ceil(len(panels) / columns), max(map(len, panels.values()), default=0)
    figure = Figure((10.8, 0.4 + rows * (0.9 + 0.28 * most)), layout="constrained")
    for place, (title, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, ylim=(len(lines) - 0.5, -0.5))
        axes.set_title(re.sub(",? ", "\\n", title, count=1), size=9, parse_math=False)
        for row, (_, estimate, seeds, verdict, scale) in enumerate(lines):
            colour = _COLOURS.get(verdict or "", _GREY)
            axes.plot(
                scale * np.array(seeds), [row] * len(seeds), "|", color=colour, alpha=0.6, ms=9
            )
            if estimate.interval:
                axes.plot(scale * np.array(estimate.interval), [row, row], color=colour, lw=1.5)
            axes.plot(scale * estimate.value, row, "o", color=colour)
        names = [" ".join(it.name.split())[:32] for it in lines]
        axes.set_yticks(range(len(lines)), names, parse_math=False)
        axes.tick_params(labelsize=9, left=False)
        axes.locator_params(axis="x", nbins=5)
        axes.spines[["top", "right", "left"]].set_visible(False)
        if differences:
            axes.axvline(0, color="black", lw=0.7)
    figure.supxlabel(differences or "mean", size=10, parse_math=False)
    return figure
