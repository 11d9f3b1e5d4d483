"""The stripe classifier, and what its initial weights and its batches change.

python experiments/stripes.py --out DIR [--full]
"""

import argparse

import jaxdrive
from jaxdrive.models.classifier import stripes_layers
from jaxdrive.studies import Study, changing

# The article counts a layer's fans over its whole maps, and not over its kernel.
_BY_IMAGE = stripes_layers(12 * 12 * 1 + 10 * 10 * 10 / 4, 5 * 5 * 10 + 4 * 4 * 20 / 4)

study = Study(
    source="stripes",
    variants={
        "fans by image size": changing(layers=_BY_IMAGE),
        "cyclic batches of 30": changing(batch_size=30, epochs=40),
        "random batches of 30": changing(batch_size=30, epochs=40, order="random"),
    },
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True)
    parser.add_argument("--full", action="store_true", help="50 seeds, and not 5.")
    options = parser.parse_args()
    print(jaxdrive.ablate(study, out=options.out, seeds=50 if options.full else 5).as_text())
