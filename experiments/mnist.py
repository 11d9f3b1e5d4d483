"""MNIST with its own preset, and with the stripe classifier's layers.

python experiments/mnist.py SOURCE --out DIR [--full]
"""

import argparse

import jaxdrive
from jaxdrive.models.classifier import STRIPES
from jaxdrive.studies import Study, changing

study = Study(base="mnist", variants={"stripe network": changing(layers=STRIPES)})

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="A folder of IDX files.")
    parser.add_argument("--out", required=True)
    parser.add_argument("--full", action="store_true", help="10 seeds and 30 epochs.")
    options = parser.parse_args()
    size = {"seeds": 10, "epochs": 30} if options.full else {"seeds": 3}
    print(jaxdrive.ablate(study, options.source, out=options.out, **size).as_text())
