import shutil

import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive.auditing import sweeps
from jaxdrive.data.pixels import Pixels
from jaxdrive.models.masks import parts_of
from jaxdrive.pipeline.selection import select
from jaxdrive.runs.run import Run
from tests import oracle
from tests.recipes import SMALL


def held_out(run):
    selection = select(run, None)
    with Pixels(selection.dataset, run.view) as pixels:
        images = [pixels.read(it) / 255 for it in selection.rows.tolist()]
    return images, selection.dataset.frames["steer"][selection.rows]


def steering(run, params, images):
    outputs = (oracle.forward(run.recipe.layers, {"params": params}, it)[0] for it in images)
    return run.data.steer_scale * np.concatenate(list(outputs))


@pytest.mark.parametrize("fill", ["zero", "mean"])
def test_a_channels_effect_is_that_of_editing_its_weights(run, fill):
    found, opened = jaxdrive.knockout(run, fill=fill), Run.open(run)
    sizes = [it.change.value for it in found.channels.values()]
    assert (len(sizes), sizes) == (6 + 8, sorted(sizes, reverse=True))

    params, (images, true) = opened.best_weights().variables["params"]["network"], held_out(opened)
    before = steering(opened, params, images)
    assert found.error == pytest.approx(np.abs(before - true).mean(), abs=1e-5)
    for number, depth in [(1, 3), (2, 5)]:
        name = next(it for it in found.channels if it.startswith(f"conv{number}"))
        channel, edited = int(name[6:]), jax.tree.map(np.array, params)
        maps = [oracle.forward(SMALL.layers[:depth], {"params": params}, it)[0] for it in images]
        layer = edited[f"Conv_{number - 1}"]
        layer["kernel"][..., channel] = 0
        layer["bias"][channel] = np.mean(maps, (0, 1, 2))[channel] * (fill == "mean")
        after, damage = steering(opened, edited, images), found.channels[name]
        measured = damage.change.value, damage.drift.value, damage.error.value + found.error
        expected = abs(after - before).mean(), (after - before).mean(), abs(after - true).mean()
        assert measured == pytest.approx(expected, abs=1e-5)


def test_named_parts_go_alone_and_together_and_the_report_shows_them(run, show):
    every = [f"conv2:{it}" for it in range(8)]
    found = jaxdrive.knockout(run, parts=every, limit=10)
    whole = jaxdrive.knockout(run, parts=["conv2"], limit=10)
    assert found.parts["all of these together"].size == pytest.approx(whole.parts["conv2"].size)
    for name in every:
        assert found.parts[name].size == pytest.approx(whole.channels[name].size, abs=1e-6)
    page = show(jaxdrive.report(run, methods=["vbp"]).report)
    assert page.locator(".finding", has_text="Knocking out conv2,").locator("img").count() == 1


def test_the_layers_before_the_cut_stay_outside_the_loop(trained):
    run = Run.open(trained)
    variables = run.best_weights().variables
    part = parts_of(run.model, variables, run.example)["conv1"]
    masks = np.stack([part.whole] * 1000)

    def sweep(frame):
        def measure(variables):
            return run.model.apply(variables, frame)["steer"]

        return sweeps.after_cut(measure, variables, "conv1", part, masks)

    outer = jax.make_jaxpr(sweep)(run.example).eqns
    (loop,) = (it for it in outer if it.primitive.name == "scan")
    assert sum(it.primitive.name == "conv_general_dilated" for it in outer) == 1
    assert str(loop).count("conv_general_dilated") == 1


def test_what_is_knocked_out_in_training_stays_out(recording, tmp_path):
    jaxdrive.train(recording, tmp_path, SMALL.replace(knocked_out=("conv1:0", "conv1:4")))
    assert jaxdrive.evaluate(tmp_path).steer.rmse < 0.1
    channels = jaxdrive.knockout(tmp_path, parts=["conv1"], fill="mean").channels
    assert {name for name, it in channels.items() if it.size < 1e-6} >= {"conv1:0", "conv1:4"}
    assert next(iter(channels.values())).size > 0.01
    for method in ("vbp", "occlusion", "lrp"):
        maps = jaxdrive.open_maps(jaxdrive.explain(tmp_path, method=method, limit=2).maps)
        assert all(it.any() for it in maps.values())


def test_a_head_is_moved_only_by_its_own_parts(multitask, tmp_path):
    run = shutil.copytree(multitask.train.run, tmp_path / "run")
    parts = ["light_attention/stage4/channel_gate:0", "encoder/stage4:1"]
    found = jaxdrive.knockout(run, target="light:red", parts=parts, limit=8)
    assert set(found.channels) == set(parts)
    assert found.parts["all of these together"].size > 0
    with pytest.raises(jaxdrive.InputError, match="no part"):
        jaxdrive.knockout(run, target="steer", parts=parts)
