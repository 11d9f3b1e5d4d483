"""timm's ImageNet weights, as variables of the post-activation `ResNet`."""

import re
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import PyTree

from jaxdrive.core.errors import InputError, require
from jaxdrive.models.parts import Parts
from jaxdrive.models.resnet import ResNet

_FILE = "model.safetensors"
_LAYERS = {"shortcut": "downsample.0", "shortcut_bn": "downsample.1"}
_ARRAYS = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}


def load_encoder(name: str) -> tuple[ResNet, PyTree]:
    """The encoder that a folder, a file or a Hugging Face name holds, and its variables."""
    path = _locate(name)
    try:
        stored = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give timm's {_FILE}.") from error
    stored = {key: it for key, it in stored.items() if not re.search(r"^fc\.|_tracked$", key)}
    blocks = tuple(
        sum(bool(re.fullmatch(rf"layer{stage}\.\d+\.conv1\.weight", key)) for key in stored)
        for stage in range(1, 5)
    )
    wrong = f"{name} is not a plain ResNet of basic blocks. Try timm/resnet18.a1_in1k or resnet34."
    require("conv1.weight" in stored and all(blocks), wrong)

    encoder = ResNet(len(stored["conv1.weight"]), blocks, pre_activation=False, parts=Parts())
    shapes = jax.eval_shape(encoder.init, jax.random.key(0), np.zeros((32, 32, 3), np.float32))
    variables = {}
    for (collection, *layers, array), wanted in flatten_dict(shapes).items():
        key = ".".join([*(_LAYERS.get(it, it) for it in layers), _ARRAYS.get(array, array)])
        value = stored.pop(key, np.zeros(()))
        value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
        require(value.shape == wanted.shape, wrong)
        variables[collection, *layers, array] = np.ascontiguousarray(value, np.float32)
    require(not stored, wrong)
    return encoder, unflatten_dict(variables)


def _locate(name: str) -> Path:
    path = Path(name).expanduser()
    if path.exists():
        return path / _FILE if path.is_dir() else path
    from huggingface_hub import hf_hub_download  # It takes a second to import.

    try:
        return Path(hf_hub_download(name, _FILE))
    except Exception as error:  # Its HTTP client's errors share no base with its own.
        raise InputError(
            f"{name} is no folder here, and its {_FILE} cannot be had from Hugging Face "
            f"({str(error).splitlines()[0]}). Give a name such as timm/resnet18.a1_in1k."
        ) from error
