import numpy as np

from jaxdrive.data.balance import Draw

# Three bins: 90 straight ahead, and 5 and 4 turning. The last frame has no label.
STEER = np.array([0.0] * 90 + [-1.0] * 5 + [0.5] * 4 + [np.nan])
ROWS = np.arange(100) + 1000


def test_only_crowded_bins_are_thinned_and_each_epoch_draws_others():
    draw = Draw(ROWS, STEER, limit=1.0)
    epochs = [draw.epoch(0, number) for number in range(30)]
    for rows in epochs:
        assert len(set(rows)) == len(rows) == len(draw) == 99 // 3 + 10
        assert set(ROWS[90:]) <= set(rows)
    assert set(np.concatenate(epochs)) == set(ROWS)
    np.testing.assert_array_equal(draw.epoch(0, 7), epochs[7])


def test_rare_frames_are_spread_through_an_epoch():
    draw = Draw(ROWS, STEER, limit=1.0)
    places = [np.flatnonzero(draw.epoch(0, number) >= 1090).mean() for number in range(50)]
    assert abs(np.mean(places) - 21) < 2


def test_without_a_limit_or_labels_every_row_is_kept():
    for draw in [
        Draw(ROWS, STEER),
        Draw(ROWS, STEER * np.nan, 1.0),
        Draw(ROWS, np.zeros(100), 1.0),
    ]:
        assert sorted(draw.epoch(0, 0)) == ROWS.tolist()
