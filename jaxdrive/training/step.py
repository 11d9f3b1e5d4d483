"""One pure, data-parallel training step."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jaxtyping import Float, Int32, Key, PRNGKeyArray, PyTree, UInt32

from jaxdrive.core.batch import Batch, Observation
from jaxdrive.core.conventions import MASKS
from jaxdrive.core.devices import DEVICE_AXIS, FRAME_AXIS, Hardware
from jaxdrive.training.losses import ClassWeights, frame_losses

# By name, a sum and the count that turns it into a mean. They add up exactly over batches.
Tallies = dict[str, tuple[Float[Array, ""], Float[Array, ""]]]


class TrainState(NamedTuple):
    """Arrays only, so that it stacks over seeds and saves as it is."""

    step: Int32[Array, ""]
    key: UInt32[Array, "_"]
    params: PyTree
    statistics: PyTree  # the model's other collections, such as BatchNorm's
    optimiser: PyTree
    loss_weights: dict[str, Float[Array, ""]]

    @property
    def variables(self) -> PyTree:
        return {"params": self.params, **self.statistics}

    @property
    def changing(self) -> list[str]:
        """The statistics that a forward pass updates."""
        return [name for name in self.statistics if name != MASKS]

    def with_variables(self, variables: PyTree) -> "TrainState":
        statistics = dict(variables)
        return self._replace(params=statistics.pop("params"), statistics=statistics)


@dataclasses.dataclass(frozen=True)
class Learner:
    """What stays fixed through training. `init` and `step` are pure."""

    model: nn.Module
    optimiser: optax.GradientTransformation
    augment: Callable[[PRNGKeyArray, Batch], Batch]
    hardware: Hardware
    class_weights: ClassWeights = dataclasses.field(default_factory=dict)
    trains: Callable[[str], bool] = lambda _: True  # of a module of the model's, by its name

    def init(
        self, key: PRNGKeyArray, example: Observation, loss_weights: Mapping[str, Any]
    ) -> TrainState:
        weights_key, steps_key = jax.random.split(key)
        statistics = dict(self.model.init(weights_key, example))
        params = statistics.pop("params")
        return TrainState(
            step=jnp.int32(0),
            key=jax.random.key_data(steps_key),
            params=params,
            statistics=statistics,
            optimiser=self.optimiser.init(params),
            loss_weights={task: jnp.float32(weight) for task, weight in loss_weights.items()},
        )

    def step(self, state: TrainState, batch: Batch) -> tuple[TrainState, Tallies]:
        """Takes one device's share of a batch, under `shard_map` or `pmap` over DEVICE_AXIS."""
        augment_keys, dropout_keys = _frame_keys(state, len(batch.frame))
        batch = jax.vmap(self.augment)(augment_keys, batch)
        frames = batch, dropout_keys
        counts = lax.psum(
            {t: it.sum(dtype=jnp.float32) for t, it in batch.has_label.items()}, DEVICE_AXIS
        )

        fixed = {name: it for name, it in state.params.items() if not self.trains(name)}

        def share_of_loss(params: PyTree, frames: Any) -> tuple[Array, Any]:
            forward = functools.partial(self._forward, state._replace(params=params | fixed))
            losses, statistics = self.hardware.vmap(forward)(*frames)
            sums = {task: loss.sum() for task, loss in losses.items()}
            terms = [state.loss_weights[t] * sums[t] / jnp.maximum(counts[t], 1) for t in sums]
            # Every frame holds the same statistics: those of the whole batch.
            return jnp.stack(terms).sum(), (sums, jax.tree.map(lambda x: x[0], statistics))

        differentiate = functools.partial(jax.grad(share_of_loss, has_aux=True), state.params)
        if state.changing:  # They couple the frames, which must then go through together.
            gradient, (sums, statistics) = differentiate(frames)
        else:
            gradient, (sums, statistics) = self.hardware.sum_over_frames(differentiate, frames)
        gradient, sums = lax.psum((gradient, sums), DEVICE_AXIS)

        updates, optimiser = self.optimiser.update(gradient, state.optimiser, state.params)
        state = state._replace(
            step=state.step + 1,
            params=optax.apply_updates(state.params, updates) | fixed,
            statistics=state.statistics | statistics,
            optimiser=optimiser,
        )
        tallies = {task: (sums[task], counts[task]) for task in sums}
        return state, tallies | {"gradient_norm": (optax.tree.norm(gradient), jnp.float32(1))}

    def _forward(
        self, state: TrainState, frame: Batch, key: PRNGKeyArray
    ) -> tuple[dict[str, Array], PyTree]:
        """One frame's losses. With a key for each frame, dropout ignores the devices."""
        model = self.model.clone(axis_name=(FRAME_AXIS, DEVICE_AXIS))
        outputs, statistics = model.apply(
            state.variables,
            frame.observe(),
            train=True,
            rngs={"dropout": key, "params": key},  # The second serves any other stream.
            mutable=state.changing,
        )
        return frame_losses(outputs, frame, self.class_weights), statistics


def _frame_keys(state: TrainState, share: int) -> Key[Array, "2 share"]:
    """Two keys a frame, from the seed, the step and the frame's place in the whole batch."""
    step_key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    places = lax.axis_index(DEVICE_AXIS) * share + jnp.arange(share)
    return jax.vmap(lambda place: jax.random.split(jax.random.fold_in(step_key, place)))(places).T
