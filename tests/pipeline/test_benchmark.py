import csv
import shutil

import numpy as np
import pytest

import jaxdrive
from jaxdrive import InputError
from jaxdrive.driving.routes import episodes_of
from jaxdrive.driving.suites import CONDITIONS, SUITES

BOTH_TOWNS = {"routes": 3, "conditions": ["training", "new-town"]}


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def expert(tmp_path_factory):
    return jaxdrive.benchmark("expert", out=tmp_path_factory.mktemp("expert"), **BOTH_TOWNS)


def test_the_expert_finishes_and_runs_no_red_light(expert):
    assert (expert.episodes, expert.aids) == (24, ())
    assert expert.success_rate >= 0.95, "A queue can outlast CoRL2017's time-out."
    assert (expert.red_light_rate, expert.red_light_stop_rate) == (0, 1)
    assert expert.red_lights_faced > 20
    assert not any(expert.infractions.values())
    assert expert.as_text().count("not comparable with CARLA's") == len(list(expert.tables()))


def test_never_steering_fails_every_turn(tmp_path):
    card = jaxdrive.benchmark(
        "never-steers", tasks=["straight", "one-turn"], out=tmp_path, **BOTH_TOWNS
    )
    for tasks in card.conditions.values():
        assert (tasks["straight"].success_rate, tasks["one-turn"].success_rate) == (1, 0)


def test_never_braking_crashes_and_runs_red_lights(tmp_path):
    card = jaxdrive.benchmark(
        "never-brakes", "nocrash", tasks=["dense"], out=tmp_path, **BOTH_TOWNS
    )
    assert card.success_rate == 0
    assert card.endings["vehicle collision"] > 0.5
    assert card.red_light_rate > 0.3


def test_on_a_track_a_drifting_car_is_put_back_and_charged(tmp_path):
    card = jaxdrive.benchmark("never-steers", "track", routes=1, out=tmp_path)
    assert card.endings == {"interventions": 1}
    assert card.autonomy < 0.2
    assert card.completion > 0.98


def test_the_files_are_carlas_and_score_alike_with_its_columns_alone(expert, tmp_path):
    ours = jaxdrive.score(expert.results)
    assert (ours.finished, ours.conditions, ours.note) == (True, expert.conditions, expert.note)

    folder = expert.results / "corl2017_town-b"
    episodes, frames = table(folder / "summary.csv"), table(folder / "measurements.csv")
    assert len(frames) == sum(int(it["frames"]) for it in episodes)
    assert set(frames[0]) == {
        *("exp_id", "rep", "weather", "start_point", "end_point", "pos_x", "pos_y", "steer"),
        *("throttle", "brake", "collision_other", "collision_pedestrians", "collision_vehicles"),
        *("intersection_otherlane", "intersection_offroad"),
    }
    copy = shutil.copytree(folder, tmp_path / "x_CoRL2017_Town02")
    lines = (copy / "summary.csv").read_text().splitlines()
    (copy / "summary.csv").write_text("\n".join(",".join(it.split(",")[:15]) for it in lines))
    theirs, town = jaxdrive.score(copy), jaxdrive.score(folder)
    assert (theirs.completion, list(theirs.conditions)) == (town.completion, ["new-town"])
    assert theirs.kilometres == pytest.approx(town.kilometres, rel=1e-4)


def test_a_killed_benchmark_is_unfinished_and_resumes_to_the_same_files(expert, tmp_path):
    copy = shutil.copytree(expert.results, tmp_path / "copy")
    summary, measurements = (
        copy / "corl2017_town-a" / f"{it}.csv" for it in ("summary", "measurements")
    )
    whole = summary.read_text(), sorted(measurements.read_text().splitlines())
    summary.write_text("".join(whole[0].splitlines(keepends=True)[:-2]))
    with measurements.open("a") as file:
        file.write("0,0,1,")
    cut = jaxdrive.score(copy)
    assert (cut.finished, cut.episodes) == (False, 22)

    assert jaxdrive.benchmark("expert", out=copy, **BOTH_TOWNS).driven == 2
    assert (summary.read_text(), sorted(measurements.read_text().splitlines())) == whole
    assert jaxdrive.benchmark("expert", out=copy, routes=1, conditions=["training"]).driven == 0


def test_measurements_that_a_spreadsheet_saved_are_not_overwritten(expert, tmp_path):
    path = shutil.copytree(expert.results, tmp_path / "copy") / "corl2017_town-a/measurements.csv"
    path.write_text(saved := path.read_text().replace(",", ";"))
    with pytest.raises(InputError, match="another program"):
        jaxdrive.benchmark("expert", out=tmp_path / "copy", routes=4)
    assert path.read_text() == saved


def test_our_summary_alone_keeps_its_town_and_its_disclaimer(expert, tmp_path):
    shutil.copy(expert.results / "corl2017_town-a/summary.csv", tmp_path)
    card = jaxdrive.score(tmp_path)
    assert (list(card.conditions), card.note) == (["training"], expert.note)
    with pytest.raises(InputError, match="is of corl2017"):
        jaxdrive.score(expert.results, "nocrash")


@pytest.mark.parametrize(("suite", "count"), [("corl2017", 1200), ("nocrash", 900), ("track", 300)])
def test_the_quick_episodes_are_among_the_full_ones(suite, count):
    rules = SUITES[suite]
    quick, full = (
        {
            (it.town, it.key)
            for it in episodes_of(rules, [it.name for it in rules.tasks], CONDITIONS, *size)
        }
        for size in [(8, False), (25, True)]
    )
    assert len(full) == count
    assert quick < full
    assert {key[2] for _, key in quick} == {key[2] for _, key in full}


def test_a_steering_model_from_elsewhere_gets_a_speed_controller_and_a_warning(run):
    card = jaxdrive.benchmark(
        run, routes=1, tasks=["straight"], conditions=["training"], post_process=True
    )
    assert card.aids == ("speed controller", "post-processing")
    assert "converted" in card.warnings[0]
    assert "did not train in town-a" in card.warnings[1]
    assert jaxdrive.score(card.results).warnings == card.warnings
    frames = table(card.results / "corl2017_town-a/measurements.csv")
    assert float(frames[0]["throttle"]) == pytest.approx(0.75)
    assert np.ptp([float(it["steer"]) for it in frames]) > 0


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"suite": "corl"}, "no suite"),
        ({"tasks": ["dense"]}, "no task 'dense'"),
        ({"conditions": ["rain"]}, "no condition"),
        ({"routes": 26}, "1 to 25"),
        ({"time_out": "paper"}, "time_out official, not paper"),
        ({"run": "never-brakes"}, "driver expert, not never-brakes"),
        ({"run": "nobody"}, "not a run"),
    ],
)
def test_mistakes_are_refused(expert, wrong, message):
    with pytest.raises(InputError, match=message):
        jaxdrive.benchmark(**{"run": "expert", "out": expert.results} | wrong)
