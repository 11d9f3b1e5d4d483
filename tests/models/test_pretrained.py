import huggingface_hub.constants
import jax
import numpy as np
import pytest
import safetensors.numpy

from jaxdrive import InputError
from jaxdrive.models.pretrained import load_encoder
from tests import multitask_oracle as oracle
from tests.networks import random_image, timm_weights
from tests.oracle import relative_error


def test_timms_weights_give_the_features_of_timms_layers(tmp_path):
    weights, image = timm_weights(tmp_path), random_image((40, 70, 3))
    encoder, variables = load_encoder(str(tmp_path))
    assert (encoder.base_width, encoder.blocks) == (4, (1, 2, 1, 1))
    expected = oracle.timm_encoder(image, weights, encoder.blocks)
    assert relative_error(jax.jit(encoder.apply)(variables, image)[-1], expected) < 1e-5


def test_a_name_that_is_no_folder_is_looked_for_in_the_hubs_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="timm/tiny is no folder"):
        load_encoder("timm/tiny")
    model, commit = tmp_path / "models--timm--tiny", "0" * 40
    for folder in ("refs", "snapshots"):
        (model / folder).mkdir(parents=True, exist_ok=True)
    (model / "refs" / "main").write_text(commit)
    timm_weights(model / "snapshots" / commit, width=6)
    assert load_encoder("timm/tiny")[0].base_width == 6


@pytest.mark.parametrize("key", ["layer1.0.conv3.weight", "layer2.0.conv2.weight"])
def test_another_architecture_is_refused(tmp_path, key):
    weights = timm_weights(tmp_path) | {key: np.zeros((8, 8, 1, 1), np.float32)}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not a plain ResNet"):
        load_encoder(str(tmp_path))


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_text("<html>")
    with pytest.raises(InputError, match=r"model\.safetensors cannot be read"):
        load_encoder(str(tmp_path))
