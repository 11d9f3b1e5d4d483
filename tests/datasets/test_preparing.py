import shutil
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import jaxdrive
from jaxdrive import InputError
from jaxdrive_datasets import builders
from jaxdrive_datasets.prepared import Dataset
from jaxdrive_datasets.preparing import prepare_dataset
from tests import recordings
from tests.recordings import PERIOD, START, centre_images, steering

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.fixture
def source(tmp_path):
    return recordings.simulator(tmp_path / "source", frames=20)


def test_tfds_reads_the_frames_in_order_over_several_shards(source, data_dir, monkeypatch):
    monkeypatch.setattr(builders, "SHARD_BYTES", 10_000)
    dataset = prepare_dataset(source)
    assert len(list(dataset.folder.glob("*.array_record-*"))) > 3
    examples = tfds.data_source(dataset.name, split="train", data_dir=data_dir)
    assert len(examples) == 20
    for row, path in enumerate(centre_images(source)):
        assert examples[row]["id"].decode() == path.stem
        assert examples[row]["steer"] == np.float32(steering(row))
        assert examples[row]["speed"] == np.float32(row * 0.44704)
        with Image.open(path) as image:
            np.testing.assert_array_equal(examples[row]["center"], image)
        assert dataset.image(row) == path.read_bytes()
        assert dataset.image(row, 2) == path.with_name("right" + path.name[6:]).read_bytes()
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("layout", ["udacity_challenge2", "udacity_driving_reader"])
def test_the_builders_are_registered_and_keep_every_digit(tmp_path, data_dir, layout):
    if layout == "udacity_challenge2":
        source = recordings.challenge2(tmp_path / "source", frames=2)
    else:
        samples = [(START + i * PERIOD, -steering(i), 9) for i in range(2)]
        shots = [(time, "center") for time, *_ in samples]
        source = recordings.driving_reader(tmp_path / "source", shots, samples)
    builder = tfds.builder_cls(layout)(source=source, data_dir=data_dir)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    example = builder.as_data_source("train")[1]
    assert (example["time"], example["steer"]) == (START + PERIOD, np.float32(steering(1)))
    assert str(jaxdrive.prepare(source).folder) == str(builder.data_dir)


def test_missing_and_damaged_frames_are_skipped_counted_and_named(source):
    _, missing, _, cut, junk, *_ = centre_images(source)
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:700])
    junk.write_text("<html>")
    side = sorted(source.glob("IMG/left_*"))[0]
    side.unlink()
    summary = jaxdrive.prepare(source)
    assert (summary.frames, summary.skipped) == (17, 3)
    names = [it["name"] for it in summary.skipped_frames + summary.lost_side_images]
    assert names == [f"IMG/{it.name}" for it in (missing, cut, junk, side)]
    frames = Dataset(summary.dataset).frames
    assert frames["steer"][:3].tolist() == [steering(0), steering(2), steering(5)]
    assert frames["has_camera"][0].tolist() == [True, False, True]


def test_mostly_missing_frames_are_an_error_that_says_where(source):
    for path in centre_images(source)[:11]:
        path.unlink()
    with pytest.raises(InputError, match=f"11 of 20 images.*{source / 'IMG'}"):
        jaxdrive.prepare(source)


def test_a_dataset_is_named_by_its_content_and_its_source_is_untouched(source, tmp_path):
    files = sorted(source.rglob("*"))
    name = prepare_dataset(source).name
    assert sorted(source.rglob("*")) == files
    assert prepare_dataset(source / "driving_log.csv").name == name
    assert prepare_dataset(shutil.copytree(source, tmp_path / "déplacé ici")).name == name
    recordings.draw_road(centre_images(source)[3], steer=-0.3)
    assert prepare_dataset(source).name != name


def test_time_and_not_files_decides_what_a_drive_is(tmp_path):
    for name, minute in [("b", 0), ("copy of b", 0), ("a/nested", 5)]:
        recordings.simulator(tmp_path / "all" / name, frames=3, minute=minute)
    frames = prepare_dataset(tmp_path / "all").frames
    assert frames["drive"].tolist() == [0] * 6 + [1] * 3
    assert frames["id"][-1] == "a/nested/center_2016_12_01_13_05_00_200"


def test_a_build_that_failed_halfway_is_done_again(source, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(builders.prepared, "write_index", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            prepare_dataset(source)
    assert len(prepare_dataset(source)) == 20


def test_a_damaged_shard_names_the_remedy(source):
    dataset = prepare_dataset(source)
    (shard,) = dataset.folder.glob("*.array_record-*")
    shard.write_bytes(shard.read_bytes()[:1000])
    with pytest.raises(InputError, match="Delete that folder"):
        dataset.image(0)
    shutil.rmtree(dataset.folder)
    assert prepare_dataset(source).image(0) == centre_images(source)[0].read_bytes()


def test_what_is_not_one_kind_of_recording_is_refused(source, tmp_path):
    recordings.challenge2(tmp_path / "other", frames=1)
    for path, cause in [
        (tmp_path, "mixes layouts"),
        (source / "IMG", "known layouts"),
        (tmp_path / "typo", "does not exist"),
    ]:
        with pytest.raises(InputError, match=cause):
            jaxdrive.prepare(path)


def test_constant_labels_are_pointed_out(tmp_path):
    source = recordings.simulator(tmp_path / "source", frames=3, steer=lambda _: 0)
    assert "constant (0 in all 3 frames)" in jaxdrive.prepare(source).warnings[0]
