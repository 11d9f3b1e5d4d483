import jax
import numpy as np
import pytest

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import SteerUnit
from jaxdrive.data.augmentation import Augmentation, augment

STEER = 0.3
# Each camera sees a grey of its own, and a white dot in row 4 and column 15.
IMAGES = np.ones((3, 10, 50, 3), np.uint8) * np.uint8([50, 100, 150]).reshape(3, 1, 1, 1)
IMAGES[:, 4, 15] = 255


def augmented(images=IMAGES, has_camera=(True, True, True), **settings):
    yes, steer = np.array(True), np.array(STEER, np.float32)
    frame = Batch(images, np.array(has_camera), steer, {"steer": steer}, {"steer": yes}, 0, yes)
    changed = jax.vmap(
        lambda key: augment(Augmentation(**settings), SteerUnit.FULL_LOCK, key, frame)
    )
    batch = jax.device_get(jax.jit(changed)(jax.random.split(jax.random.key(0), 400)))
    return batch.images[:, 0], batch.labels["steer"]


def dots(images):
    _, rows, columns = np.nonzero(images[..., 0] == 255)
    return rows, columns


def test_the_defaults_change_no_grey_level():
    ramp = (np.arange(IMAGES.size) % 256).astype(np.uint8).reshape(IMAGES.shape)
    images, steer = augmented(ramp)
    assert (images == ramp[0]).all()
    assert steer == pytest.approx(STEER)


def test_a_mirror_image_steers_the_other_way():
    images, steer = augmented(flip=0.5)
    mirrored = dots(images)[1] == 34
    assert mirrored.mean() == pytest.approx(0.5, abs=0.1)
    assert steer == pytest.approx(np.where(mirrored, -STEER, STEER))


def test_the_left_camera_steers_right_and_the_right_camera_left():
    images, steer = augmented(side_cameras=0.5)
    for grey, correction, share in [(50, 0, 0.5), (100, 0.2, 0.25), (150, -0.2, 0.25)]:
        taken = images[:, 0, 0, 0] == grey
        assert taken.mean() == pytest.approx(share, abs=0.1)
        assert steer[taken] == pytest.approx(STEER + correction)


@pytest.mark.parametrize("has_camera", [(True,), (True, False, False)])
def test_an_absent_camera_is_never_taken(has_camera):
    images, steer = augmented(IMAGES[: len(has_camera)], has_camera, side_cameras=1.0)
    assert (images == IMAGES[0]).all()
    assert steer == pytest.approx(STEER)


def test_the_car_steers_after_the_road_when_it_shifts_and_flips():
    images, steer = augmented(shift=0.1, shift_steer=5.0, vertical_shift=0.2, flip=0.5)
    rows, columns = dots(images)
    assert set(rows) == {2, 3, 4, 5, 6}
    sign = np.where(columns < 25, 1, -1)
    moved = np.where(columns < 25, columns, 49 - columns) - 15
    assert set(moved) == set(range(-5, 6))
    np.testing.assert_allclose(sign * steer, STEER + 5 * 0.2 * moved / 50, atol=0.0101)


@pytest.mark.parametrize("name", ["brightness", "colour_cast", "shadow"])
def test_light_changes_the_image_and_not_the_label(name):
    images, steer = augmented(**{name: 0.4})
    assert images[:, 0, 0, 0].std() > 3
    assert (images[..., 0].reshape(400, -1).argmax(1) == 4 * 50 + 15).all()
    assert steer == pytest.approx(STEER)
