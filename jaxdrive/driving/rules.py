"""CARLA's benchmark rules and NVIDIA's, over a trace. They know no simulator."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdrive.core.batch import AnyArray
from jaxdrive.core.conventions import LIGHTS, STEP_SECONDS
from jaxdrive.driving.suites import Suite

GOAL_RADIUS = 2.0  # metres
MOST_DRIFT = 1.0  # metres from the lane's middle, beyond which NVIDIA's driver takes over
INTERVENTION_SECONDS = 6.0

# In the order of a trace's impulses, with the rise in one frame that ends a NoCrash episode.
_CRASHES = {"vehicle": 200, "pedestrian": 150, "other": 200}
# By column of measurements.csv: the rise that counts, within how many frames, and how many frames
# then pass before the next can.
INFRACTIONS = {
    "collision_vehicles": (400, 10, 30),
    "collision_pedestrians": (300, 5, 100),
    "collision_other": (400, 10, 20),
    "intersection_otherlane": (0.4, 10, 20),
    "intersection_offroad": (0.3, 10, 20),
}
_STANDING = 0.1  # m/s
_STANDSTILL_FRAMES = 80  # Codevilla et al. 2019 call eight seconds without throttle inertia.
_RED = LIGHTS.index("red")


class Trace(NamedTuple):
    """An episode, frame by frame: the state, and the controls that were given in it."""

    position: Float[AnyArray, "*frames 2"]
    speed: Float[AnyArray, "*frames"]
    steer: Float[AnyArray, "*frames"]
    throttle: Float[AnyArray, "*frames"]
    brake: Float[AnyArray, "*frames"]
    impulses: Float[AnyArray, "*frames 3"]  # kg m/s so far
    other_lane: Float[AnyArray, "*frames"]  # shares of the car
    off_road: Float[AnyArray, "*frames"]
    drift: Float[AnyArray, "*frames"]  # metres
    light: Int[AnyArray, "*frames"]  # the one ahead
    to_line: Float[AnyArray, "*frames"]  # metres to where it counts as met; negative past there
    must_wait: Bool[AnyArray, "*frames"]  # for a vehicle, a pedestrian or a light that is close

    def measurements(self) -> dict[str, np.ndarray]:
        """By CARLA's names for them."""
        events = [*self.impulses.T, self.other_lane, self.off_road]
        place = {"pos_x": self.position[:, 0], "pos_y": self.position[:, 1]}
        controls = {"steer": self.steer, "throttle": self.throttle, "brake": self.brake}
        columns = dict(zip(INFRACTIONS, events, strict=True)) | place | controls
        return {name: np.asarray(it) for name, it in columns.items()}


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A row of summary.csv. None is what a file does not say."""

    exp_id: int
    rep: int
    weather: int
    start_point: int
    end_point: int
    result: int
    initial_distance: float
    final_distance: float
    final_time: float
    time_out: float
    end_pedestrian_collision: int | None = None
    end_vehicle_collision: int | None = None
    end_other_collision: int | None = None
    number_red_lights: int | None = None
    number_green_lights: int | None = None
    number_yellow_lights: int | None = None  # Where it is absent, yellow has counted as red.
    # The rest are our own.
    number_red_light_stops: int | None = None
    interventions: int | None = None
    frames: int | None = None
    end_reason: str | None = None
    town: str | None = None
    driven_distance: float | None = None
    collision_vehicles: int | None = None  # These count INFRACTIONS.
    collision_pedestrians: int | None = None
    collision_other: int | None = None
    intersection_otherlane: int | None = None
    intersection_offroad: int | None = None

    @property
    def key(self) -> tuple[int, ...]:
        return self.exp_id, self.rep, self.weather, self.start_point, self.end_point

    @property
    def ending(self) -> str:
        hit = [kind for kind in _CRASHES if getattr(self, f"end_{kind}_collision")]
        failure = f"{hit[0]} collision" if hit else "time-out"
        return self.end_reason or ("success" if self.result else failure)


@dataclasses.dataclass(frozen=True)
class Referee:
    """Of one episode."""

    suite: Suite
    goal: Float[np.ndarray, "2"]
    route_metres: float

    @property
    def time_out(self) -> float:
        return self.suite.time_out.seconds(self.route_metres)

    def length(self, trace: Trace) -> int | None:
        """The frames up to and with the one that ends the episode, if any does."""
        is_over = self._to_goal(trace) < GOAL_RADIUS
        is_over |= np.arange(len(is_over)) * STEP_SECONDS > self.time_out
        is_over |= _crashes(trace).any(-1) & self.suite.ends_on_collision
        return int(is_over.argmax()) + 1 if is_over.any() else None

    def outcome(self, key: tuple[int, ...], town: str, trace: Trace) -> Outcome:
        """`trace` has the episode's `length`."""
        to_goal, frames = self._to_goal(trace), len(trace.speed)
        crashed = dict(zip(_CRASHES, _crashes(trace)[-1].tolist(), strict=True))
        interventions = int((np.abs(trace.drift) > MOST_DRIFT).sum())
        hit = [kind for kind, it in crashed.items() if it and self.suite.ends_on_collision]
        if to_goal[-1] < GOAL_RADIUS:
            reason = "interventions" if self.suite.intervenes and interventions else "success"
        else:
            reason = f"{hit[0]} collision" if hit else _why_late(trace)
        lights, stops = _count_lights(trace)
        task, repetition, weather, start, goal = key
        outcome = Outcome(
            exp_id=task,
            rep=repetition,
            weather=weather,
            start_point=start,
            end_point=goal,
            result=int(reason == "success"),
            initial_distance=float(to_goal[0]),
            final_distance=float(to_goal[-1]),
            final_time=(frames - 1) * STEP_SECONDS if reason == "success" else self.time_out,
            time_out=self.time_out,
            end_pedestrian_collision=int(crashed["pedestrian"]),
            end_vehicle_collision=int(crashed["vehicle"]),
            end_other_collision=int(crashed["other"]),
            number_red_lights=lights["red"],
            number_green_lights=lights["green"],
            number_yellow_lights=lights["yellow"],
            number_red_light_stops=stops,
            interventions=interventions if self.suite.intervenes else None,
            frames=frames,
            end_reason=reason,
            town=town,
        )
        return with_infractions(outcome, trace.measurements())

    def _to_goal(self, trace: Trace) -> Float[np.ndarray, "frames"]:
        return np.linalg.norm(trace.position - self.goal, axis=-1)


def with_infractions(outcome: Outcome, measurements: Mapping[str, np.ndarray]) -> Outcome:
    """And with the metres that it drove."""
    steps = np.hypot(np.diff(measurements["pos_x"]), np.diff(measurements["pos_y"]))
    counts: dict[str, Any] = {}
    for name, (rise, within, pause) in INFRACTIONS.items():
        values, count, deaf_until = measurements[name], 0, -1
        earlier = values[np.maximum(np.arange(len(values)) - within, 0)]
        for frame in np.flatnonzero(values - earlier > rise).tolist():
            if frame > deaf_until:
                count, deaf_until = count + 1, frame + pause
        counts[name] = count
    return dataclasses.replace(outcome, driven_distance=float(steps.sum()), **counts)


def _crashes(trace: Trace) -> Bool[np.ndarray, "frames 3"]:
    return np.diff(trace.impulses, axis=0, prepend=0) > np.array(list(_CRASHES.values()))


def _count_lights(trace: Trace) -> tuple[dict[str, int], int]:
    """By colour as the car passed them; and the stops, which are waits at a red not then run."""
    to_line, light = np.asarray(trace.to_line), np.asarray(trace.light)
    # A car that the planner finds on another street has jumped, and has passed no line.
    passes = np.flatnonzero((to_line[:-1] > 0) & (to_line[1:] <= 0) & (np.diff(to_line) > -5))
    is_standing = np.asarray(trace.speed) < _STANDING
    has_stopped = is_standing & np.logical_or.accumulate(~is_standing)  # It also starts at rest.
    waits = np.split((light == _RED) & has_stopped, passes + 1)[:-1]
    stops = np.array([it.any() for it in waits], bool) & (light[passes] != _RED)
    met = np.bincount(light[passes], minlength=len(LIGHTS)).tolist()
    return dict(zip(LIGHTS, met, strict=True)), int(stops.sum())


def _why_late(trace: Trace) -> str:
    last_moved = np.flatnonzero(np.asarray(trace.speed) >= _STANDING).max(initial=0)
    if (trace.impulses[-1] > trace.impulses[last_moved]).any():
        return "stuck after a collision"
    if trace.off_road[-_STANDSTILL_FRAMES:].min() > 0.5:
        return "off the road"
    # A queue can hold a good driver up, but not for eight seconds with the way ahead clear.
    idle = (~trace.must_wait & (trace.light != _RED))[last_moved + 1 :].sum()
    return "stalled" if idle >= _STANDSTILL_FRAMES else "time-out"
