import numpy as np
from PIL import Image

from jaxdrive.core.images import Crop
from jaxdrive.reporting.examples import choose_examples
from jaxdrive.reporting.overlay import Scale, for_display, overlay


def test_display_scales_the_whole_map_and_not_each_column():
    np.testing.assert_allclose(for_display(np.array([[1.0, 1], [2, 5]])), [[0, 0], [0.25, 1]])
    np.testing.assert_array_equal(for_display(np.full((2, 2), 3.0)), 0)


def test_a_map_lands_where_the_model_saw_it_on_the_whole_frame():
    raw = np.zeros((10, 20))
    raw[2, 15] = 1
    picture = np.asarray(overlay(Image.new("RGB", (200, 100)), raw, Crop(0.5, 1.0, 0.25, 0.75)))
    assert picture.shape == (100, 200, 3)
    greenness = picture[..., 1] - picture[..., 0]
    assert np.unravel_index(greenness.argmax(), greenness.shape) == (50 + 12, 50 + 77)
    assert not picture[:50].any()


def test_the_scene_shows_through_a_saturated_map():
    dark, light = (
        overlay(Image.new("RGB", (8, 8), it), np.full((4, 4), 9.0), Crop(), Scale(0.0, 1.0))
        for it in ("black", "white")
    )
    assert light.getpixel((4, 4))[0] - dark.getpixel((4, 4))[0] > 50


def test_examples_are_ranked_by_error_and_apart_in_time():
    error = np.arange(241.0)
    examples = choose_examples(error, np.arange(241))
    rows = {it.group: [one.row for one in examples if one.group == it.group] for it in examples}
    assert rows["Best"] == [0, 10, 20, 30, 40, 50]
    assert rows["Worst"] == [240, 230, 220, 210, 200, 190]
    assert rows["Typical"][:3] == [120, 110, 130]


def test_a_films_scale_follows_the_maps_strength_slowly():
    peaks = np.repeat([1.0, 1e-6, 0.0], 100) * np.resize([0.5, 2], 300)
    maps = [np.array([[0, it, it]]) for it in peaks]
    shown = [scale(it).max() for scale, it in zip(Scale.gliding(maps, False), maps, strict=True)]
    np.testing.assert_allclose([shown[40:44], shown[160:164]], [[0.5, 1, 0.5, 1]] * 2, atol=0.01)
    assert not any(shown[200:])
