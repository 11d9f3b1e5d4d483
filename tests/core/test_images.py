import io

import numpy as np
import pytest
from PIL import Image

from jaxdrive import InputError
from jaxdrive.core.images import Crop, View, damage


def encoded(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, quality=95)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("size", [(60, 80), (483, 645), (1200, 1600)])
def test_a_view_shows_its_crop_at_any_resolution(kind, size):
    # Red rises down the frame and green across it, so each pixel tells where it came from.
    down, across = np.meshgrid(*((np.arange(n) + 0.5) / n for n in size), indexing="ij")
    frame = np.round(255 * np.stack([down, across, 0 * down], -1)).astype(np.uint8)
    seen = View(Crop(0.5, 0.75, 0.125, 0.625), 10, 20)(encoded(frame, kind)) / 255
    np.testing.assert_allclose(seen[:, 9, 0], 0.5 + 0.25 * (np.arange(10) + 0.5) / 10, atol=0.015)
    np.testing.assert_allclose(seen[4, :, 1], 0.125 + 0.5 * (np.arange(20) + 0.5) / 20, atol=0.015)


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((8, 8), 100, np.uint8),
        np.full((8, 8), 100 * 257, np.uint16),
        np.full((8, 8, 4), (100, 100, 100, 255), np.uint8),
    ],
    ids=["grey", "16-bit", "RGBA"],
)
def test_other_pixel_formats_become_rgb(pixels):
    np.testing.assert_array_equal(View(Crop(), 4, 4)(encoded(pixels)), np.full((4, 4, 3), 100))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_damage_is_found_wherever_a_file_is_cut(kind):
    whole = encoded(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8), kind)
    assert damage(whole) is None
    assert all(damage(whole[:length]) for length in range(0, len(whole) - 40, 37))


def test_an_enormous_image_is_refused():
    assert "pixels" in damage(encoded(np.zeros((7000, 6000), bool)))


@pytest.mark.parametrize("edges", [(0.5, 0.5, 0.0, 1.0), (60.0, 135.0, 0.0, 320.0), (np.nan, 1.0)])
def test_a_crop_must_be_fractions(edges):
    with pytest.raises(InputError, match="fractions"):
        Crop(*edges)
