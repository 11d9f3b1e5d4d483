import csv
import shutil

import pytest

import jaxdrive
from jaxdrive import InputError

HEADER = (
    "exp_id,rep,weather,start_point,end_point,"
    "result,initial_distance,final_distance,final_time,time_out"
)


def results(folder, weathers=(1,), tasks=1, routes=25):
    """Every fifth route fails, halfway."""
    rows = [
        f"{task},0,{weather},{route},{route + 1},"
        + ("1,100,0,9,46" if route % 5 else "0,100,50,46,46")
        for weather in weathers
        for task in range(tasks)
        for route in range(routes)
    ]
    folder.mkdir(parents=True)
    (folder / "summary.csv").write_text("\n".join([HEADER, *rows]) + "\n")
    return folder


def test_the_published_figures_of_a_real_run(real_data):
    card = jaxdrive.score(real_data / "carla/results/nocrash-format")
    assert (card.episodes, card.success_rate, card.finished) == (75, 0.12, True)
    assert card.completion == pytest.approx(0.003052, abs=5e-7)
    assert card.endings["other collision"] == 0.6
    assert (card.suite, card.note) == ("nocrash", None)


def test_a_real_unfinished_run(real_data):
    card = jaxdrive.score(real_data / "carla/results/corl2017-partial")
    assert (card.episodes, card.success_rate, card.finished) == (21, 19 / 21, False)
    assert "21 of its 25 routes" in card.warnings[0]
    assert "unfinished" in card.as_text()
    assert card.red_light_rate is None
    assert card.infractions["collision_other"] > 0


def test_carlas_two_folders_make_the_papers_table(tmp_path):
    for town in ("Town01", "Town02"):
        results(tmp_path / f"mine_CoRL2017_{town}", (1, 3, 6, 8, 4, 14), tasks=4)
    card = jaxdrive.score(tmp_path)
    assert (card.episodes, card.success_rate, card.finished, card.warnings) == (1200, 0.8, True, [])
    assert card.completion == pytest.approx(0.9)
    episodes = {name: it["navigation"].episodes for name, it in card.conditions.items()}
    assert episodes == {"training": 100, "new-weather": 50, "new-town": 100, "new-town-weather": 50}
    table = next(card.tables())
    assert table.header[1:] == list(episodes)
    assert table.rows[0][:2] == ["straight", "80 % (71-87)"]


def test_columns_are_read_by_name_as_a_spreadsheet_saves_them(tmp_path):
    plain = results(tmp_path / "plain")
    with (plain / "summary.csv").open() as file:
        rows = [
            [f"{cell},0" if cell.isdigit() else cell for cell in it[::-1]]
            for it in csv.reader(file)
        ]
    (tmp_path / "saved").mkdir()
    with (tmp_path / "saved/summary.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert jaxdrive.score(tmp_path / "saved/summary.csv") == jaxdrive.score(plain)


def test_a_torn_row_is_named_and_a_repeated_episode_counts_once(tmp_path):
    with (results(tmp_path / "run") / "summary.csv").open("a") as file:
        file.write("0,0,1,0,1,1,100,0,9,46\n0,0,3,0,1,1,10")
    card = jaxdrive.score(tmp_path)
    assert (card.episodes, card.success_rate, card.finished) == (25, 21 / 25, False)
    assert "line 28" in card.warnings[0]
    assert "repeats 1" in card.warnings[1]


def test_an_episode_in_the_measurements_alone_shows_a_run_cut_off(tmp_path):
    columns = "collision_other,collision_pedestrians,collision_vehicles,intersection_otherlane"
    (results(tmp_path / "run") / "measurements.csv").write_text(
        f"exp_id,rep,weather,start_point,end_point,{columns},intersection_offroad,pos_x,pos_y\n"
        "0,0,3,0,1,0,0,0,0,0,1.5,2.5\n"
    )
    assert not jaxdrive.score(tmp_path).finished


def test_a_town_that_has_only_begun_is_unfinished(tmp_path):
    results(tmp_path / "corl2017model_CARLA100_Town01")
    results(tmp_path / "corl2017model_CARLA100_Town02", routes=0)
    card = jaxdrive.score(tmp_path)
    assert (card.suite, card.episodes, card.finished) == ("nocrash", 25, False)


def test_the_suite_is_asked_for_and_never_guessed(tmp_path):
    folder = results(tmp_path / "run")
    unnamed = jaxdrive.score(folder)
    assert (unnamed.suite, next(unnamed.tables()).rows[0][0]) == (None, "task 0")
    assert "--suite" in unnamed.warnings[0]
    assert next(jaxdrive.score(folder, "nocrash").tables()).rows[0][0] == "empty"


@pytest.mark.parametrize("other", ["b_CoRL2017_Town02", "a_CARLA100_Town02", "a_CoRL2017_Town01_1"])
def test_different_runs_are_not_averaged(tmp_path, other):
    shutil.copytree(results(tmp_path / "a_CoRL2017_Town01"), tmp_path / other)
    with pytest.raises(InputError, match="different benchmarks"):
        jaxdrive.score(tmp_path)


def test_what_is_not_a_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no summary"):
        jaxdrive.score(tmp_path)
    (tmp_path / "summary.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="no header with the columns exp_id"):
        jaxdrive.score(tmp_path)
