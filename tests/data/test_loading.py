"""The pixel cache, and the batches that are read through it."""

import numpy as np
import pytest

from jaxdrive.core.images import Crop, View
from jaxdrive.data import batches
from jaxdrive.data.balance import Draw
from jaxdrive.data.pixels import Pixels
from jaxdrive_datasets.preparing import prepare_dataset
from tests import recordings

VIEW, FRAMES = View(Crop(top=0.25), 8, 16), 10
SLOT = 8 * 16 * 3 + 4


@pytest.fixture
def dataset(tmp_path, data_dir):
    return prepare_dataset(recordings.simulator(tmp_path / "source", FRAMES))


@pytest.fixture
def decodes(dataset, monkeypatch):
    """Reads every centre image, checks it, and returns the rows that had to be decoded."""
    image, rows = dataset.image, []
    monkeypatch.setattr(dataset, "image", lambda row, *it: rows.append(row) or image(row, *it))

    def read_all(view=VIEW, **options):
        rows.clear()
        with Pixels(dataset, view, **options) as pixels:
            for row in range(FRAMES):
                np.testing.assert_array_equal(pixels.read(row), view(image(row)))
        return rows

    return read_all


def test_an_image_is_decoded_once_for_each_view(decodes):
    assert len(decodes()) == FRAMES
    assert len(decodes(View(Crop(top=0.5), 8, 16))) == FRAMES
    assert decodes() == []


def test_a_torn_slot_is_decoded_again(decodes, data_dir):
    decodes()
    (cache,) = data_dir.rglob("*.pixels")
    with cache.open("r+b") as file:
        file.seek(3 * SLOT + 20)
        file.write(b"torn")
    assert decodes() == [3]


def test_what_is_past_the_budget_streams_and_older_caches_make_room(decodes, data_dir):
    decodes(View(Crop(), 8, 16), budget=7 * SLOT)
    decodes(budget=7 * SLOT)
    assert decodes(budget=7 * SLOT) == [7, 8, 9]
    assert sum(it.stat().st_size for it in data_dir.rglob("*.pixels")) == 7 * SLOT


def test_the_last_batch_in_order_is_padded_and_marked(dataset):
    with Pixels(dataset, VIEW) as pixels:
        _, last = batches.in_order(pixels, np.array([9, 1, 4, 6, 2]), 4)
    assert last.is_real.tolist() == last.has_label["steer"].tolist() == [True, False, False, False]
    assert last.labels["steer"][0] == np.float32(recordings.steering(2))
    np.testing.assert_array_equal(last.images[0, 0], VIEW(dataset.image(2)))


def test_an_epoch_has_every_row_in_an_order_that_the_seed_and_step_decide(dataset):
    def order(seed, steps):
        with Pixels(dataset, VIEW) as pixels:
            loaded = batches.for_training(
                pixels, Draw(np.arange(1, 9)), 3, cameras=3, seed=seed, steps=steps
            )
            return [row for batch in loaded for row in batch.frame.tolist()]

    rows = order(0, range(6))
    assert set(rows[:9]) == set(rows[9:]) == set(range(1, 9))
    assert rows[:9] != rows[9:]
    assert order(0, range(4, 6)) == rows[12:]
    assert order(1, range(6)) != rows


def test_cyclic_batches_carry_on_where_the_last_one_ended(dataset):
    with Pixels(dataset, VIEW) as pixels:
        loaded = batches.for_training(
            pixels, Draw(np.arange(1, 9)), 3, cameras=1, seed=None, steps=range(8)
        )
        assert [row for batch in loaded for row in batch.frame.tolist()] == [*range(1, 9)] * 3
