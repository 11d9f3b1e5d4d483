"""The 2018 PilotNet article's experiment: its filters, model, optimiser and overlay.

    python experiments/article.py SOURCE --out RUN

It writes RUN/overlays.png. docs/models.md lists where it departs from the article, and why.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import jaxdrive
from jaxdrive.core.images import Crop, decode
from jaxdrive.reporting.overlay import for_display
from jaxdrive_datasets.prepared import Dataset

ROWS, COLUMNS, TILE = 4, 4, (320, 240)


def blended(frame, raw, crop):
    left, top, right, bottom = map(round, crop.box(*frame.size))
    strength = Image.fromarray(np.uint8(255 * for_display(raw)))
    green = Image.new("RGB", frame.size)
    green.paste((0, 255, 0), (left, top), strength.resize((right - left, bottom - top)))
    return ImageEnhance.Brightness(Image.blend(frame, green, 0.4)).enhance(1.3)


def contact_sheet(dataset, maps):
    sheet = Image.new("RGB", (COLUMNS * TILE[0], ROWS * TILE[1]))
    rows = np.flatnonzero(np.isin(dataset.frames["id"], maps.ids))
    for place, row in enumerate(rows[np.linspace(0, len(rows) - 1, ROWS * COLUMNS, dtype=int)]):
        raw = maps[dataset.frames["id"][row]]
        tile = blended(decode(dataset.image(row)), raw, Crop(**maps.key.crop)).resize(TILE)
        sheet.paste(tile, (place % COLUMNS * TILE[0], place // COLUMNS * TILE[1]))
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, help="The article's 100 by default.")
    options = parser.parse_args()

    summary = jaxdrive.prepare(options.source)
    if summary.speed is None:
        print("This source records no speed, so only the angle filter applies.")
    jaxdrive.train(
        options.source,
        options.out,
        "pilotnet-article",
        epochs=options.epochs,
        min_speed=summary.speed and 10.0,
        max_angle=0.5,
    )
    scores = jaxdrive.evaluate(options.out)
    zero = scores.baselines["zero"]
    print(f"Held-out RMSE {scores.steer.rmse:.4f}; always zero scores {zero.rmse:.4f}")
    maps = jaxdrive.open_maps(jaxdrive.explain(options.out).maps)
    contact_sheet(Dataset(summary.dataset), maps).save(options.out / "overlays.png")
