import jax
import numpy as np
import pytest

import jaxdrive
from jaxdrive.core.devices import Hardware
from jaxdrive.data.splits import rows_of
from jaxdrive.runs.run import Run
from tests import oracle, recordings

HELD_OUT = [i for i in range(200) if i // 10 in (2, 7, 12, 17)]


@pytest.mark.parametrize(
    ("devices", "size", "tuned"), [(1, 7, True), (2, 12, True), (2, 64, False)]
)
def test_scores_are_numpys_for_any_batch_size_and_device_count(
    trained, recording, monkeypatch, devices, size, tuned
):
    hardware = Hardware(tuple(jax.devices("cpu")[:devices]), tuned)
    monkeypatch.setattr(Hardware, "available", lambda: hardware)
    monkeypatch.setattr(Hardware, "inference_batch_size", lambda *_: size)
    run, paths = Run.open(trained), recordings.centre_images(recording)
    variables = {"params": run.best_weights().variables["params"]["network"]}
    images = (run.view(paths[i].read_bytes()) / 255 for i in HELD_OUT)
    outputs = np.array([oracle.forward(run.recipe.layers, variables, it)[0][0] for it in images])
    steer = np.array([recordings.steering(i) for i in range(200)])
    error = outputs * run.data.steer_scale - steer[HELD_OUT]
    mean = steer[rows_of(run.data.split.train)].mean()

    evaluation = jaxdrive.evaluate(trained)
    assert evaluation.frames == 40
    assert evaluation.steer.rmse == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-4)
    assert evaluation.baselines["mean"].mae == pytest.approx(np.abs(steer[HELD_OUT] - mean).mean())


def test_a_score_that_includes_training_frames_says_so(trained, recording):
    evaluation = jaxdrive.evaluate(trained, recording)
    assert evaluation.frames == 200
    assert "trained on" in evaluation.warnings[0]


def test_a_source_in_another_unit_is_refused(trained, tmp_path):
    with pytest.raises(jaxdrive.InputError, match=r"full lock.*radians"):
        jaxdrive.evaluate(trained, recordings.challenge2(tmp_path))


def test_a_damaged_run_says_where(run):
    manifest = run / "run.json"
    manifest.write_text(manifest.read_text().replace('"conv"', '"cnov"'))
    with pytest.raises(jaxdrive.InputError, match=r"damaged at recipe\.layers\.1"):
        jaxdrive.evaluate(run)
