"""The rules on traces written by hand: a car at 5 m/s along the x axis, with its goal at 100 m."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from jaxdrive.core.conventions import LIGHTS
from jaxdrive.driving.rates import Entry, rates, wilson
from jaxdrive.driving.rules import INFRACTIONS, Referee, Trace, with_infractions
from jaxdrive.driving.suites import PAPERS_TIME_OUT, SUITES

FRAMES = 1000
FRAME = np.arange(FRAMES)


def trace(speed=5.0, **columns):
    speed = np.broadcast_to(speed, FRAMES).astype(float)
    x = np.append(0, speed[:-1].cumsum() / 10)
    plain = dict.fromkeys(Trace._fields, np.zeros(FRAMES)) | {
        "position": np.stack([x, 0 * x], 1),
        "speed": speed,
        "impulses": np.zeros((FRAMES, 3)),
        "light": np.full(FRAMES, LIGHTS.index("none")),
        "to_line": np.full(FRAMES, 1e4),
        "must_wait": np.zeros(FRAMES, bool),
    }
    return Trace(**plain | columns)


def judged(whole, suite="corl2017", **changes):
    referee = Referee(dataclasses.replace(SUITES[suite], **changes), np.array([100.0, 0]), 100.0)
    length = referee.length(whole)
    assert referee.length(Trace(*(it[: length - 1] for it in whole))) is None
    return referee.outcome((0, 0, 1, 2, 3), "town-a", Trace(*(it[:length] for it in whole)))


def hit(kind, impulse, frame=50):
    return np.outer(frame <= FRAME, np.arange(3) == kind) * float(impulse)


def test_success_is_coming_within_two_metres():
    outcome = judged(trace())
    assert (outcome.result, outcome.final_distance, outcome.initial_distance) == (1, 1.5, 100)
    assert (outcome.final_time, outcome.driven_distance) == (pytest.approx(19.7), 98.5)


@pytest.mark.parametrize(
    ("suite", "changes", "seconds"),
    [("corl2017", {}, 46), ("nocrash", {}, 92), ("nocrash", {"time_out": PAPERS_TIME_OUT}, 68)],
)
def test_time_outs(suite, changes, seconds):
    outcome = judged(trace(speed=0.5), suite, **changes)
    assert (outcome.result, outcome.ending) == (0, "time-out")
    assert outcome.final_time == outcome.time_out == pytest.approx(seconds)
    assert outcome.frames == pytest.approx(10 * seconds + 1.5, abs=0.5)


@pytest.mark.parametrize(
    ("kind", "name", "limit"), [(0, "vehicle", 200), (1, "pedestrian", 150), (2, "other", 200)]
)
def test_a_collision_ends_nocrash_alone(kind, name, limit):
    crash = judged(trace(impulses=hit(kind, limit + 1)), "nocrash")
    assert (crash.ending, crash.frames, crash.final_time) == (f"{name} collision", 51, 92)
    assert getattr(crash, f"end_{name}_collision") == 1
    assert judged(trace(impulses=hit(kind, limit)), "nocrash").result == 1
    assert judged(trace(impulses=hit(kind, 9000))).result == 1


@pytest.mark.parametrize(
    ("columns", "ending"),
    [
        ({}, "stalled"),
        ({"must_wait": FRAME >= 0}, "time-out"),
        ({"light": np.full(FRAMES, LIGHTS.index("red"))}, "time-out"),
        ({"must_wait": FRAME >= 440}, "stalled"),  # A light turns red on a car long idle.
        ({"impulses": hit(2, 9000)}, "stuck after a collision"),
        ({"impulses": hit(2, 9000, frame=20)}, "stalled"),  # It drove on from that one.
        ({"off_road": 1.0 * (FRAME > 40)}, "off the road"),
    ],
)
def test_why_a_standing_car_was_late(columns, ending):
    assert judged(trace(speed=5.0 * (FRAME < 50), **columns)).ending == ending


def test_lights_count_by_their_colour_as_the_car_passes():
    """Lines at 20, 40, 60 and 80 m. The car waits before the first and the last."""
    speed = np.where(((FRAME >= 30) & (FRAME < 60)) | ((FRAME >= 180) & (FRAME < 200)), 0, 5.0)
    x = trace(speed).position[:, 0]
    names = np.select(
        [FRAME < 60, x < 20, x < 40, x < 60], ["red", "green", "yellow", "red"], "red"
    )
    to_line = np.where(x > 90, 50, (20 - x + 5) % 20 - 5)
    outcome = judged(
        trace(
            speed,
            light=np.array([LIGHTS.index(it) for it in names]),
            to_line=np.where(x < 6, 20 - x, to_line),
        )
    )
    counts = [getattr(outcome, f"number_{it}_lights") for it in ("green", "yellow", "red")]
    assert (counts, outcome.number_red_light_stops) == ([1, 1, 2], 1)
    scored = rates([Entry(outcome, "", "")])
    assert (scored.red_light_rate, scored.red_light_stop_rate) == (2 / 4, 1 / 3)


def test_starting_at_rest_before_a_red_light_is_not_a_stop():
    light = np.where(FRAME < 20, LIGHTS.index("red"), LIGHTS.index("green"))
    outcome = judged(trace(5.0 * (FRAME > 0), light=light, to_line=20.2 - FRAME / 2))
    assert (outcome.number_green_lights, outcome.number_red_light_stops) == (1, 0)


def test_autonomy_is_nvidias():
    """Their example: ten interventions in 600 s leave 90 %."""
    outcome = judged(trace(drift=np.where(FRAME % 50 == 9, -1.01, 1.0)), "track")
    assert (outcome.interventions, outcome.result, outcome.ending) == (4, 0, "interventions")
    example = dataclasses.replace(outcome, interventions=10, frames=6000)
    scored = rates([Entry(example, "", "")])
    assert scored.autonomy == pytest.approx(0.9)
    # Tables of Poisson limits give 4.795 to 18.39 for a count of ten.
    assert scored.autonomy_interval == pytest.approx((0.8161, 0.95205), abs=1e-4)


def test_an_infraction_is_counted_once_and_a_slow_rise_not_at_all():
    columns = dict.fromkeys([*INFRACTIONS, "pos_x", "pos_y"], np.zeros(FRAMES)) | {
        "collision_vehicles": 500.0 * ((FRAME > 100).astype(int) + (FRAME > 110) + (FRAME > 200)),
        "collision_other": 39.0 * FRAME,
        "intersection_offroad": 1.0 * (FRAME > 500),
    }
    outcome = with_infractions(judged(trace()), columns)
    assert [getattr(outcome, it) for it in INFRACTIONS] == [2, 0, 0, 0, 1]


@given(st.integers(1, 2000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_intervals_are_wilsons(counts):
    expected = binomtest(*counts).proportion_ci(method="wilson")
    assert wilson(*counts) == pytest.approx((expected.low, expected.high), abs=1e-6)
