"""Small recordings in each layout, of a white line that leans the way the car steers."""

import datetime
import math

from PIL import Image, ImageDraw

SIZE = (96, 48)
START = 1_479_425_441_182_877_835  # nanoseconds; a float would round its last three digits
PERIOD = 50_000_000
CAMERAS = ("center", "left", "right")


def steering(index):
    """Positive to the right."""
    return round(0.4 * math.sin(index / 3.7) + 0.05, 6)


def draw_road(path, steer, offset=0):
    width, height = SIZE
    image = Image.new("RGB", SIZE, (70, 70, 80))
    ends = [(width / 2 + offset, height), (width / 2 + offset + steer * width, height / 4)]
    ImageDraw.Draw(image).line(ends, "white", 3)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=92)


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


def simulator(folder, frames=40, *, minute=0, steer=steering):
    """As the simulator writes it on Windows. Frame i is at i % 40 mph."""
    rows = []
    for index in range(frames):
        moment = datetime.datetime(2016, 12, 1, 13, minute) + index * datetime.timedelta(
            seconds=0.1
        )
        names = [f"{camera}_{moment:%Y_%m_%d_%H_%M_%S_%f}"[:-3] + ".jpg" for camera in CAMERAS]
        for name, offset in zip(names, [0, 8, -8], strict=True):
            draw_road(folder / "IMG" / name, steer(index), offset)
        rows.append([*(rf"C:\sim\IMG\{name}" for name in names), steer(index), 0.5, 0, index % 40])
    write_table(folder / "driving_log.csv", rows)
    return folder


def challenge2(folder, frames=40):
    rows = [["frame_id", "steering_angle", "public"]]
    for index in range(frames):
        draw_road(folder / "center" / f"{START + index * PERIOD}.jpg", steering(index))
        rows.append([START + index * PERIOD, -steering(index), index % 2])
    write_table(folder / "CH2_final_evaluation.csv", rows)
    return folder


def driving_reader(folder, shots, samples):
    """`shots` are (time, camera), and `samples` are (time, angle to the left, speed)."""
    rows = [["timestamp", "width", "height", "frame_id", "filename"]]
    for time, camera in shots:
        draw_road(folder / camera / f"{time}.png", 0)
        rows.append([time, *SIZE, f"{camera}_camera", f"{camera}/{time}.png"])
    write_table(folder / "camera.csv", rows)
    reports = [[time, angle, 0.3, speed] for time, angle, speed in samples]
    write_table(folder / "steering.csv", [["timestamp", "angle", "torque", "speed"], *reports])
    return folder


def centre_images(folder):
    return sorted((folder / "IMG").glob("center_*"))
