"""Every CARLA layout, from its files to the labels that a batch holds."""

import h5py
import numpy as np
import pytest
import tensorflow_datasets as tfds

import jaxdrive
from jaxdrive import Hints, InputError
from jaxdrive.core.conventions import DRIVING_TASKS
from jaxdrive.core.images import Crop, View, unpack_depth
from jaxdrive.data.batches import load_batch
from jaxdrive.data.pixels import Pixels
from jaxdrive_datasets.preparing import prepare_dataset
from jaxdrive_datasets.sources import read_source
from tests import carla_recordings as carla

HINTS = {"garage": Hints("0.9.15"), "ishihara": Hints(depth_encoding="linear")}
MAPS = ("segmentation", "depth")


@pytest.mark.parametrize(
    ("layout", "more"),
    [
        ("route", ()),
        ("corl2017", ()),
        ("collector", MAPS),
        ("transfuser", MAPS),
        ("garage", ("light", *MAPS)),
        ("ishihara", ("light", *MAPS)),
        ("manifest", ("light", *MAPS)),
    ],
)
def test_each_layout_gives_the_same_labels(layout, more, tmp_path):
    source = getattr(carla, layout)(tmp_path)
    dataset = prepare_dataset(source, HINTS.get(layout))
    assert (dataset.layout, dataset.skipped, dataset.lost_labels) == (f"carla_{layout}", [], [])
    with Pixels(dataset, View(Crop(), carla.HEIGHT, carla.WIDTH)) as pixels:
        load_batch(pixels, np.arange(8), 8, 1, DRIVING_TASKS)  # This fills the cache.
        batch = load_batch(pixels, np.arange(8), 8, 1, DRIVING_TASKS)
    truth = carla.Truth(*map(np.array, zip(*map(carla.truth, range(8)), strict=True)))
    expected = truth._asdict() | {"segmentation": carla.CLASSES[truth.things]}
    expected["depth"] = np.minimum(truth.metres, 50)

    assert np.abs(batch.images[:, 0] - truth.image.astype(int)).max() <= 8 * (layout == "garage")
    np.testing.assert_array_equal(batch.command, truth.command)
    for task in DRIVING_TASKS:
        is_labelled = task in ("steer", "throttle", "brake", "speed", *more)
        assert batch.has_label[task].tolist() == [is_labelled] * 8
        tolerance = {"depth": 0.2 if layout == "garage" else 0.02}.get(task, 1e-5)
        np.testing.assert_allclose(batch.labels[task], expected[task] * is_labelled, atol=tolerance)


def test_tfds_reads_every_feature(tmp_path, data_dir):
    name = jaxdrive.prepare(carla.transfuser(tmp_path / "Town05_long" / "r").parents[1]).dataset
    example, truth = tfds.data_source(name, split="train", data_dir=data_dir)[4], carla.truth(4)
    assert (example["command"], example["light"], example["town"]) == (1, -1, b"Town05")
    np.testing.assert_array_equal(example["segmentation"][..., 0], carla.CLASSES[truth.things])
    np.testing.assert_allclose(unpack_depth(example["depth"]), truth.metres, atol=1e-4)


def test_resizing_blends_neither_depths_nor_classes(tmp_path):
    dataset, truth = prepare_dataset(carla.manifest(tmp_path)), carla.truth(1)
    with Pixels(dataset, View(Crop(top=0.25), 8, 13)) as pixels:
        classes, metres = (pixels.read_map(1, task) for task in MAPS)
    nearest = np.ix_(range(9, 32, 3), [int((i + 0.5) * 64 / 13) for i in range(13)])
    np.testing.assert_array_equal(classes, carla.CLASSES[truth.things][nearest])
    np.testing.assert_allclose(metres, np.minimum(truth.metres, 50)[nearest], rtol=1e-3)


@pytest.mark.parametrize("key", ["rgb", "images_center"])
def test_corl2017_episodes_run_through_files_and_past_a_corrupt_one(tmp_path, key):
    carla.corl2017(tmp_path, 24, episode_frames=14, key=key)
    (tmp_path / "data_9.h5").write_bytes((tmp_path / "data_9.h5").read_bytes()[:3000])
    source = read_source(tmp_path)
    assert [it.name for it in source.skipped] == ["data_9.h5"]
    assert source.drives == [0] * 10 + [1] * 10
    assert len(read_source(tmp_path / "data_10.h5").frames) == 4


def test_a_jump_in_place_starts_a_corl2017_episode(tmp_path):
    with h5py.File(carla.corl2017(tmp_path) / "data_9.h5", "r+") as file:
        file["targets"][1:, 9] = 9000
    assert read_source(tmp_path).drives == [0] * 5 + [1] * 3


def test_a_keras_model_is_not_a_recording(tmp_path):
    carla.route(tmp_path / "route")
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["model_weights/dense"] = [1.0]
    assert read_source(tmp_path).layout.name == "carla_route"


def test_bad_files_are_named_and_a_bad_label_map_keeps_its_frame(tmp_path):
    carla.transfuser(tmp_path, 10)
    carla.save(tmp_path / "measurements/0000.json", '{"steer": 0.')
    carla.save(tmp_path / "measurements/0001.json", "[" * 100_000)
    carla.save(
        tmp_path / "measurements/0002.json",
        carla.route_measurements(carla.truth(2)) | {"command": 9},
    )
    carla.save(tmp_path / "rgb/0003.png", "junk")
    carla.save(tmp_path / "semantics/0004.png", np.zeros((32, 32), np.uint8))
    (tmp_path / "depth/0005.png").unlink()
    summary = jaxdrive.prepare(tmp_path)
    named = [it["name"] for it in summary.skipped_frames]
    assert named == [*(f"measurements/000{number}.json" for number in range(3)), "rgb/0003.png"]
    assert [it["name"] for it in summary.lost_labels] == ["semantics/0004.png", "depth/0005.png"]
    assert (summary.frames, summary.labels["segmentation"], summary.labels["depth"]) == (6, 5, 5)


def test_measurements_are_never_run_as_code(tmp_path):
    code = f"{{'steer': open({str(tmp_path / 'ran')!r}, 'w')}}"
    carla.save(carla.route(tmp_path) / "measurements/0001.json", code)
    assert [it.name for it in read_source(tmp_path).skipped] == ["measurements/0001.json"]
    assert not (tmp_path / "ran").exists()


def test_the_collectors_post_processing_costs_depth_and_bad_episodes(tmp_path):
    carla.collector(tmp_path / "episode_0", 3, size=(88, 200), weather=14)
    (carla.collector(tmp_path / "episode_1", 2) / "bad").touch()
    summary = jaxdrive.prepare(tmp_path)
    assert (summary.frames, summary.skipped, summary.weathers) == (3, 2, {"SoftRainSunset": 3})
    assert "depth" not in summary.labels
    assert "resized it while packed" in summary.lost_labels[0]["reason"]


def test_what_files_cannot_tell_is_asked_for(tmp_path):
    garage, paper = carla.garage(tmp_path / "garage"), carla.ishihara(tmp_path / "paper")
    for source, flag in [(garage, "--carla-version"), (paper, "--depth-encoding")]:
        with pytest.raises(InputError, match=f"Give {flag}"):
            jaxdrive.prepare(source)
    assert "depth" not in jaxdrive.prepare(paper, hints=Hints(depth_encoding="ignore")).labels
    names = {jaxdrive.prepare(garage, hints=Hints(it)).dataset for it in ("0.9.10", "0.9.15")}
    assert len(names) == 2
    with pytest.raises(InputError, match="up to 12"):
        jaxdrive.prepare(garage, hints=Hints("0.8.4"))


def test_an_edited_label_map_makes_a_new_dataset(tmp_path):
    before = jaxdrive.prepare(carla.manifest(tmp_path)).dataset
    carla.save(tmp_path / "tags/3.png", np.ones((carla.HEIGHT, carla.WIDTH), np.uint8))
    assert jaxdrive.prepare(tmp_path).dataset != before


def test_a_forks_route_is_not_taken_for_transfusers(tmp_path):
    truth = carla.truth(0)
    carla.save(carla.route(tmp_path, 1) / "semantics/0000.png", carla.TAGS["0.9.15"][truth.things])
    carla.save(tmp_path / "depth/0000.png", carla.packed(truth.metres))
    with pytest.raises(InputError, match="Give --carla-version"):
        prepare_dataset(tmp_path)
    dataset, view = prepare_dataset(tmp_path, Hints("0.9.15")), View(Crop(), *truth.things.shape)
    classes, metres = (view.label_map(task, dataset.picture(0, task)) for task in MAPS)
    np.testing.assert_array_equal(classes, carla.CLASSES[truth.things])
    np.testing.assert_allclose(metres, truth.metres, atol=1e-3)


@pytest.mark.parametrize("layout", ["garage", "transfuser", "collector"])
def test_the_users_depth_encoding_wins(layout, tmp_path):
    source = read_source(getattr(carla, layout)(tmp_path, 1), Hints("0.9.10", "ignore"))
    assert set(source.frames[0].maps) == {"segmentation"}


def test_one_stray_tag_costs_one_map_and_one_ruined_route_only_itself(tmp_path):
    carla.save(
        carla.transfuser(tmp_path / "a", 12) / "semantics/0003.png",
        np.full((32, 64), 255, np.uint8),
    )
    (tmp_path / "a/measurements/0000.json").unlink()
    carla.save(carla.transfuser(tmp_path / "b", 1) / "measurements/0000.json", "")
    summary = jaxdrive.prepare(tmp_path)
    assert [it["name"] for it in summary.lost_labels] == ["a/semantics/0003.png"]
    named = [it["name"] for it in summary.skipped_frames]
    assert named == ["a/rgb/0000.png", "b/measurements/0000.json"]


def test_corl2017_names_side_views_and_a_folder_with_no_sound_file(tmp_path):
    with h5py.File(carla.corl2017(tmp_path / "a") / "data_8.h5", "r+") as file:
        file["targets"][2, 27] = -30
    carla.save(tmp_path / "b/data_1.h5", "cut off")
    assert [it.name for it in read_source(tmp_path).skipped] == [
        "a/data_8.h5, rgb[2]",
        "b/data_1.h5",
    ]
