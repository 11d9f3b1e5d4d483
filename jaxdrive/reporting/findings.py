"""Pictures of an audit, an analysis and a knock-out."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from jaxdrive.auditing.knockouts import FRAMES_SHOWN, Response
from jaxdrive.auditing.questions import Group
from jaxdrive.auditing.verdict import Audit
from jaxdrive.data.pixels import Pixels
from jaxdrive.reporting.overlay import Scale, tint
from jaxdrive.saliency.driver import CONTROL_METHODS, METHODS

MEAN_MAPS = "mean_maps.png"
TOP_CHANNELS = "top_channels.png"
_COLUMNS = 3


def audit_curves(audit: Audit) -> Figure:
    """Deletion and insertion for every method, and the shift experiment for the first."""
    name, best = min(audit.methods.items(), key=lambda it: it[0] in CONTROL_METHODS)
    figure = Figure((10.8, 4), layout="constrained")
    deletion, insertion, *others = figure.subplots(1, 3 if best.shift else 2)
    for method, it in audit.methods.items():
        style = {"random": "k--", "edges": "k:"}.get(method, f"C{list(METHODS).index(method)}")
        deletion.plot(audit.shares, it.deletion_curve, style, label=method)
        insertion.plot(audit.shares, it.insertion_curve, style)
    change = f"change in {audit.target}"
    deletion.set(title="Deletion: higher is better", xlabel="share removed", ylabel=change)
    insertion.set(title="Insertion: lower is better", xlabel="share kept")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    if shift := best.shift:
        middle = len(shift.pixels) // 2
        for (part, curve), style in zip(shift.curves.items(), ["o-", "x-", ".--"], strict=True):
            points = np.insert([shift.pixels, curve], middle, 0, axis=1)
            others[0].plot(*points, style, color="#59636e", label=part)
        others[0].set(title=f"Shifting by {name}", xlabel="pixels to the right")
        others[0].legend(frameon=False)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def top_channels(responses: Mapping[str, Sequence[Response]], pixels: Pixels) -> Figure:
    """A row for each channel: what the model saw, in grey, under the channel's own map."""
    (height, width, _), rows = pixels.shape, len(responses)
    figure = Figure(
        (10.8, 0.4 + rows * (min(2.1 * height / width, 1.4) + 0.3)), layout="constrained"
    )
    figure.suptitle("The channels that matter most, on the frames that excite them most", size=11)
    grid = figure.subplots(rows, FRAMES_SHOWN, squeeze=False)
    for line, (name, frames) in zip(grid, responses.items(), strict=True):
        line[0].set_title(name, size=10, loc="left", parse_math=False)
        scale = Scale.of_one(np.concatenate([it.activation for it in frames]))
        for axes, (row, activation) in zip(line, frames, strict=False):
            whole = axes.imshow(pixels.read(row).mean(-1), "gray", vmin=0, vmax=300).get_extent()
            colour = tint(activation, scale).convert("RGBA")
            axes.imshow(colour, extent=whole, interpolation="bilinear")
    for axes in grid.flat:
        axes.set_axis_off()
    return figure


def mean_maps(
    means: Mapping[str, Float[np.ndarray, "height width"]], groups: Mapping[str, Group]
) -> Figure:
    """On one scale, on which an even map is 1."""
    (height, width), rows = means["all"].shape, math.ceil(len(means) / _COLUMNS)
    figure = Figure((10.8, rows * (3.2 * height / width + 0.45)), layout="constrained")
    top = np.percentile(list(means.values()), 99.8) * height * width
    for place, (name, mean) in enumerate(means.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        axes.set_title(f"{name}: {groups[name].frames:,} frames", size=10, parse_math=False)
        shown = axes.imshow(mean * mean.size, "magma", vmin=0, vmax=top or 1)
        axes.set_axis_off()
    figure.colorbar(shown, ax=figure.axes, label="times an even map", aspect=12 * rows, pad=0.01)
    return figure
