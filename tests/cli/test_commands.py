import json
import subprocess
import sys

import pytest

from jaxdrive.cli.main import main
from jaxdrive.runs.presets import PRESETS
from jaxdrive.saliency.driver import METHODS
from tests import recordings


@pytest.fixture
def command(capsys):
    def call(*arguments):
        status = main([str(it) for it in arguments])
        return status, *capsys.readouterr()

    return call


def test_the_main_job_with_the_default_preset(command, recording, tmp_path):
    def result(*arguments):
        status, out, _ = command(*arguments, "--json")
        assert status == 0
        return json.loads(out)

    whole = result("run", recording, "--out", tmp_path, "--epochs", 1)
    prepared = result("prepare", recording)
    assert (prepared["frames"], prepared["skipped"]) == (200, 0)
    assert prepared["steer"]["max"] == max(map(recordings.steering, range(200)))
    training = result("train", recording, "--out", tmp_path, "--epochs", 1)
    assert (training["parameters"], training["train_frames"]) == (252_219, 200 - 6 * (10 + 2 * 2))
    assert training["frames_per_s"] > 0
    assert (whole["prepare"], whole["train"]) == (prepared, training)
    assert whole["explain"]["frames"] == 200
    assert whole["report"] == str(tmp_path / "report.html")

    evaluation = result("evaluate", tmp_path)
    assert evaluation == whole["evaluate"]
    assert evaluation["frames"] == 40
    assert evaluation["baselines"]["zero"]["rmse"] > 0.2
    explanation = result("explain", tmp_path, "--limit", 5)
    assert explanation["frames"] == 5
    assert explanation["frames_per_s"] > 0


def test_text_is_for_the_result_and_warnings_go_to_standard_error(command, run, recording):
    status, out, err = command("evaluate", run, recording)
    assert (status, out.splitlines()[0].split()) == (0, ["frames", "200"])
    assert "warning: 136 of these frames trained" in err
    assert "warning" not in out
    assert str(run / "report.html") in command("report", run)[1]


def test_a_mistake_exits_with_2_and_one_line(command, run, recording, tmp_path):
    for arguments, cause in [
        (["prepare", tmp_path / "absent\x1b[2J"], r"absent\x1b[2J does not exist"),
        (["evaluate", tmp_path], "is not a run"),
        (["explain", run, "--method", "lime"], "Choose from vbp"),
        (["explain", run, "--limit", 0], "1 or more"),
        (["train", recording, "--out", run / "run.json" / "inside"], "Not a directory"),
        (["train", recording, "--out", run, "--crop", 60, 135, 0, 320], "fractions"),
    ]:
        status, out, err = command(*arguments, "--json")
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert cause in err


@pytest.mark.parametrize(("name", "choices"), [("train", PRESETS), ("explain", METHODS)])
def test_help_lists_the_choices_and_imports_nothing_slow(name, choices):
    arguments = [sys.executable, "-X", "importtime", "-m", "jaxdrive", name, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert all(choice in done.stdout for choice in choices)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "tyro" in imported
    assert not imported & {"jax", "numpy", "tensorflow_datasets", "matplotlib"}
