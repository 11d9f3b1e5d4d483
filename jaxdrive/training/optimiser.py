"""The optimiser and its schedule."""

import dataclasses
import math
from typing import Literal

import numpy as np
import optax

from jaxdrive.core.errors import require


@dataclasses.dataclass(frozen=True)
class Optimiser:
    kind: Literal["adam", "sgd"] = "adam"
    learning_rate: float = 1e-3
    schedule: Literal["cosine", "constant"] = "constant"  # Cosine warms up over its first 5 %.
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None

    def __post_init__(self) -> None:
        require(
            0 < self.learning_rate < math.inf,
            f"The learning rate is {self.learning_rate}. Give a positive number.",
        )

    def with_rate(self, state: optax.OptState) -> optax.OptState:
        """The state of an optimiser that differs in its rate alone, made this one's."""
        return optax.tree.set(state, step_size=np.float32(-self.learning_rate))

    def build(self, steps: int) -> optax.GradientTransformation:
        warm_up = steps // 20
        cosine = optax.warmup_cosine_decay_schedule(0.0, 1.0, warm_up, steps)
        limit = self.max_gradient_norm
        return optax.chain(
            optax.clip_by_global_norm(limit) if limit else optax.identity(),
            optax.scale_by_adam() if self.kind == "adam" else optax.identity(),
            optax.add_decayed_weights(self.weight_decay),
            optax.scale_by_schedule(cosine) if self.schedule == "cosine" else optax.identity(),
            # The rate is part of the state, so a sweep over it compiles once.
            optax.inject_hyperparams(optax.scale)(-self.learning_rate),
        )
