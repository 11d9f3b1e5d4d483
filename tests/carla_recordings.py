"""Small CARLA recordings in each layout, written from the formats' descriptions.

Every frame shows a sky, a road that leans the way the car steers, a vehicle and a light.
"""

import gzip
import json
import math
from typing import NamedTuple

import h5py
import numpy as np
from PIL import Image

from tests.recordings import write_table

HEIGHT, WIDTH = 32, 64
COMMANDS, LIGHTS = ("follow", "left", "right", "straight"), ("green", "yellow", "red", "none")
# Sky, road and vehicle: as jaxdrive's classes, and as each version's tags.
CLASSES = np.uint8([0, 7, 10])
TAGS = {"0.8": CLASSES, "0.9.10": np.uint8([13, 7, 10]), "0.9.15": np.uint8([11, 1, 14])}
COLOURS = np.uint8([[120, 170, 240], [80, 80, 80], [200, 120, 30]])
LAMPS = np.uint8([[0, 255, 0], [255, 255, 0], [255, 0, 0], [120, 170, 240]])


class Truth(NamedTuple):
    image: np.ndarray
    things: np.ndarray  # 0 sky, 1 road, 2 vehicle
    metres: np.ndarray
    steer: float
    throttle: float
    brake: float
    speed: float
    command: int
    light: int


def truth(index, size=(HEIGHT, WIDTH)):
    steer, light = round(0.4 * math.sin(index / 3.7), 4), index // 3 % 4
    rows, columns = np.meshgrid(*(np.arange(n) / n for n in size), indexing="ij")
    things = (rows >= 0.5).astype(np.uint8)
    things[(np.abs(columns - 0.5 - steer) < 0.1) & (np.abs(rows - 0.55) < 0.2)] = 2
    metres = np.choose(things, [1000, 2 / np.maximum(rows - 0.45, 0.01), 12.3456])
    image = COLOURS[things]
    image[rows < 0.2] = LAMPS[light]
    image[-1, -1] = index % 256, index // 256, 0  # No two frames are the same.
    stops = float(light == 2)
    return Truth(image, things, metres, steer, 0.5 - stops / 2, stops, index % 9, index % 3, light)


def packed(metres):
    steps = np.rint(metres / 1000 * (256**3 - 1)).astype(int)
    return np.stack([steps % 256, steps // 256 % 256, steps // 256**2], -1).astype(np.uint8)


def in_red(tags):
    return np.stack([tags, 0 * tags, 0 * tags], -1)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path, quality=98, subsampling=0)
    else:
        text = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def manifest(folder, frames=8, *, episodes=1, size=(HEIGHT, WIDTH), start=0):
    """Odd episodes are in Town02, and every third is in the rain."""
    rows = [["episode", "steer", "throttle", "brake", "speed", "command", "light"]]
    rows[0] += ["image", "depth", "segmentation", "town", "weather", "carla_version"]
    for index in range(frames):
        it, episode = truth(start + index, size), index * episodes // frames
        paths = [f"{kind}/{index}.png" for kind in ("rgb", "depth", "tags")]
        pictures = it.image, packed(it.metres), in_red(TAGS["0.9.15"][it.things])
        for path, picture in zip(paths, pictures, strict=True):
            save(folder / path, picture)
        place = f"Town0{1 + episode % 2}", "HardRainNoon" if episode % 3 == 2 else "ClearNoon"
        labels = it.steer, it.throttle, it.brake, it.speed, COMMANDS[it.command], LIGHTS[it.light]
        rows.append([f"drive{episode}", *labels, *paths, *place, "0.9.15"])
    write_table(folder / "carla_manifest.csv", rows)
    return folder


def collector(folder, frames=8, *, size=(HEIGHT, WIDTH), weather=6):
    save(folder / "metadata.json", {"weather": weather})
    for index in range(frames):
        it = truth(index, size)
        for camera in ("Central", "Left", "Right"):
            save(folder / f"{camera}RGB_{index:05}.png", it.image)
        save(folder / f"CentralDepth_{index:05}.png", packed(it.metres))
        save(folder / f"CentralSemanticSeg_{index:05}.png", in_red(CLASSES[it.things]))
        measured = {"steer": it.steer, "throttle": it.throttle, "brake": it.brake}
        measured |= {f"{name}_noise": value + 0.25 for name, value in measured.items()}
        measured["directions"] = 2.0 + it.command
        measured["playerMeasurements"] = {"forwardSpeed": it.speed} if it.speed else {}
        save(folder / f"measurements_{index:05}.json", measured)
    return folder


def route_measurements(it):
    command = [4, 1, 2, 3][it.command]
    measured = {"steer": it.steer, "throttle": it.throttle, "brake": bool(it.brake)}
    return measured | {"speed": it.speed, "command": command, "theta": math.nan}


def route(folder, frames=8):
    for index in range(frames):
        save(folder / f"rgb/{index:04}.png", truth(index).image)
        save(folder / f"measurements/{index:04}.json", str(route_measurements(truth(index))))
    return folder


def transfuser(folder, frames=8):
    for index in range(frames):
        it = truth(index)
        save(folder / f"rgb/{index:04}.png", it.image)
        save(folder / f"semantics/{index:04}.png", TAGS["0.9.10"][it.things])
        save(folder / f"depth/{index:04}.png", packed(it.metres)[..., ::-1])
        measured = route_measurements(it) | {"light_hazard": it.light == 2}
        save(folder / f"measurements/{index:04}.json", measured)
    return folder


def garage(folder, frames=8, version="0.9.15"):
    for index in range(frames):
        it = truth(index)
        save(folder / f"rgb/{index:04}.jpg", it.image)
        save(folder / f"semantics/{index:04}.png", TAGS[version][it.things])
        save(folder / f"depth/{index:04}.png", np.uint8(np.minimum(it.metres, 50) / 50 * 255))
        brakes = {"brake": False, "control_brake": bool(it.brake)}
        save(folder / f"measurements/{index:04}.json.gz", route_measurements(it) | brakes)
        boxes = [{"class": "car"}, {"class": "traffic_light", "affects_ego": False, "state": "Red"}]
        if it.light < 3:
            boxes.append(boxes[1] | {"affects_ego": True, "state": LIGHTS[it.light].title()})
        save(folder / f"boxes/{index:04}.json.gz", boxes)
    return folder


def corl2017(folder, frames=8, *, per_file=4, episode_frames=1000, key="rgb"):
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, frames, per_file):
        truths = [truth(index) for index in range(start, start + per_file)]
        targets = np.zeros((per_file, 28), np.float32)
        for row, (index, it) in zip(targets, enumerate(truths, start), strict=True):
            row[:3], row[5:8] = (it.steer, it.throttle, it.brake), 0.99
            moment = index % episode_frames
            row[[8, 10, 20, 24]] = 70 * moment, 3.6 * it.speed, 100 * moment, 2 + it.command
        with h5py.File(folder / f"data_{start // per_file + 8}.h5", "w") as file:
            file[key], file["targets"] = np.stack([it.image for it in truths]), targets
    return folder


def ishihara(folder, frames=8):
    folder.mkdir(parents=True, exist_ok=True)
    with h5py.File(folder / "dataset.h5", "w") as file:
        for name, indices in zip("ab", np.array_split(range(frames), 2), strict=True):
            truths = [truth(int(index)) for index in indices]
            file[f"{name}/rgb"] = [it.image for it in truths]
            file[f"{name}/segmentation"] = [CLASSES[it.things] for it in truths]
            file[f"{name}/depth"] = [it.metres[..., None] / 1000 for it in truths]
            file[f"{name}/measure"] = [
                [it.steer, it.throttle, it.brake, it.speed / 11, it.command, it.light]
                for it in truths
            ]
    return folder
