"""VisualBackProp through all 33 convolutions of the paper's encoder."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import path_aware_map

from jaxdrive.models.parts import Parts
from jaxdrive.models.resnet import ResNet
from jaxdrive.runs import maps as store
from jaxdrive.saliency.driver import ScaledMap
from jaxdrive.saliency.vbp import raw_visual_backprop, visual_backprop
from tests import multitask_oracle, oracle
from tests.networks import random_image, random_variables

ENCODER, IMAGE = ResNet(4, (3, 4, 6, 3), True, Parts()), random_image((64, 96, 3))


@jax.jit
def explain(variables):
    arguments = lambda x: ENCODER.apply(variables, x)[-1], IMAGE
    return raw_visual_backprop(*arguments), visual_backprop(*arguments)


@pytest.mark.parametrize(("gain", "fits_float32"), [(1e-3, False), (0.5, True), (3, False)])
def test_the_map_agrees_with_numpy_at_any_scale(gain, fits_float32, tmp_path):
    def scaled(path, value):
        return {"scale": gain * value, "bias": gain * np.abs(value)}.get(path[-1], value)

    variables = path_aware_map(scaled, random_variables(ENCODER, jnp.asarray(IMAGE)))
    _, path = multitask_oracle.encoder(IMAGE, multitask_oracle.merged(variables), ENCODER.blocks)
    expected = oracle.back_along(path)
    assert (1e-30 < expected.max() < 1e30) == fits_float32

    (values, exponent), in_float32 = jax.device_get(explain(variables))
    assert oracle.relative_error(np.ldexp(values.astype(float), exponent), expected) < 1e-4
    scale = 1 if fits_float32 else expected.max() / in_float32.max()
    assert oracle.relative_error(scale * in_float32.astype(float), expected) < 1e-4

    key = store.MapsKey("", "vbp", "", "", "", 1, *values.shape, {})
    stored = ScaledMap(values[None].astype(np.float16), np.ones(1), exponent[None])
    store.fill_store(tmp_path, key, np.array(["it"]), lambda _: [stored])
    assert oracle.relative_error(store.Maps(tmp_path)["it"], expected) < 1e-3
