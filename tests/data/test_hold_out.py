import pytest

from jaxdrive import InputError
from jaxdrive.data.splits import HoldOut, rows_of, split_frames
from jaxdrive_datasets.preparing import prepare_dataset
from tests.carla_recordings import manifest
from tests.recordings import write_table


def episodes_of(town, hold_out):
    dataset = prepare_dataset(town)
    split = split_frames(dataset.frames["drive"], hold_out.find(dataset))
    held_out, seen = rows_of(split.held_out), rows_of(split.train + split.validation)
    assert len(held_out) % 20 == 0
    return set(held_out // 20), set(seen // 20)


@pytest.mark.parametrize(
    ("hold_out", "expected"),
    [
        (HoldOut(), {2, 7}),
        (HoldOut(towns=("town02",)), {1, 3, 5, 7, 9}),
        (HoldOut(weathers=("HardRainNoon",)), {2, 5, 8}),
        (HoldOut(weathers=("6",), episodes=("drive0/",)), {0, 2, 5, 8}),
    ],
)
def test_whole_episodes_are_held_out(town, hold_out, expected):
    assert episodes_of(town, hold_out) == (expected, set(range(10)) - expected)


@pytest.mark.parametrize(
    ("hold_out", "cause"),
    [
        (HoldOut(towns=("Town2",)), "Its towns are: Town01, Town02"),
        (HoldOut(episodes=("drive",)), "no episode 'drive'"),
        (HoldOut(towns=("Town01", "Town02")), "Hold less out"),
    ],
)
def test_a_choice_that_matches_nothing_or_everything_is_refused(town, hold_out, cause):
    with pytest.raises(InputError, match=cause):
        episodes_of(town, hold_out)


def test_episodes_that_share_a_name_do_not_blur_a_town_or_a_weather(tmp_path):
    rows = [[f"rgb/{i}.png", 0, f"Town0{1 + i // 4}", 1 + i % 2] for i in range(8)]
    write_table(
        manifest(tmp_path) / "carla_manifest.csv", [["image", "episode", "town", "weather"], *rows]
    )
    dataset = prepare_dataset(tmp_path)
    held_out = dataset.frames["drive"] == HoldOut(towns=("Town02",)).find(dataset)
    assert held_out.tolist() == [False] * 4 + [True] * 4
    with pytest.raises(InputError, match="has other weathers too"):
        HoldOut(weathers=("ClearNoon",)).find(dataset)
