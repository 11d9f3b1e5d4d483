"""What happens to a trained model's output when its parts are knocked out, one at a time."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PyTree

from jaxdrive.auditing import sweeps
from jaxdrive.auditing.finding import Finding
from jaxdrive.auditing.intervals import Estimate, cell
from jaxdrive.auditing.sample import Sample
from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import CLASSES
from jaxdrive.core.results import Table
from jaxdrive.data.splits import highest
from jaxdrive.models.masks import Part, masks_of, with_parts
from jaxdrive.saliency.targets import read, task_of

Removal = Mapping[str, list[int]]  # channels by part
LISTED, SHOWN, FRAMES_SHOWN = 12, 6, 5


@dataclasses.dataclass(frozen=True)
class Damage:
    change: Estimate | None  # the mean size of the target's change
    drift: Estimate | None  # its mean, with the sign
    error: Estimate | None  # the rise in the mean absolute error, or in the share of wrong classes

    @property
    def size(self) -> float:
        return self.change.value if self.change else 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Knockout(Finding):
    fill: str
    asked: tuple[str, ...]  # the parts that the user named
    parts: dict[str, Damage]  # each whole, and any named ones together
    channels: dict[str, Damage]  # in the order of their effect
    error: float | None  # with nothing knocked out

    @property
    def title(self) -> str:
        what = " ".join(self.asked) or "every part"
        return f"Knocking out {what}, to {self.fill}: {self.target} on {self.scope}"

    def tables(self) -> Iterator[Table]:
        error = "" if self.error is None else f"error rises from {self.error:.4f} by"
        header = ["", f"{self.target} moves by", "drifts by", *filter(None, [error])]
        strongest = dict(list(self.channels.items())[:LISTED])
        titles = "Parts", f"The strongest {len(strongest)} of {len(self.channels):,} channels"
        for title, damages in zip(titles, (self.parts, strongest), strict=True):
            rows = [
                [name, cell(it.change, ".4f"), cell(it.drift, "+.4f"), cell(it.error, "+.4f")]
                for name, it in damages.items()
            ]
            if rows:
                yield Table(title, header, [row[: len(header)] for row in rows])


class Activity(NamedTuple):
    """By part, for each frame and channel."""

    means: dict[str, Float[np.ndarray, "frames _channels"]]
    peaks: dict[str, Float[np.ndarray, "frames _channels"]]


class Response(NamedTuple):
    """A frame that excites a channel, and where."""

    row: int
    activation: Float[np.ndarray, "_rows _columns"]


def activity_of(sample: Sample, model: nn.Module) -> Activity:
    def per_frame(variables: PyTree, frame: Batch) -> Any:
        _, values = with_parts(model, variables, frame.observe())
        flat = {name: it.reshape(-1, it.shape[-1]) for name, it in values.items()}
        return [{name: pool(it, 0) for name, it in flat.items()} for pool in (jnp.mean, jnp.max)]

    return Activity(*sample.compile(per_frame, sample.variables)(sample.variables, "averaging"))


def knock_out(
    sample: Sample,
    parts: Mapping[str, Part],
    removals: Mapping[str, Removal],
    swept: Removal,
    fills: sweeps.Fills | None,
    *,
    is_scored: bool,
) -> tuple[dict[str, Damage], dict[str, Damage], float | None]:
    """The damage of each removal, that of each swept channel alone, and the error without any."""
    subject, task = sample.subject, task_of(sample.subject.target)
    each = [masks_of(parts, it, fills) for it in [{}, *removals.values()]]
    masks = (
        jax.tree.map(lambda *it: np.stack(it), *each),
        {name: sweeps.channel_masks(parts[name], it, fills, name) for name, it in swept.items()},
    )

    def per_frame(shared: PyTree, frame: Batch) -> Array:
        variables, (anywhere, by_part) = shared
        seen = subject.apply(variables, frame.observe())

        def measure(variables: PyTree) -> Array:
            outputs = subject.apply(variables, frame.observe())
            error = _error(task, outputs[task], frame) if is_scored else jnp.nan
            return jnp.stack([read(subject.target, outputs, seen), error])

        cut = functools.partial(sweeps.after_cut, measure, variables)
        whole = sweeps.under_each(measure, variables, parts, anywhere)
        return jnp.concatenate([whole, *(cut(it, parts[it], by_part[it]) for it in swept)])

    shared = sample.variables, masks
    measured = sample.compile(per_frame, shared, labels=[task])(shared, "knocking out")
    intact, *others = measured.swapaxes(0, 1)
    mean = sample.stretches.mean
    damages = [
        Damage(mean(np.abs(moved), (0, math.inf)), mean(moved), mean(worsened))
        for moved, worsened in ((it - intact).T for it in others)
    ]
    names = [f"{name}:{it}" for name, channels in swept.items() for it in channels]
    channels = zip(names, damages[len(removals) :], strict=True)
    return (
        dict(zip(removals, damages, strict=False)),
        dict(sorted(channels, key=lambda it: -it[1].size)),
        error.value if (error := mean(intact[:, 1])) else None,
    )


def responses(
    sample: Sample, model: nn.Module, activity: Activity, channels: Sequence[str]
) -> dict[str, list[Response]]:
    """For channels of feature maps, the frames on which each is strongest."""
    places = {it: (it.partition(":")[0], int(it.partition(":")[2])) for it in channels}
    rows = {
        name: sample.rows[highest(activity.peaks[part][:, it], sample.rows, FRAMES_SHOWN)]
        for name, (part, it) in places.items()
    }

    def per_frame(variables: PyTree, frame: Batch) -> dict[str, Array]:
        _, values = with_parts(model, variables, frame.observe())
        maps = {name: values[part][..., it] for name, (part, it) in places.items()}
        return {name: it.reshape(it.shape[-2:]) for name, it in maps.items()}

    needed = np.unique(np.concatenate(list(rows.values())))
    maps = sample.compile(per_frame, sample.variables, rows=needed)(sample.variables)
    return {
        name: [Response(row, maps[name][needed.searchsorted(row)]) for row in it.tolist()]
        for name, it in rows.items()
    }


def conclude(channels: Mapping[str, Damage], target: str) -> Iterator[str]:
    sizes = np.array([it.size for it in channels.values()])
    if len(sizes) > 1 and sizes.any():
        half = int(np.searchsorted(sizes.cumsum(), sizes.sum() / 2)) + 1
        idle = int((sizes < 0.01 * sizes[0]).sum())
        yield (
            f"{next(iter(channels))} matters most: without it, {target} moves by {sizes[0]:.4f}. "
            f"{half} of the {len(sizes):,} channels give half of the summed effect, and {idle} "
            "have under a hundredth of the strongest one's."
        )
    yield (
        "This is what the trained model relies on. Whether a model could learn to do without a "
        "part takes a study that trains one so."
    )


def _error(task: str, output: Array, frame: Batch) -> Array:
    label = frame.labels[task]
    errors = output.argmax(-1) != label if task in (*CLASSES, "label") else jnp.abs(output - label)
    return jnp.where(frame.has_label[task], errors.mean(), jnp.nan)
