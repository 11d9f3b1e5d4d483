"""Real CARLA files, against values that were computed independently of jaxdrive."""

import numpy as np
import pytest
from PIL import Image

import jaxdrive
from jaxdrive.core.images import decode, unpack_depth
from jaxdrive_datasets.preparing import prepare_dataset
from tests.recordings import write_table


@pytest.fixture
def carla(real_data):
    return real_data / "carla"


def described(folder, data, rows, version=None):
    (folder / "data").symlink_to(data)
    write_table(folder / "carla_manifest.csv", rows)
    return prepare_dataset(folder, jaxdrive.Hints(version))


def test_the_challenge_route(carla):
    frames = prepare_dataset(carla / "route").frames
    assert frames["command"].tolist() == [0] * 31 + [1] * 10 + [0] * 119
    assert frames[["steer", "speed"]][39].tolist() == pytest.approx((-0.244, 4.11771))
    assert frames["steer"][31:41].mean() < -0.1, "A left turn steers left."


def test_the_collectors_frame(carla):
    (frame,) = prepare_dataset(carla / "collector").frames
    measured = frame[["steer", "throttle", "brake", "speed", "command"]].tolist()
    assert measured == pytest.approx((0.0373557, 0.75, 0, 7.3085e-6, 0), rel=1e-5)
    assert frame["has_camera"].all()


def test_packed_depth_agrees_with_carlas_own_grey(carla, tmp_path):
    rows = [["image", "depth", "depth_encoding"], ["data/linear_grey.png", "data/packed.png", ""]]
    rows.append(["data/packed.png", "data/linear_grey.png", "linear"])
    dataset = described(tmp_path, carla / "depth", rows)
    packed, grey = (unpack_depth(np.asarray(decode(dataset.picture(i, "depth")))) for i in (0, 1))
    assert packed.min() == pytest.approx(1.6905, abs=5e-5)
    assert np.abs(packed - grey).mean() * 255 / 1000 < 0.2


@pytest.mark.parametrize(
    ("version", "images", "labels", "count"),
    [("0.9.10", "CameraRGB", "CameraMask", 35), ("0.8", "images", "labels", 2)],
)
def test_road_is_where_tag_7_is(carla, tmp_path, version, images, labels, count):
    paths = sorted((carla / f"labels-{version}" / labels).iterdir())
    rows = [[f"data/{images}/{it.name}", f"data/{labels}/{it.name}"] for it in paths]
    dataset = described(tmp_path, paths[0].parents[1], [["image", "labels"], *rows], version)
    assert len(dataset) == count
    for row, path in enumerate(paths):
        with Image.open(path) as file:
            tags = np.asarray(file)[..., 0]
        classes = np.asarray(decode(dataset.picture(row, "segmentation")))[..., 0]
        np.testing.assert_array_equal(classes == 7, tags == 7)
        assert classes.max() <= 12
