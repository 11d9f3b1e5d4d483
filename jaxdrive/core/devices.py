"""Every choice that depends on the hardware. Models, losses and saliency methods see none of it."""

import collections
import contextlib
import dataclasses
import functools
import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdrive.core.convolution import FRAMES_IN_CACHE
from jaxdrive.core.host import usable_cores
from jaxdrive.core.rewrites import with_cpu_windows

Function = Callable[..., Any]

DEVICE_AXIS = "devices"
FRAME_AXIS = "frames"
# YNN's convolutions are faster than Eigen's, but its other fusions cost up to seven times.
_CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
}
_COPIES_BYTES = 2**30
_TRAINING_COPIES = 9  # two moments beside the weights, and three such states at a time
_MOST_MEMBERS = 16
# Past this many weights, reading them costs more than a frame's own maps, so frames share it.
_MANY_WEIGHTS, _FRAMES_SHARING_WEIGHTS = 2**20, 8
_PIXELS_AT_ONCE = 2**22  # on one accelerator, in inference


@dataclasses.dataclass(frozen=True)
class Hardware:
    """Some devices, and the way of computing that suits them."""

    devices: tuple[Any, ...]
    # False takes an accelerator's choices: XLA's convolutions, and whole batches under `vmap`.
    cpu_tuned: bool

    @classmethod
    def available(cls) -> "Hardware":
        """All local devices. If JAX has not started yet, each CPU core becomes a device."""
        count_is_set = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
        if not count_is_set and jax.config.values["jax_num_cpu_devices"] < 0:
            with contextlib.suppress(RuntimeError):  # JAX has started, and keeps its devices.
                jax.config.update("jax_num_cpu_devices", usable_cores())
        return cls(tuple(jax.local_devices()), cpu_tuned=jax.default_backend() == "cpu")

    def dividing(self, batch_size: int) -> "Hardware":
        """As many of the devices as can take equal shares of a batch."""
        count = max(n for n in range(1, len(self.devices) + 1) if batch_size % n == 0)
        return dataclasses.replace(self, devices=self.devices[:count])

    def holding(self, parameters: int, *, training: bool = False) -> "Hardware":
        """CPU devices share one memory, so a large model gets fewer, each with more threads."""
        copy_bytes = 4 * parameters * (_TRAINING_COPIES if training else 1)
        count = max(_COPIES_BYTES // copy_bytes, 1) if self.cpu_tuned else None
        return dataclasses.replace(self, devices=self.devices[:count])

    def inference_batch_size(self, frames: int, pixels: int) -> int:
        """Large enough to hide dispatch, and as even as can be, so that little is padding."""
        count = len(self.devices)
        most = min(64, 512 // count + 1) if self.cpu_tuned else 256
        most = max(min(most, _PIXELS_AT_ONCE // pixels), 1)
        share = math.ceil(frames / count / math.ceil(frames / count / most))
        unit = min(share, _FRAMES_SHARING_WEIGHTS)
        return count * unit * math.ceil(share / unit)

    def episodes_at_once(self, episodes: int, pixels: int) -> int:
        """A CPU gains nothing from a batch, in which finished episodes would idle."""
        count = len(self.devices)
        most = 1 if self.cpu_tuned else min(max(16 * _PIXELS_AT_ONCE // pixels, 1), 256)
        return count * min(math.ceil(episodes / count), most)

    def members_at_once(self, parameters: int, batch_pixels: int) -> int:
        """How many runs train together: as many as memory holds, and still gain from it."""
        copies = len(self.devices) if self.cpu_tuned else 1
        most = min(_COPIES_BYTES // (_TRAINING_COPIES * 4 * parameters * copies), _MOST_MEMBERS)
        share = batch_pixels // len(self.devices)
        return max(most if self.cpu_tuned else min(most, 2 * _PIXELS_AT_ONCE // share), 1)

    def vmap(self, per_frame: Function) -> Function:
        """`jax.vmap` over FRAME_AXIS, with the convolutions that suit these devices."""
        mapped = jax.vmap(per_frame, axis_name=FRAME_AXIS)
        return with_cpu_windows(mapped) if self.cpu_tuned else mapped

    def map_frames(self, per_frame: Function, frames: Any, at_once: int = FRAMES_IN_CACHE) -> Any:
        """Like `vmap(per_frame)(frames)`; a CPU takes a few frames at a time."""
        if not self.cpu_tuned:
            return self.vmap(per_frame)(frames)
        results = lax.map(self.vmap(per_frame), _in_chunks(frames, at_once))
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), results)

    def sum_over_frames(self, partial_sum: Function, frames: Any) -> Any:
        """`partial_sum(frames)`, for a function whose results add up over parts of a batch."""
        if not self.cpu_tuned:
            return partial_sum(frames)
        # Traced once, for both its shapes and its body.
        partial_sum = jax.jit(partial_sum)
        chunks = _in_chunks(frames, FRAMES_IN_CACHE)
        shapes = jax.eval_shape(partial_sum, jax.tree.map(lambda x: x[0], chunks))
        total, _ = lax.scan(
            lambda total, chunk: (jax.tree.map(jnp.add, total, partial_sum(chunk)), None),
            jax.tree.map(jnp.zeros_like, shapes),
            chunks,
        )
        return total

    def data_parallel(self, function: Function, *, per_frame_results: bool) -> Any:
        """Compiles `function(shared, batch)`, giving each device a share of the batch.

        Inside, DEVICE_AXIS behaves as it does under `jax.pmap`: nothing is summed implicitly.
        """
        whole, split = PartitionSpec(), PartitionSpec(DEVICE_AXIS)
        sharded = jax.shard_map(
            function,
            mesh=self._mesh,
            in_specs=(whole, split),
            out_specs=split if per_frame_results else whole,
            check_vma=False,
        )
        options = _CPU_OPTIONS if self.cpu_tuned else None
        shardings = NamedSharding(self._mesh, whole), NamedSharding(self._mesh, split)
        return jax.jit(sharded, in_shardings=shardings, compiler_options=options)

    def compile_map(self, per_frame: Function) -> Any:
        """Compiles `per_frame(shared, frame)` into a function of `(shared, batch)`."""

        def mapped(shared: Any, batch: Any) -> Any:
            is_heavy = sum(it.size for it in jax.tree.leaves(shared)) > _MANY_WEIGHTS
            at_once = _FRAMES_SHARING_WEIGHTS if is_heavy else FRAMES_IN_CACHE
            return self.map_frames(functools.partial(per_frame, shared), batch, at_once)

        return self.data_parallel(mapped, per_frame_results=True)

    def compile_members(self, step: Function) -> Function:
        """Compiles `step(state, batch)` into a function of a list of states, and one batch.

        A CPU takes them in turn, so each gives just what it gives alone. Under `vmap` their
        convolutions would be grouped ones, which only an accelerator is quick at.
        """
        if self.cpu_tuned:
            alone = self.data_parallel(step, per_frame_results=False)
            return lambda states, batch: [alone(it, batch) for it in states]

        def together(states: list[Any], batch: Any) -> list[Any]:
            if len(states) == 1:
                return [step(states[0], batch)]
            stacked = jax.tree.map(lambda *it: jnp.stack(it), *states)
            results = jax.vmap(step, (0, None))(stacked, batch)
            return [jax.tree.map(operator.itemgetter(it), results) for it in range(len(states))]

        return self.data_parallel(together, per_frame_results=False)

    def run_once(self, function: Function, *arguments: Any, **named: Any) -> Any:
        """For work such as initialising, which takes far longer to optimise than to do."""
        options = {"xla_backend_optimization_level": 0} if self.cpu_tuned else None
        return jax.jit(function, compiler_options=options)(*arguments, **named)

    def replicate[T](self, arrays: T) -> T:
        return jax.device_put(arrays, NamedSharding(self._mesh, PartitionSpec()))

    @property
    def _mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), (DEVICE_AXIS,), (jax.sharding.AxisType.Auto,))


def computed_once[T](arrays: T) -> T:
    """The identity, which a CPU's compiler cannot fuse through.

    It would otherwise repeat a long element-wise chain for each use, and leave a whole loop
    unvectorised for one look-up in it. It sees through a barrier, but not through a loop
    that never runs.
    """
    if jax.default_backend() != "cpu":
        return arrays
    never, zeros = lax.optimization_barrier(False), functools.partial(jax.tree.map, jnp.zeros_like)
    return lax.while_loop(lambda it: it[0], zeros, (never, arrays))[1]


def running_ahead[T](dispatched: Iterable[T], depth: int = 2) -> Iterator[T]:
    """Keeps `depth` calls in flight, so that devices work while the host handles a result."""
    in_flight: collections.deque[T] = collections.deque()
    for result in dispatched:
        in_flight.append(result)
        if len(in_flight) > depth:
            yield in_flight.popleft()
    yield from in_flight


def _in_chunks[T](frames: T, most: int) -> T:
    count = len(jax.tree.leaves(frames)[0])
    size = max(n for n in range(1, most + 1) if count % n == 0)
    return jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), frames)
