"""The manifest, and the codes and encodings that it can name."""

import io

import numpy as np
import pytest
from PIL import Image

from jaxdrive import Hints, InputError
from jaxdrive.core.conventions import SEMANTIC_CLASSES
from jaxdrive_datasets.label_maps import decode_map
from jaxdrive_datasets.recording import BadRowError, LabelMap
from jaxdrive_datasets.sources import read_source
from tests.carla_recordings import in_red, packed


@pytest.fixture
def read(tmp_path):
    def reading(text, version=None):
        (tmp_path / "carla_manifest.csv").write_text(text)
        return read_source(tmp_path, Hints(version))

    return reading


@pytest.mark.parametrize(
    ("version", "commands", "lights"),
    [("0.8.4", "2 3 4 5 0", "0 1 2 0 0"), ("0.9.10.1", "4 1 2 3 6", "2 1 0 2 2")],
)
def test_numbers_mean_what_their_version_means(read, version, commands, lights):
    rows = zip("abcde", commands.split(), lights.split(), strict=True)
    frames = read("image,command,light\n" + "\n".join(map(",".join, rows)), version).frames
    assert [it.scene.command for it in frames] == [0, 1, 2, 3, 0]
    assert [it.scene.light for it in frames] == [0, 1, 2, 0, 0]


def test_blank_cells_are_missing_labels_and_rows_join_their_episode(read, tmp_path):
    source = read(
        "Episode;RGB;Steering;Brake;Command;notes\n"
        f"a;{tmp_path}/1.png;0,5;True;LEFT;\nb;x\\2.png;;0;NaN;\na;3.png;-1;;follow;ok\n"
        "a;4.png;half;0;left;\n"
    )
    assert [(it.id, it.scene.command) for it in source.frames] == [("1", 1), ("3", 0), ("x/2", -1)]
    labels = [(it.steer, it.brake) for it in source.frames]
    np.testing.assert_array_equal(labels, [(0.5, 1), (-1, np.nan), (np.nan, 0)])
    assert (source.drives, len(source.skipped)) == ([0, 0, 1], 1)


@pytest.mark.parametrize(
    ("text", "version", "cause"),
    [
        ("image,command\na.png,4", None, "line 2: commands are numbered.*--carla-version"),
        ("image,segmentation\na.png,b.png", None, "semantic tags are numbered"),
        ("image,command\na.png,4", "0.9", "Give it whole"),
        ("image,command\na.png,4\nb.png,4\nc.png,1", "0.8.4", "line 4: 1 is not a command"),
        ("image,light\na.png,amber", None, "Write green, yellow"),
        ("image,steer\na.png,25", None, "lies from -1 to 1"),
        ("image\nrgb/../../a.png", None, "lies outside"),
        ("image,depth\na.png,/data/a.png", None, "lies outside"),
        ("image,depth,depth_encoding\na.png,b.png,feet", None, "Choose from packed"),
        ("image,speed_kmh\na.png,30", None, "no column speed, but has 'speed_kmh'"),
        ("picture,steer\na.png,0", None, "no header with the columns image"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(read, text, version, cause):
    with pytest.raises(InputError, match=cause):
        read(text, version)


def decoded(task, encoding, array, mode=None):
    image, buffer = Image.fromarray(array), io.BytesIO()
    if mode == "P":  # with the values in the palette, as an optimiser leaves them
        image = Image.fromarray(np.arange(array.shape[1], dtype=np.uint8)[None])
        image.putpalette(array.tobytes())
    image.convert(mode).save(buffer, "PNG")
    return decode_map(task, LabelMap("it.png", encoding), buffer.getvalue())[0]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_tags_of_each_version_give_the_same_classes(mode):
    names = ["road", "sidewalk", "road line", "vehicle", "traffic sign", "unlabelled", "pedestrian"]
    for codes, tags in [
        ("0.8", [7, 8, 6, 10, 12, 0, 4]),
        ("0.9", [7, 8, 6, 10, 18, 13, 4]),
        ("0.9.14", [1, 2, 24, 16, 7, 11, 13]),
        ("TransFuser", [7, 8, 6, 10, 24, 13, 4]),
    ]:
        classes = decoded("segmentation", codes, in_red(np.uint8([tags])), mode)
        assert [SEMANTIC_CLASSES[it] for it in classes] == names


def test_each_depth_encoding_gives_metres():
    metres = np.array([[4.0, 20.0, 48.0]])
    for encoding, array, tolerance in [
        (None, packed(metres), 1e-4),
        ("packed-red-high", packed(metres)[..., ::-1], 1e-4),
        ("linear", np.uint16(metres / 1000 * 65535), 0.02),
        ("linear-50", np.uint8(metres / 50 * 255), 0.2),
        ("logarithmic", np.uint16(65535 * (1 + np.log(metres / 1000) / 5.70378)), 0.01),
        ("metres", np.uint8(metres), 0),
    ]:
        np.testing.assert_allclose(decoded("depth", encoding, array), metres[0], atol=tolerance)


def test_pictures_made_for_the_eye_are_not_taken_for_data():
    with pytest.raises(InputError, match="Give --depth-encoding"):
        decoded("depth", None, np.uint8([[3, 90]]), "RGBA")
    with pytest.raises(BadRowError, match="up to 28"):
        decoded("segmentation", "0.9.14", np.uint8([[[128, 64, 128]]]))
