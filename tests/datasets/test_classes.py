import io
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import ExifTags, Image

import jaxdrive
from jaxdrive import InputError
from jaxdrive.core.images import Crop, View, decode
from jaxdrive.data.splits import HoldOut, rows_of, split_dataset
from jaxdrive_datasets.preparing import prepare_dataset
from tests import pictures, recordings


def parts_of(dataset):
    return [rows_of(it) for it in vars(split_dataset(dataset, HoldOut())).values()]


def test_stripes_have_the_articles_sizes_and_noise():
    dataset = prepare_dataset("stripes")
    for rows, count, noise in zip(parts_of(dataset), (150, 30, 30), (0.05, 0.1, 0.1), strict=True):
        names = dataset.frames["label_name"][rows]
        assert np.unique(names, return_counts=True)[1].tolist() == [count // 3] * 3
        images = np.stack([np.asarray(decode(dataset.image(it)))[..., 0] for it in rows.tolist()])
        clean = np.zeros((count, 12, 12))
        for band, name in enumerate(["top", "middle", "bottom"]):
            clean[names == name, 4 * band : 4 * band + 4] = 128
        assert set(np.unique(images)) == {0, 128}
        assert np.mean(images != clean) == pytest.approx(noise, abs=0.012)


def test_a_recording_called_stripes_comes_before_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stripes").mkdir()
    assert jaxdrive.prepare("stripes").frames == 210
    recordings.simulator(tmp_path / "stripes", frames=30)
    assert jaxdrive.prepare("stripes").frames == 30


def test_idx_files_keep_their_pixels_their_labels_and_their_test_set(tmp_path, data_dir):
    images, labels = pictures.digits(tmp_path, "t10k", 24, ".gz")
    pictures.digits(tmp_path, "t10k", 24)
    pictures.digits(tmp_path, "train", 60)
    dataset = prepare_dataset(tmp_path)
    assert (len(dataset), dataset.classes) == (84, tuple(map(str, range(12))))
    stored = tfds.data_source(dataset.name, split="train", data_dir=data_dir)
    held_out = [stored[it] for it in parts_of(dataset)[2].tolist()]
    assert [it["label"] for it in held_out] == labels.tolist()
    np.testing.assert_array_equal([it["center"][..., 1] for it in held_out], images)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("images-idx3", lambda it: it[:-1], "does not hold its shape"),
        ("images-idx3", lambda it: it[:9], "is damaged"),
        ("images-idx3", lambda it: it[:4] + b"\xff" * 12, "1 GiB"),
        ("labels-idx1", lambda it: b"<html>", "not an IDX file"),
        ("labels-idx1", lambda it: it[:7] + b"\x02\0\0", "30 images for 2 labels"),
        ("labels-idx1", None, "no file of labels"),
    ],
)
def test_a_damaged_idx_file_is_named(tmp_path, name, damage, cause):
    pictures.digits(tmp_path, "train", 30)
    path = tmp_path / f"train-{name}-ubyte"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(InputError, match=cause):
        jaxdrive.prepare(tmp_path)


def test_each_class_gives_a_fifth_of_its_photos_in_runs_of_neighbours(tmp_path):
    pictures.class_folders(tmp_path, {"train": 40, "Bus é": 100, "car/2019": 60, ".hidden": 5})
    (tmp_path / "train" / "Thumbs.db").write_text("")
    (tmp_path / "train" / "phone.HEIC").write_text("")
    (tmp_path / "car" / "loop").symlink_to(tmp_path / "car")
    dataset = prepare_dataset(tmp_path)
    assert [it.name for it in dataset.skipped] == ["train/phone.HEIC"]
    held_out = dataset.frames[parts_of(dataset)[2]]
    names, counts = np.unique(held_out["label_name"], return_counts=True)
    assert names.tolist() == ["Bus é", "car", "train"]
    assert counts == pytest.approx([20, 12, 8], abs=1)
    buses = [int(it[-7:-4]) for it in held_out["id"] if it.startswith("Bus")]
    assert np.count_nonzero(np.diff(buses) > 1) == 3


@pytest.mark.parametrize("name", ["val", "Test"])
def test_photos_that_come_split_stay_so(tmp_path, name):
    counts = {"train/red": 20, "train/blue": 20, f"{name}/blue": 3, f"{name}/red": 4}
    dataset = prepare_dataset(pictures.class_folders(tmp_path, counts))
    train, validation, held_out = (dataset.frames["id"][it] for it in parts_of(dataset))
    assert (dataset.classes, len(held_out)) == (("blue", "red"), 7)
    assert all(it.startswith("train/") for it in (*train, *validation))


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"old/cat": 3, "old/dog": 3, "new/cat": 3, "new/dog": 3}, "unclear what the classes are"),
        ({"lap1/IMG": 3, "lap2/IMG": 3}, "Found no recording"),
        ({"cats": 30}, "Found no recording"),
        ({"train/a": 3, "train/b": 3, "more": 3}, "unclear what the classes are"),
    ],
)
def test_other_folders_of_pictures_are_not_taken_for_classes(tmp_path, counts, cause):
    with pytest.raises(InputError, match=cause):
        jaxdrive.prepare(pictures.class_folders(tmp_path, counts))


@pytest.mark.parametrize(
    "folders",
    [
        ["left", "center", "right"],
        ["archive/pets/left", "archive/pets/center", "archive/pets/right"],
        [
            f"{it}_set/{it}_set/{name}"
            for it in ("training", "test")
            for name in ("left", "center", "right")
        ],
    ],
)
def test_folders_as_archives_leave_them(tmp_path, folders):
    pictures.class_folders(tmp_path, dict.fromkeys(folders, 2))
    shutil.copy(tmp_path / folders[0] / "000.jpg", (tmp_path / folders[0]).parent / "stray.jpg")
    dataset = prepare_dataset(tmp_path)
    assert (dataset.classes, len(dataset.skipped)) == (("center", "left", "right"), 1)


def test_a_drive_without_its_table_is_not_taken_for_classes(tmp_path):
    for path in pictures.class_folders(tmp_path, {"center": 1, "left": 1}).glob("*/*"):
        path.rename(path.with_stem("1479425441182877835"))
    with pytest.raises(InputError, match="Found no recording"):
        jaxdrive.prepare(tmp_path)


def test_two_idx_datasets_are_never_merged(tmp_path):
    for folder in ("mnist", "fashion", "fashion/copy"):
        (tmp_path / folder).mkdir()
        pictures.digits(tmp_path / folder, "train", 24)
    assert jaxdrive.prepare(tmp_path / "fashion").frames == 24
    with pytest.raises(InputError, match="classes of their own"):
        jaxdrive.prepare(tmp_path)
    pictures.digits(tmp_path / "mnist", "letters-train", 24)
    with pytest.raises(InputError, match="several datasets"):
        jaxdrive.prepare(tmp_path / "mnist")


def test_a_drawing_on_a_clear_ground_can_be_seen(tmp_path):
    pictures.class_folders(tmp_path, {"a": 1, "b": 1}, ".png")
    Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]])).save(tmp_path / "a" / "000.png")
    assert np.asarray(decode(prepare_dataset(tmp_path).image(0)))[0, :, 0].tolist() == [0, 128]


def test_a_phones_photo_is_seen_upright():
    upright = np.zeros((160, 80, 3), np.uint8)
    upright[:40, :40] = 255
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(file, "JPEG", exif=exif)
    seen = View(Crop(bottom=0.5), 8, 8)(file.getvalue())
    np.testing.assert_allclose(seen[1::5, 1::5, 0], [[255, 0], [0, 0]], atol=8)
    assert decode(file.getvalue()).size == (80, 160)
