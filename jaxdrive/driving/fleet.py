"""Many episodes through one compiled function. When one ends, the next takes its place."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import PyTree

from jaxdrive.core.devices import Hardware
from jaxdrive.simulators.maps import World
from jaxdrive.simulators.simulator import Scenario, State, Traffic, reset

# (world, a model's variables, state) -> a later state, and what to keep of this one
Tick = Callable[[World, PyTree, State], tuple[State, PyTree]]
# (an episode's number, what was kept of it so far) -> how many ticks it took, once it is over
Length = Callable[[int, Any], int | None]


@dataclasses.dataclass
class Fleet:
    tick: Tick
    variables: PyTree
    capacity: Traffic
    size: int  # episodes at once, over all devices
    ticks: int  # between visits to the host
    hardware: Hardware
    _compiled: Any = None

    def compile(self, world: World, example: Scenario) -> None:
        """For every world and scenario. Otherwise the first drive does."""
        if self._compiled is None:
            scenarios = _stacked([example] * self.size)
            start = jax.vmap(functools.partial(reset, capacity=self.capacity), (None, 0))
            self._blank = jax.tree.map(
                lambda it: np.zeros(it.shape, it.dtype), jax.eval_shape(start, world, scenarios)
            )
            self._compiled = (
                self.hardware.data_parallel(self._advance, per_frame_results=True)
                .lower((world, self.variables), (np.ones(self.size, bool), scenarios, self._blank))
                .compile()
            )

    def drive(
        self, world: World, scenarios: Sequence[Scenario], length: Length
    ) -> Iterator[tuple[int, Any]]:
        """Each scenario's number and what was kept of it, in the order in which they end."""
        self.compile(world, scenarios[0])
        shared, states = self.hardware.replicate((world, self.variables)), self._blank
        waiting = iter(range(len(scenarios)))
        numbers = [next(waiting, None) for _ in range(self.size)]
        kept: list[Any] = [None] * self.size
        while any(it is not None for it in numbers):
            are_new = np.array([it is None for it in kept])
            starts = _stacked([scenarios[it or 0] for it in numbers])
            states, latest = self._compiled(shared, (are_new, starts, states))
            latest = jax.device_get(latest)
            for place, number in enumerate(numbers):
                if number is None:
                    continue
                part = jax.tree.map(operator.itemgetter(place), latest)
                kept[place] = part if are_new[place] else jax.tree.map(_joined, kept[place], part)
                if (count := length(number, kept[place])) is not None:
                    yield number, jax.tree.map(operator.itemgetter(slice(count)), kept[place])
                    numbers[place], kept[place] = next(waiting, None), None

    def _advance(self, shared: Any, episodes: Any) -> tuple[State, PyTree]:
        world, variables = shared

        def begin(is_new: jax.Array, scenario: Scenario, state: State) -> State:
            fresh = reset(world, scenario, self.capacity)
            return jax.tree.map(functools.partial(jnp.where, is_new), fresh, state)

        tick = self.hardware.vmap(functools.partial(self.tick, world, variables))
        states, kept = lax.scan(
            lambda states, _: tick(states), jax.vmap(begin)(*episodes), length=self.ticks
        )
        return states, jax.tree.map(lambda it: it.swapaxes(0, 1), kept)


def _stacked(scenarios: Sequence[Scenario]) -> Scenario:
    return jax.tree.map(lambda *parts: np.stack(parts), *scenarios)


def _joined(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    return np.concatenate([earlier, later])
