"""What two shortcuts of the 2018 PilotNet article cost: a random split, and scaling by column.

    python experiments/article_shortcuts.py SOURCE --out DIR [--full]

It writes a study for each split, and DIR/scaling.png.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import jaxdrive
from jaxdrive.core.storage import as_csv, write_text
from jaxdrive.reporting.overlay import Scale, fitted, for_display, overlay
from jaxdrive.runs.run import Run
from jaxdrive_datasets.prepared import Dataset

BRIGHT, SHOWN = 0.5, 4


def shuffled_copy(dataset, folder):
    """jaxdrive never splits at random, but its stretches of a shuffled drive are such a split."""
    order = np.random.RandomState(0).permutation(
        np.flatnonzero(np.isfinite(dataset.frames["steer"]))
    )
    (folder / "center").mkdir(parents=True, exist_ok=True)
    rows = []
    for place, row in enumerate(order.tolist()):
        stamp = 1_500_000_000_123_456_789 + 50_000_000 * place
        (folder / "center" / f"{stamp}.jpg").write_bytes(dataset.image(row))
        rows.append({"frame_id": stamp, "steering_angle": -dataset.frames["steer"][row]})
    write_text(folder / "CH2_final_evaluation.csv", as_csv(rows))
    return folder


def by_column(raw):
    span = np.ptp(raw, axis=0)
    return (raw - raw.min(0)) / np.where(span > 0, span, 1)


def compare_scalings(run, dataset, out):
    maps, crop = jaxdrive.open_maps(jaxdrive.explain(run).maps), Run.open(run).view.crop
    scalings = {"by image": for_display, "by column": by_column}
    for name, scaled in scalings.items():
        bright = (scaled(it) > BRIGHT for it in maps.values())
        pixels, columns = np.mean([(it.mean(), it.any(0).mean()) for it in bright], 0)
        print(f"Scaled {name}: {pixels:.1%} of pixels are bright, in {columns:.1%} of columns")
    rows = np.flatnonzero(np.isin(dataset.frames["id"], maps.ids))
    shown = rows[np.linspace(0, len(rows) - 1, SHOWN, dtype=int)].tolist()

    def tile(row, scaled):
        raw = scaled(maps[dataset.frames["id"][row]])
        return overlay(fitted(dataset.image(row), 320), raw, crop, Scale(0, 1))

    lines = [np.hstack([tile(row, it) for row in shown]) for it in scalings.values()]
    Image.fromarray(np.vstack(lines)).save(out / "scaling.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--full", action="store_true", help="The article's batches and epochs.")
    options = parser.parse_args()
    quick = {"seeds": 3, "epochs": 5, "batch_size": 32, "learning_rate": 3e-4}
    size = {"seeds": 5} if options.full else quick

    dataset = Dataset(jaxdrive.prepare(options.source).dataset)
    sources = {
        "stretches": options.source,
        "random": shuffled_copy(dataset, options.out / "shuffled"),
    }
    for split, source in sources.items():
        out = options.out / split
        result = jaxdrive.ablate("seeds", source, out=out, preset="pilotnet-article", **size)
        zero = jaxdrive.evaluate(out / "base" / "seed-0").baselines["zero"].rmse
        rmse = result.metrics["steer.rmse"]["base"].mean
        print(f"Split by {split}: held-out RMSE {rmse:.4f}; always zero scores {zero:.4f}")
    compare_scalings(options.out / "stretches" / "base" / "seed-0", dataset, options.out)
