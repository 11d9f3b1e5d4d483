from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdrive_datasets.sources import read_source
from jaxdrive_datasets.timeline import interpolate
from tests.recordings import PERIOD, START, driving_reader, write_table

MINUTE = 60 * 10**9


def test_labels_are_interpolated_to_the_nanosecond_and_turned_to_the_right(tmp_path):
    samples = [(START + 4, 0.5, 14.0), (START, 0.1, 10.0)]  # One float stands for both stamps.
    (frame,) = read_source(driving_reader(tmp_path, [(START + 1, "center")], samples)).frames
    assert (frame.id, frame.time) == (str(START + 1), START + 1)
    assert (frame.steer, frame.speed) == pytest.approx((-0.2, 11.0))


def test_no_label_is_invented_before_between_or_after_drives(tmp_path):
    samples = [(START + drive + i * PERIOD, 0.1, 5) for drive in (0, MINUTE) for i in range(5)]
    offsets = [-1, PERIOD + 1, 2 * PERIOD, 4 * PERIOD + 1, MINUTE, MINUTE + 4 * PERIOD + 1]
    source = read_source(
        driving_reader(tmp_path, [(START + it, "center") for it in offsets], samples)
    )
    assert [frame.time - START for frame in source.frames] == [PERIOD + 1, 2 * PERIOD, MINUTE]
    assert [it.name for it in source.skipped] == [
        f"center/{START + offsets[i]}.png" for i in (0, 3, 5)
    ]


def test_side_cameras_join_the_centre_frame_of_their_moment(tmp_path):
    later = START + 2 * PERIOD
    shots = [(later, "center"), (START - 7, "left"), (START, "center"), (later + 9, "right")]
    source = read_source(driving_reader(tmp_path, shots, [(START, 0, 1), (later, 0, 1)]))
    assert [frame.images[1:] for frame in source.frames] == [
        (f"left/{START - 7}.png", None),
        (None, f"right/{later + 9}.png"),
    ]


def test_the_zeros_that_pad_interpolated_csv_are_not_labels(tmp_path):
    labels = [(0, 0), (0, 0), (0.25, 3), (0, 0)]
    rows = [[START + i, "center_camera", f"center/{i}.jpg", *it] for i, it in enumerate(labels)]
    header = ["timestamp", "frame_id", "filename", "angle", "speed"]
    write_table(tmp_path / "interpolated.csv", [header, *rows])
    source = read_source(tmp_path)
    assert [(it.steer, it.speed) for it in source.frames] == [(-0.25, 3), (0, 0)]
    assert len(source.skipped) == 2


@given(
    st.dictionaries(st.integers(0, 10**9), st.integers(-100, 100), min_size=1, max_size=8),
    st.integers(-10, 10**9 + 10),
)
def test_interpolation_equals_exact_arithmetic(samples, time):
    times, values = np.array(list(samples)), np.array(list(samples.values()), float)
    ((actual,),) = interpolate(np.array([START + time]), START + times, values[:, None])
    if not min(samples) <= time <= max(samples):
        assert np.isnan(actual)
        return
    before, after = max(t for t in samples if t <= time), min(t for t in samples if t >= time)
    share = Fraction(time - before, after - before or 1)
    assert actual == pytest.approx(samples[before] + share * (samples[after] - samples[before]))
