"""The multi-task attention network of Ishihara et al. 2021, of which its baselines are settings."""

import dataclasses
from collections.abc import Collection, Hashable
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxdrive.core.batch import Observation
from jaxdrive.core.conventions import COMMANDS, CONTROLS, DEPTH_RANGE, DRIVING_TASKS, MAPS
from jaxdrive.core.errors import require
from jaxdrive.models import heads
from jaxdrive.models.attention import AttentionKind, AttentionPath
from jaxdrive.models.masks import Maskable
from jaxdrive.models.parts import Parts, global_mean
from jaxdrive.models.resnet import ResNet

TOP_SPEED = 11.0  # m/s; the paper's
_PAPERS_BASE_WIDTH = 64
_STAGES = 4
LAST_STAGE = f"encoder/stage{_STAGES}"  # a named activation
_REDUCTION = 32  # of the image's size, by the encoder

# What each head gives. With "encoder", these are the parts that can be frozen.
HEADS = {"control": CONTROLS} | {task: (task,) for task in DRIVING_TASKS if task not in CONTROLS}
HeadName = Literal["control", "speed", "light", "segmentation", "depth"]
Part = Literal["encoder", HeadName]


@dataclasses.dataclass(frozen=True)
class Network:
    """The architecture. The defaults are the paper's."""

    tasks: tuple[HeadName, ...] = ("control", "light", "segmentation", "depth")
    attention: AttentionKind = "cbam"
    base_width: int = _PAPERS_BASE_WIDTH  # of the first stage; every other width follows it
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    encoder: Literal["pre-activation", "post-activation"] = "pre-activation"
    pretrained: str | None = None  # timm's weights for the encoder: a hub name or a folder
    speed_from: Literal["encoder", "control"] = "encoder"  # whose features predict the speed

    def __post_init__(self) -> None:
        require(self.tasks, f"The network has no task. Choose from {', '.join(HEADS)}.")
        require(
            self.speed_from == "encoder" or "control" in self.tasks or "speed" not in self.tasks,
            "The speed is to come from the control head, which is not among the tasks.",
        )
        require(self.base_width > 0, f"The base width is {self.base_width}. Give 1 or more.")
        require(
            len(self.blocks) == _STAGES and min(self.blocks) > 0,
            f"The blocks are {self.blocks}. Give 1 or more for each of {_STAGES} stages.",
        )

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(task for head in HEADS if head in self.tasks for task in HEADS[head])

    def parts_for(self, outputs: Collection[str]) -> set[str]:
        """The parts that those outputs are computed from."""
        parts = {head for head, tasks in HEADS.items() if set(tasks) & set(outputs)}
        return parts | {"encoder"} | ({self.speed_from} if "speed" in parts else set())


class MultiTaskModel(nn.Module):
    """Gives controls and speed in the source's units, depth in metres, and classes as logits."""

    network: Network
    outputs: tuple[str, ...] | None = None  # Only their heads run. None: all.
    frozen: tuple[str, ...] = ()  # parts that run as in inference, even in training
    # Steering is `steer_scale` times a branch's output while that is small, and stays in range.
    steer_scale: float = 1.0
    steer_range: float = 1.0
    top_speed: float = TOP_SPEED
    # An input that training never varied would only disturb the outputs.
    reads_speed: bool = True
    commands: tuple[str, ...] = COMMANDS  # Any other takes the branch of the first of these.
    dtype: DTypeLike = jnp.float32
    axis_name: Hashable = None

    @nn.compact
    def __call__(self, observation: Observation, *, train: bool = False) -> dict[str, Array]:
        network, image = self.network, Maskable(name="image")(jnp.asarray(observation.image))
        wanted = network.outputs if self.is_initializing() else self._wanted
        height, width = image.shape[-3:-1]
        require(
            not set(wanted) & set(MAPS) or height % _REDUCTION == width % _REDUCTION == 0,
            f"The image is {width}x{height}. The decoders need multiples of {_REDUCTION}.",
        )

        def parts(name: str) -> Parts:
            return Parts(train and name not in self.frozen, self.dtype, self.axis_name)

        def head(kind: type[heads.Head], name: str) -> heads.Head:
            scale = network.base_width / _PAPERS_BASE_WIDTH
            return kind(scale, parts(_part_of(name)), name=name)

        def attended(name: str) -> Array:
            first = 1 if name in MAPS else _STAGES
            path = AttentionPath(network.attention, first, parts(name), name=f"{name}_attention")
            return path(stages)

        pre_activation = network.encoder == "pre-activation"
        stages = ResNet(
            network.base_width, network.blocks, pre_activation, parts("encoder"), name="encoder"
        )(image)

        outputs: dict[str, Array] = {}
        features = {"encoder": global_mean(stages[-1])}
        if "control" in network.parts_for(wanted):
            features["control"] = head(heads.Flatten, "control_flatten")(attended("control"))
            speed = jnp.asarray(observation.speed) * self.reads_speed / self.top_speed
            speed = Maskable(name="speedometer")(speed[..., None])[..., 0]
            branches = head(heads.DrivingHead, "control")(features["control"], speed)
            outputs |= self._controls(branches.astype(jnp.float32), observation)
        if "speed" in wanted:
            logit = head(heads.SpeedHead, "speed")(features[network.speed_from])
            outputs["speed"] = self.top_speed * nn.sigmoid(logit.astype(jnp.float32))
        if "light" in wanted:
            outputs["light"] = head(heads.LightHead, "light")(attended("light"))
        if "segmentation" in wanted:
            segment = head(heads.SegmentationHead, "segmentation")
            outputs["segmentation"] = segment(attended("segmentation"))
        if "depth" in wanted:
            logits = head(heads.DepthHead, "depth")(attended("depth"))
            outputs["depth"] = DEPTH_RANGE * nn.sigmoid(logits.astype(jnp.float32))
        return {task: outputs[task].astype(jnp.float32) for task in wanted}

    @nn.nowrap
    def trains(self, module: str) -> bool:
        """Whether one of its own modules, such as `depth_attention`, runs and is not frozen."""
        return _part_of(module) in self.network.parts_for(self._wanted) - set(self.frozen)

    @property
    def _wanted(self) -> tuple[str, ...]:
        return self.network.outputs if self.outputs is None else self.outputs

    @nn.nowrap
    def _controls(self, branches: Array, observation: Observation) -> dict[str, Array]:
        known = [it if it in self.commands else self.commands[0] for it in COMMANDS]
        branch = jnp.asarray(np.array([COMMANDS.index(it) for it in known]))[observation.command]
        # With every other command knocked out, the car follows its lane.
        turns = Maskable(name="command")(nn.one_hot(branch, len(COMMANDS))[..., 1:])
        chosen = jnp.concatenate([1 - turns.sum(-1, keepdims=True), turns], -1)
        each = [
            Maskable(name=f"{command}_branch")(jnp.moveaxis(controls, 0, -1))
            for command, controls in zip(COMMANDS, branches, strict=True)
        ]
        steer, throttle, brake = jnp.unstack(
            (jnp.stack(each, -1) * chosen[..., None, :]).sum(-1), axis=-1
        )
        return {
            "steer": self.steer_range * jnp.tanh(steer * self.steer_scale / self.steer_range),
            "throttle": nn.sigmoid(throttle),
            "brake": nn.sigmoid(brake),
        }


def _part_of(module: str) -> str:
    return module.partition("_")[0]
