import json
import shutil

import numpy as np
import pytest
from PIL import Image

import jaxdrive
from jaxdrive import InputError
from jaxdrive.cli import output
from jaxdrive.driving.results_folder import CLIP_FRAMES, Clip, Results


def test_the_demo_learns_to_steer_and_drives_unaided(demo):
    assert demo.train.tasks == ("steer", "throttle", "brake", "light")
    assert demo.evaluate.steer.rmse < 0.8 * demo.evaluate.baselines["zero"].rmse
    assert (demo.benchmark.episodes, demo.benchmark.aids, demo.benchmark.warnings) == (2, (), [])
    assert demo.benchmark.kilometres > 0.05
    assert json.loads(output.as_json(demo))["benchmark"]["episodes"] == 2
    assert str(demo.report) in output.as_text(demo)
    with Image.open(demo.benchmark.results / "clip.webp") as clip:
        assert clip.n_frames > 10


def test_the_report_takes_a_stored_clip_of_any_length(demo, tmp_path):
    run = shutil.copytree(demo.train.run, tmp_path / "run")
    results = Results.open(run / "benchmarks" / demo.benchmark.results.name)
    rows = np.arange(CLIP_FRAMES + 1)
    results.save_clip(Clip(*(it.take(rows, 0, mode="wrap") for it in results.clip())))
    (results.folder / "clip.webp").unlink()
    jaxdrive.report(run)
    with Image.open(results.folder / "clip.webp") as clip:
        assert clip.n_frames > 10


def test_a_damaged_benchmark_does_not_stop_the_report(run):
    (run / "benchmarks/old").mkdir(parents=True)
    (run / "benchmarks/old/benchmark.json").write_text("{")
    assert "Driving" not in jaxdrive.report(run).report.read_text()


def test_another_run_is_refused_before_anything_is_recorded(run):
    with pytest.raises(InputError, match="not a demo's"):
        jaxdrive.demo(run)
    assert list(run.parent.iterdir()) == [run]


def test_a_folder_of_the_users_is_refused_before_anything_is_recorded(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="will not write"):
        jaxdrive.demo(tmp_path / "mine")
    assert [it.name for it in tmp_path.iterdir()] == ["mine"]
