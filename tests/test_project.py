"""The wheel, the experiment scripts, and what importing does."""

import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from jaxdrive.runs.presets import PRESETS

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_the_wheel_holds_both_packages_and_nothing_else(tmp_path):
    copy = tmp_path / "copy"
    ignored = shutil.ignore_patterns("*.egg-info", "__pycache__")
    for folder in ("jaxdrive", "datasets", "experiments", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=ignored)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    python("-c", "import setuptools.build_meta as it; it.build_wheel('..')", cwd=copy)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = [
        path.relative_to(package.parent).as_posix()
        for package in (copy / "jaxdrive", copy / "datasets" / "jaxdrive_datasets")
        for path in package.rglob("*.*")
    ]
    assert held == set(sources)


def test_importing_changes_no_jax_setting_and_starts_no_device():
    script = """
import jax
before = dict(jax.config.values)
from jaxdrive import evaluate, explain, prepare, report, run, train
print({name for name, value in before.items() if jax.config.values[name] != value})
jax.config.update("jax_num_cpu_devices", 3)
print(len(jax.devices("cpu")))
"""
    assert python("-c", script).split() == ["set()", "3"]


def test_the_articles_experiment_draws_its_overlays(recording, tmp_path):
    script = ROOT / "experiments" / "article.py"
    assert "Held-out RMSE" in python(script, recording, "--out", tmp_path, "--epochs", 1)
    with Image.open(tmp_path / "overlays.png") as sheet:
        pixels = np.asarray(sheet, int)
    greenness = pixels[..., 1] - pixels[..., 0]
    assert greenness[150:240].max() > 40, "The map lies in the article's crop,"
    assert greenness[:140].max() < 10, "and not above it."


def test_the_pmap_script_trains(recording):
    lines = python(ROOT / "experiments" / "train_with_pmap.py", recording, "--steps", 60)
    first, *_, last = (float(line.split()[-1]) for line in lines.splitlines())
    assert last < first < 0.3


@pytest.mark.parametrize("name", ["attention", "auxiliary_tasks", "augmentation", "paper"])
def test_a_study_in_town_asks_for_its_recording_and_its_size(name, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    monkeypatch.setattr(sys, "argv", [name, f"--out={tmp_path}/study", "--full"])
    with (
        mock.patch("jaxdrive.collect") as collect,
        mock.patch("jaxdrive.ablate", side_effect=InterruptedError) as ablate,
        pytest.raises(InterruptedError),
    ):
        runpy.run_path(ROOT / "experiments" / f"{name}.py", run_name="__main__")
    assert collect.call_args.kwargs == {"frames": 466_000, "size": (384, 160)}
    (study, source), options = ablate.call_args
    assert (source, options["preset"]) == (collect.return_value.source, "mta")
    assert sum(it.episodes for it in study.measures) == 1200 + 900
    assert len({variant(PRESETS["mta"]) for variant in study.variants.values()}) > 1
