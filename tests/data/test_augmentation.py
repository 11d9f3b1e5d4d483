import jax
import numpy as np
import pytest

from jaxdrive.core.batch import Batch
from jaxdrive.core.conventions import SteerUnit
from jaxdrive.data.augmentation import Augmentation, augment
from jaxdrive.runs.presets import PRESETS

STEER = 0.3
COLOUR_AXES = ((0.2, 0.2, 0.1), (0.1, -0.1, 0.0), (0.0, 0.0, 0.0))
# Each camera sees a grey of its own, and a white dot in row 4 and column 15.
IMAGES = np.ones((3, 10, 50, 3), np.uint8) * np.uint8([50, 100, 150]).reshape(3, 1, 1, 1)
IMAGES[:, 4, 15] = 255


def augmented_frames(images=IMAGES, has_camera=(True, True, True), command=0, **settings):
    yes, steer = np.array(True), np.array(STEER, np.float32)
    labels = {"steer": steer, "segmentation": images[0, ..., 0], "depth": images[0, ..., 0] / 8}
    known = dict.fromkeys(labels, yes)
    frame = Batch(images, np.array(has_camera), steer, np.array(command), labels, known, 0, yes)
    settings = Augmentation(**settings)
    changed = jax.vmap(
        lambda key: augment(settings, SteerUnit.FULL_LOCK, key, frame, colour_axes=COLOUR_AXES)
    )
    return jax.device_get(jax.jit(changed)(jax.random.split(jax.random.key(0), 400)))


def augmented(*arguments, **settings):
    batch = augmented_frames(*arguments, **settings)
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


@pytest.mark.parametrize(("command", "mirrored"), [(0, 0), (1, 2), (2, 1), (3, 3)])
def test_maps_and_commands_move_with_the_image(command, mirrored):
    batch = augmented_frames(command=command, flip=0.5, shift=0.1, vertical_shift=0.2)
    reds = batch.images[:, 0, ..., 0]
    np.testing.assert_array_equal(batch.labels["segmentation"], reds)
    np.testing.assert_array_equal(batch.labels["depth"], reds / 8)
    flipped = dots(batch.images[:, 0])[1] > 25
    np.testing.assert_array_equal(batch.command, np.where(flipped, mirrored, command))


def test_a_side_camera_has_no_maps():
    batch = augmented_frames(side_cameras=0.5)
    np.testing.assert_array_equal(batch.has_label["depth"], batch.images[:, 0, 0, 0, 0] == 50)
    assert batch.has_label["steer"].all()


def test_nothing_moves_in_a_town_unless_it_is_asked_for():
    preset = PRESETS["mta"].augmentation
    town, road = preset.for_source(SteerUnit.CARLA), preset.for_source(SteerUnit.FULL_LOCK)
    assert (town.flip, town.shift, town.side_cameras, road.flip) == (0, 0, 0, 0.5)
    assert PRESETS["mta"].replace(flip=0.3).augmentation.for_source(SteerUnit.CARLA).flip == 0.3


def test_noise_and_dropout_reach_their_stated_strength():
    grey = np.full((1, 40, 50, 3), 128, np.uint8)
    spreads = augmented(grey, (True,), noise=0.1)[0].std((1, 2, 3)) / 255
    assert (spreads.mean(), spreads.max()) == pytest.approx((0.05, 0.1), rel=0.1)
    images, _ = augmented(grey, (True,), pixel_dropout=0.2)
    assert set(np.unique(images.sum(-1))) == {0, 3 * 128}, "A pixel loses all of its channels."
    assert (images == 0).mean() == pytest.approx(0.1, rel=0.1)


def test_blur_spreads_a_dot_by_up_to_its_width_and_keeps_its_light():
    dot = augmented(blur=1.0)[0][..., 0].astype(float) - 50
    assert dot.sum((1, 2)) == pytest.approx(205, abs=12)
    for axis, distance in [(1, np.arange(50) - 15), (2, np.arange(10) - 4)]:
        assert np.sqrt(dot.sum(axis) @ distance**2 / 205).max() == pytest.approx(1, abs=0.1)


def test_contrast_scales_about_the_mean():
    halves = np.full((1, 10, 50, 3), 100, np.uint8)
    halves[:, 5:] = 160
    images = augmented(halves, (True,), contrast=0.5)[0].astype(float)
    assert images.mean((1, 2, 3)) == pytest.approx(130, abs=0.6)
    factors = np.ptp(images, (1, 2, 3)) / 60
    assert (factors.min(), factors.max()) == pytest.approx((np.exp(-0.5), np.exp(0.5)), abs=0.04)


def test_colour_shifts_have_the_training_colours_covariance():
    shifts = (augmented(pca_colour=0.25)[0][:, 0, 0] - 50.0) / 255 / 0.25
    axes = np.array(COLOUR_AXES)
    np.testing.assert_allclose(np.cov(shifts.T), axes.T @ axes, atol=0.01)
