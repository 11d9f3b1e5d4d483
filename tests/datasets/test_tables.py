"""Tables as people save them, through the simulator's and Challenge 2's readers."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdrive import InputError
from jaxdrive_datasets.sources import read_source
from jaxdrive_datasets.tables import Row

HEADER = ["center", "left", "right", "steering", "throttle", "brake", "speed"]
VALUES = [(-0.25, 1.0, 0.0, 30.5), (0.0000125, 0.5, 0.0, 10.0), (0.0, 0.0, 0.25, 0.125)]


def log(separator=",", *, folder="IMG/", number=str, header=None, quote=""):
    rows = [header] if header else []
    for index, values in enumerate(VALUES):
        paths = [f"{folder}{side}_2016_12_01_13_30_48_{index}00.jpg" for side in HEADER[:3]]
        rows.append([*paths, *map(number, values)])
    return "".join(separator.join(quote + it + quote for it in row) + "\n" for row in rows)


def comma(value):
    return str(value).replace(".", ",")


def read(folder, content, name="driving_log.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_source(folder)


FIRST, *OTHERS = log().splitlines(keepends=True)
SAVED_AS = {
    "recorded": log(),
    "course sample": log(", ", header=HEADER),
    "windows": log(folder="C:\\Users\\me\\My Data\\IMG\\").replace("\n", "\r\n"),
    "old mac": log().replace("\n", "\r"),
    "legacy code page": log(folder="C:\\Données\\IMG\\").encode("cp1252"),
    "byte-order mark": "\ufeff" + log(header=HEADER),
    "decimal commas": log(", ", number=comma),
    "semicolons": log(";", number=comma),
    "tabs": log("\t", header=HEADER),
    "quoted": log(quote='"', number=comma, folder="/home/a, b/IMG/"),
    "exponents": log(number="{:E}".format),
    "capitals": log(header=["Center Image", "Left", "Right", "Steering Angle", *HEADER[4:]]),
    "title and blank rows": "Lap one\n\n" + log(header=HEADER).replace("\n", "\n,,,,,,\n"),
    "joined": "".join([",".join(HEADER) + "\n", FIRST, ",".join(HEADER) + "\n", *OTHERS]),
    "unsorted": "".join([*OTHERS, FIRST]),
    "trailing separator": log().replace("\n", ",\n"),
    "trailing separator and decimal commas": log(", ", number=comma).replace("\n", ",\n"),
    "paths that lead out": log(folder="../../etc/"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_each_way_of_saving_gives_the_same_frames(tmp_path, name):
    source = read(tmp_path, SAVED_AS[name])
    assert source.skipped == []
    assert [(it.steer, it.throttle, it.brake, it.speed) for it in source.frames] == [
        (*values[:3], values[3] * 0.44704) for values in VALUES
    ]
    assert source.frames[1].images[2] == "IMG/right_2016_12_01_13_30_48_100.jpg"
    assert source.frames[1].time == 1_480_599_048_100_000_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (",".join(HEADER), "no rows"),
        (log(number=comma), "line 1: 11 fields.*decimal commas"),
        (log().replace("-0.25", "-25"), "line 1: steering is -25"),
        (log(header=list("abcdefg")), "no header with the columns.*Line 1 is"),
        (log(header=[*HEADER[:4], "angle", *HEADER[5:]]), "several columns could be steering"),
        ("IMG/a.jpg,0.1,20\nIMG/b.jpg,0.1,20\n", "3 fields where 7"),
        (log().encode("utf-16"), "UTF-8"),
        ("x" * 100_000, "over 10,000 characters"),
    ],
    ids=lambda it: it[:20] if isinstance(it, str) else "bytes",
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"driving_log.csv.*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "name", "reason", "frames"),
    [
        (log()[:-20], "driving_log.csv, line 3", "fields", 2),
        (FIRST[:60] + log(), "driving_log.csv, line 1", "8 fields", 2),
        (log().replace("-0.25", "NaN"), "driving_log.csv, line 1", "not a number", 2),
        (log() + FIRST, "IMG/center_2016_12_01_13_30_48_000.jpg", "more than once", 3),
    ],
    ids=["cut off", "run together", "no steering", "repeated"],
)
def test_a_bad_row_is_skipped_and_named(tmp_path, content, name, reason, frames):
    source = read(tmp_path, content)
    (skipped,) = source.skipped
    assert (skipped.name, len(source.frames)) == (name, frames)
    assert reason in skipped.reason


def test_a_row_without_a_stamp_does_not_unsort_the_others(tmp_path):
    source = read(tmp_path, "".join(["IMG/extra.jpg,,,0.5,0,0,1\n", *OTHERS, FIRST]))
    assert [frame.steer for frame in source.frames] == [*(it[0] for it in VALUES), 0.5]
    assert source.drives == [0, 0, 0, 1]


def test_stamps_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*Spreadsheets round"):
        read(tmp_path, "frame_id,steering_angle\n1.47943E+18,0.1\n", "CH2_final_evaluation.csv")


@given(st.floats(-1e30, 1e30), st.sampled_from([repr, comma, "{:.17E}".format]))
def test_a_number_survives_its_spelling(value, spell):
    assert Row("", {"x": spell(value)}).number("x") == value


@given(st.text())
def test_any_text_is_a_finite_number_or_none(text):
    assert not math.isinf(Row("", {"x": text}).optional_number("x"))


@given(st.integers(0, len(log())), st.integers(0, 30), st.text(',;"\n\r\t\0 .-e9x', max_size=8))
def test_a_mangled_log_is_read_or_refused_but_never_crashes(tmp_path_factory, at, cut, junk):
    try:
        source = read(tmp_path_factory.mktemp("log"), log()[:at] + junk + log()[at + cut :])
    except InputError as error:
        message = str(error)
    else:
        assert all(abs(frame.steer) <= 1 for frame in source.frames)
        return
    assert "driving_log.csv" in message
