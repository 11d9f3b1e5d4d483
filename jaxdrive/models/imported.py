"""A user's own Linen module as a driving model."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.core import DenyList
from jax import Array
from jax.typing import DTypeLike

from jaxdrive.core.batch import Observation
from jaxdrive.core.conventions import CLASSES, MAPS, TASKS
from jaxdrive.core.errors import blaming, require
from jaxdrive.models.masks import Maskable, maskable

# The usual names of a module's switch, and its value in training.
_SWITCHES = {"train": True, "training": True, "is_training": True} | {
    "deterministic": False,
    "use_running_average": False,
}


class ImportedModel(nn.Module):
    """Calls `network` on a batch of images, with `speed` and `command` if it has such arguments."""

    network: nn.Module
    outputs: tuple[str, ...] | None = None  # None: all
    dtype: DTypeLike = jnp.float32  # of the images that it is given
    axis_name: Hashable = None

    @classmethod
    def named(cls, name: str) -> "ImportedModel":
        """Runs `package.module:factory`, so the name must come from the user, never from a file."""
        require(":" in name, f"The model is {name!r}. Give it as package.module:factory.")
        with blaming(name, "It must be importable from here, and take no arguments."):
            network = pkgutil.resolve_name(name)()
        require(
            isinstance(network, nn.Module),
            f"{name} gave a {type(network).__name__}. It must give a flax.linen.Module.",
        )
        return cls(network)

    @nn.nowrap
    def shapes(self, example: Observation) -> tuple[dict[str, Any], dict[str, Any]]:
        """Of the outputs and the variables, from a trial of the model that computes nothing."""

        def trial() -> Any:
            variables = self.init(key := jax.random.key(0), example)
            require("params" in variables, "The model has no parameters to train.")
            # Any state but the parameters may change in training, and any random stream be used.
            self.apply(variables, example, train=True, rngs=key, mutable=DenyList("params"))
            return self.apply(variables, example), variables

        remedy = (
            f"It is given images of shape {(1, *example.image.shape)}, which --size changes, and "
            "needs a `train` argument if it has Dropout or BatchNorm."
        )
        with blaming("The model", remedy):
            return jax.eval_shape(trial)

    @nn.nowrap
    def behaviour(self, example: Observation) -> tuple[float, ...]:
        """Outputs for made-up weights and images, which change when the code's meaning does."""
        random = np.random.RandomState(0)  # Unlike a Generator's, its stream never changes.

        def draw(like: Any) -> np.ndarray:
            if like.ndim < 2:
                return random.uniform(0.1, 0.5, like.shape).astype(like.dtype)
            return random.normal(0, np.prod(like.shape[:-1]) ** -0.5, like.shape).astype(like.dtype)

        variables = jax.tree.map(draw, self.shapes(example)[1])
        images = random.uniform(size=(4, *example.image.shape)) * random.uniform(size=(4, 1, 1, 3))
        given = Observation(images.astype(np.float32), np.arange(4.0, dtype="f"), np.arange(4))
        with jax.default_matmul_precision("highest"):
            outputs = jax.jit(self.apply)(variables, given)
        firsts = [np.reshape(it, (4, -1))[:, :4].ravel() for it in jax.tree.leaves(outputs)]
        return tuple(np.nan_to_num(np.concatenate(firsts)).tolist())

    @property
    def inputs(self) -> set[str]:
        return {"speed", "command"} & set(inspect.signature(self.network.__call__).parameters)

    @nn.compact
    def __call__(self, observation: Observation, *, train: bool = False) -> dict[str, Array]:
        *batch, height, width, channels = observation.image.shape
        images = jnp.asarray(observation.image, self.dtype).reshape(-1, height, width, channels)
        images = Maskable(name="image")(images)
        arguments = {name: jnp.ravel(getattr(observation, name)) for name in self.inputs}
        if "speed" in arguments:
            arguments["speed"] = Maskable(name="speedometer")(arguments["speed"][:, None])[:, 0]
        switches = {name: train == in_training for name, in_training in _SWITCHES.items()}
        named = inspect.signature(self.network.__call__).parameters
        fields = {it.name for it in dataclasses.fields(self.network)}
        _set(self.network, {name: it for name, it in switches.items() if name in fields})
        with nn.intercept_methods(self._intercept):
            given = self.network(
                images, **arguments, **{name: it for name, it in switches.items() if name in named}
            )

        outputs = {}
        for task, value in (given if isinstance(given, Mapping) else {"steer": given}).items():
            require(task in TASKS, f"The model gives {task!r}. Choose from {', '.join(TASKS)}.")
            shape = [height, width] if task in MAPS else []
            shape += [len(CLASSES[task])] if task in CLASSES else []
            shape += np.shape(value)[-1:] if task == "label" else []
            wanted, found = (len(images), *shape), getattr(value, "shape", type(value).__name__)
            require(
                found in (wanted, (*wanted, 1)) or (found == () and wanted == (1,)),
                f"The model's {task} is {found}, where {wanted} is needed. Give an array of "
                "steering angles, or a dictionary of arrays by task.",
            )
            outputs[task] = value.reshape((*batch, *shape)).astype(jnp.float32)
        return {task: outputs[task] for task in self.outputs or outputs}

    @nn.nowrap
    def trains(self, module: str) -> bool:
        return True

    @nn.nowrap
    def _intercept(self, method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if isinstance(module, nn.BatchNorm):  # It must see all the frames that training maps over.
            _set(module, {"axis_name": self.axis_name})
        output = method(*args, **kwargs)
        is_part = isinstance(module, nn.Conv | nn.Dense) and context.method_name == "__call__"
        return maskable(module, output) if is_part else output


def _set(module: nn.Module, fields: Mapping[str, object]) -> None:
    """Each `apply` binds its own copy of a module, so the user's is not touched."""
    for name, value in fields.items():
        object.__setattr__(module, name, value)
