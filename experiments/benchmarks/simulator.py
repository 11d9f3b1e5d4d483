"""How fast the built-in world renders and steps, and a sheet of its frames in every weather.

    python experiments/benchmarks/simulator.py [--sheet weathers.jpg]

It prints the table in docs/performance.md.
"""

import argparse
import functools
import time

import jax
import numpy as np
from PIL import Image, ImageDraw

from jaxdrive.core.devices import Hardware
from jaxdrive.driving.lessons import Course
from jaxdrive.driving.suites import traffic_in
from jaxdrive.simulators.camera import Camera
from jaxdrive.simulators.expert import expert
from jaxdrive.simulators.maps import load_map
from jaxdrive.simulators.simulator import Traffic, look, reset, step
from jaxdrive.simulators.weather import WEATHERS
from jaxdrive_datasets.carla.codes import weather as weather_name

EPISODES, REPEATS = 32, 7
MAPS = ("town-a", "town-b", "track-0")
CAMERAS = Camera(160, 64), Camera(384, 160), Camera(800, 600)
CAPACITY = Traffic(*traffic_in("town-a", "dense"))


def drive(world, state):
    return step(world, state, expert(world, state))


def after_ten_seconds(world, scenario):
    start = reset(world, scenario, CAPACITY)
    return jax.lax.fori_loop(0, 100, lambda _, state: drive(world, state), start)


def scenarios_in(town):
    course = Course(town, 1, tuple(WEATHERS), ("dense",), Camera())
    each = [course.scenario(it) for it in range(EPISODES)]
    return jax.tree.map(lambda *parts: np.stack(parts), *each)


def compiled(function, hardware):
    """As `collect` and `benchmark` run it: on a CPU, one episode at a time on each core."""

    def mapped(world, states):
        return hardware.map_frames(functools.partial(function, world), states, at_once=1)

    return hardware.data_parallel(mapped, per_frame_results=True)


def rate(function, world, states):
    seconds = []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        jax.block_until_ready(function(world, states))
        seconds.append(time.perf_counter() - started)
    return EPISODES / np.median(seconds[1:])


def sheet(frames):
    """A column for each map, and a row for each weather."""
    picture = Image.fromarray(np.concatenate([np.vstack(it[: len(WEATHERS)]) for it in frames], 1))
    for row, number in enumerate(WEATHERS):
        text, corner = f"{number} {weather_name(str(number))}", (5, 4 + row * frames[0].shape[1])
        ImageDraw.Draw(picture).text(
            corner, text, font_size=14, stroke_width=2, stroke_fill="black"
        )
    return picture


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sheet", help="where to save the picture")
    path = parser.parse_args().sheet
    hardware = Hardware.available()
    begin = hardware.compile_map(after_ten_seconds)
    worlds = [hardware.replicate(load_map(it)) for it in MAPS]
    scenes = [(it, begin(it, scenarios_in(name))) for name, it in zip(MAPS, worlds, strict=True)]
    jobs = {f"{it.width}x{it.height}": functools.partial(look, camera=it) for it in CAMERAS}
    jobs = {name: compiled(it, hardware) for name, it in (jobs | {"`step`": drive}).items()}
    print(f"| A second | {' | '.join(MAPS)} |\n|---|--:|--:|--:|")
    for name, job in jobs.items():
        print(f"| {name} | {' | '.join(f'{rate(job, *it):,.0f}' for it in scenes)} |", flush=True)
    if path:
        sheet([np.asarray(jobs["384x160"](*it).colour) for it in scenes]).save(path, quality=85)
