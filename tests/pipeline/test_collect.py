import csv
import shutil

import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.core.conventions import SEMANTIC_CLASSES
from jaxdrive.core.images import Crop, View
from jaxdrive_datasets.prepared import Dataset

SETTINGS = {"size": (64, 32), "traffic": ["regular"], "weathers": [1, 14]}


def files(folder):
    return {it.relative_to(folder): it.read_bytes() for it in folder.glob("episode*/*")}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return jaxdrive.collect("town-b", tmp_path_factory.mktemp("drives"), frames=1020, **SETTINGS)


def test_prepare_reads_every_label(recorded):
    summary = jaxdrive.prepare(recorded.source)
    assert (recorded.frames, summary.frames, summary.drives, summary.skipped) == (1020, 1020, 21, 0)
    assert set(summary.labels.values()) == {1020}
    assert len(summary.labels) == 7
    assert set(summary.commands) == {"follow", "left", "right", "straight"}
    assert (summary.towns, set(summary.weathers)) == (
        {"town-b": 1020},
        {"ClearNoon", "SoftRainSunset"},
    )

    dataset, view = Dataset(summary.dataset), View(Crop(), 32, 64)
    classes, depth = (
        view.label_map(it, dataset.picture(0, it)) for it in ("segmentation", "depth")
    )
    assert SEMANTIC_CLASSES[classes[-1, 32]] == "road"
    fall = np.cos(np.radians(1)) * 15.5 / 32 * np.tan(np.radians(50)) + np.sin(np.radians(1))
    assert depth[-1, 32] == pytest.approx(1.4 / fall, abs=1e-3)

    frames = dataset.frames
    assert (
        frames["steer"][frames["command"] == 1].mean()
        < 0
        < frames["steer"][frames["command"] == 2].mean()
    )
    waiting = frames[(frames["light"] == 2) & (frames["speed"] == 0)]
    assert waiting["brake"].mean() > 0.4


def test_a_broken_off_recording_resumes_to_the_same_bytes(recorded, tmp_path):
    copy = shutil.copytree(recorded.source, tmp_path / "copy")
    (copy / "episode_00003").rename(copy / ".episode_00003")
    table = copy / "episode_00020/carla_manifest.csv"  # as a call for fewer frames leaves it
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:6]))
    assert jaxdrive.collect("town-b", copy, frames=1020, **SETTINGS).recorded == 70
    assert files(copy) == files(recorded.source)
    fewer = jaxdrive.collect("town-b", copy, frames=10, **SETTINGS)
    assert (fewer.recorded, fewer.frames) == (0, 1020)


def test_tracks_with_side_cameras_and_no_noise(tmp_path):
    source = jaxdrive.collect(
        "track", tmp_path, frames=100, size=(32, 16), side_cameras=True, noise=0
    ).source
    summary = jaxdrive.prepare(source)
    assert (summary.cameras, summary.towns) == (3, {"track-0": 50, "track-1": 50})
    dataset = Dataset(summary.dataset)
    assert len({dataset.image(0, camera) for camera in range(3)}) == 3
    with (source / "episode_00000/carla_manifest.csv").open() as file:
        steering = [float(row["steer"]) for row in csv.DictReader(file)]
    assert 0 < np.abs(np.diff(steering)).max() < 0.04, "Undisturbed, the expert steers smoothly."


def test_other_settings_and_other_folders_are_left_alone(recorded, tmp_path):
    with pytest.raises(InputError, match="seed 0, not 1"):
        jaxdrive.collect("town-b", recorded.source, seed=1, **SETTINGS)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="will not write"):
        jaxdrive.collect("town-b", tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        *({"frames": 0}, {"frames": 10**9}, {"seed": -1}, {"noise": float("nan")}),
        *({"weathers": [2]}, {"weathers": []}, {"traffic": ["busy"]}, {"size": (0, 9)}),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, wrong):
    with pytest.raises(InputError):
        jaxdrive.collect("town-a", tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()
