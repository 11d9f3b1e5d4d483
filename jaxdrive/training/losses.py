"""Each task's loss on one frame, and how the tasks and their classes are weighted."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import CLASSES, DEPTH_RANGE
from jaxdrive.core.errors import require

ClassWeights = Mapping[str, Float[np.ndarray, "_classes"]]

_RAREST_SHARE = 1e-3  # A rarer class weighs no more than one this common.


@dataclasses.dataclass(frozen=True)
class LossWeights:
    """Of each task's loss, measured in the scales that `in_source_units` takes out."""

    steer: float = 1.0
    throttle: float = 4.0
    brake: float = 4.0
    speed: float = 1.0
    light: float = 0.5
    segmentation: float = 2.0
    depth: float = 10.0
    label: float = 1.0

    def __post_init__(self) -> None:
        require(
            all(0 <= weight < math.inf for weight in dataclasses.astuple(self)),
            f"{self} has a weight that is negative or not finite. Give 0 or more.",
        )

    def in_source_units(self, steer_scale: float, top_speed: float) -> dict[str, float]:
        scales = {"steer": steer_scale**2, "speed": top_speed, "depth": DEPTH_RANGE**2}
        return {task: it / scales.get(task, 1) for task, it in dataclasses.asdict(self).items()}


def class_weights(shares: Sequence[float]) -> Float[np.ndarray, "classes"]:
    """Inverse square roots of the classes' shares, scaled so that the average label weighs 1."""
    weights = np.maximum(shares, _RAREST_SHARE) ** -0.5
    return (weights / (weights @ shares)).astype(np.float32)


def frame_losses(
    outputs: Mapping[str, Array], frame: Batch, weights: ClassWeights
) -> dict[str, Float[Array, ""]]:
    """For each output, averaged over its pixels. Exactly zero where the frame has no label."""
    losses = {}
    for task, output in outputs.items():
        label = jnp.where(frame.has_label[task], frame.labels[task], 0)
        if task in (*CLASSES, "label"):
            loss = _cross_entropy(output, label, weights[task])
        elif task == "speed":
            loss = jnp.abs(output - label)
        else:
            loss = jnp.square(output - label)
        losses[task] = jnp.where(frame.has_label[task], loss.mean(), 0)
    return losses


def _cross_entropy(logits: Array, label: Array, weights: Float[np.ndarray, "classes"]) -> Array:
    weighted_truth = jax.nn.one_hot(label, len(weights)) * weights
    return -(weighted_truth * jax.nn.log_softmax(logits)).sum(-1)
