"""Whether a preset can fit a few labelled frames: a check of capacity, not of generalisation.

    python experiments/fit_segmentation.py IMAGES LABELS --carla-version V --out DIR

The two folders hold pictures of the same names. Each of ten episodes shows all of them, so the
frames that are scored are the frames that trained.
"""

import argparse
import csv
from pathlib import Path

import jaxdrive

EPISODES = 10

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("images", type=Path)
parser.add_argument("labels", type=Path)
parser.add_argument("--carla-version", required=True)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--preset", default="mta-small")
parser.add_argument("--epochs", type=int, default=60)
options = parser.parse_args()

source, run = options.out / "source", options.out / "run"
source.mkdir(parents=True)
(source / "labels").symlink_to(options.labels.resolve())
with (source / "carla_manifest.csv").open("w", newline="") as file:
    manifest = csv.writer(file)
    manifest.writerow(["episode", "image", "segmentation", "carla_version"])
    for episode in range(EPISODES):
        (source / str(episode)).symlink_to(options.images.resolve())
        for name in sorted(path.name for path in options.images.glob("*.png")):
            manifest.writerow(
                [episode, f"{episode}/{name}", f"labels/{name}", options.carla_version]
            )

jaxdrive.train(source, run, options.preset, epochs=options.epochs, batch_size=8)
scores = jaxdrive.report(run).evaluation.segmentation
for name, it in [(options.preset, scores), ("The commonest class", scores.baseline)]:
    print(f"{name}: pixel accuracy {it.accuracy:.1%}, mean IoU {it.mean_iou:.1%}")
