"""A classifier's scores, beside always giving the commonest class."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxdrive.core.batch import AnyArray


@dataclasses.dataclass(frozen=True)
class Labelling:
    accuracy: float
    true_class_probability: float  # its mean. An untrained model's is about 1 over the classes.
    baseline_accuracy: float
    frames: int
    recall: dict[str, float]  # by class
    confusion: dict[str, dict[str, int]]  # true class, then predicted class
    # Each frame's probability of its true class; NaN where that is unknown.
    probabilities: Float[np.ndarray, "_"] = dataclasses.field(repr=False, compare=False)


def condense_logits(logits: Float[Array, "classes"], label: Int[AnyArray, ""]) -> Float[Array, "2"]:
    """The predicted class, and the probability of the true one."""
    return jnp.stack([logits.argmax().astype(jnp.float32), jax.nn.softmax(logits)[label]])


def score_labels(
    condensed: Float[np.ndarray, "frames 2"],
    true: Int[np.ndarray, "frames"],
    classes: Sequence[str],
    training_shares: Sequence[float],
) -> Labelling:
    known = true >= 0
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (true[known], condensed[known, 0].astype(int)), 1)
    present = np.flatnonzero(confusion.any(1)).tolist()
    return Labelling(
        accuracy=float(np.trace(confusion) / known.sum()),
        true_class_probability=float(condensed[known, 1].mean(dtype=float)),
        baseline_accuracy=float(np.mean(true[known] == np.argmax(training_shares))),
        frames=int(known.sum()),
        recall={classes[it]: float(confusion[it, it] / confusion[it].sum()) for it in present},
        confusion={
            classes[it]: dict(zip(classes, confusion[it].tolist(), strict=True)) for it in present
        },
        probabilities=np.where(known, condensed[:, 1], np.nan),
    )
