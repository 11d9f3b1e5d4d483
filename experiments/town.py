"""What the studies in the built-in town share: their two sizes, and their recording."""

import argparse
import dataclasses
from pathlib import Path

import filelock

import jaxdrive
from jaxdrive.studies import ClosedLoop

QUICK = {"frames": 20_000, "size": (160, 64)}, {"preset": "mta-small", "epochs": 3}
# The recipe of Ishihara et al. 2021: so many frames, from one town in four weathers.
FULL = {"frames": 466_000, "size": (384, 160)}, {"preset": "mta", "epochs": 8}


def run(study, description):
    """Records, and runs the study, as the command line says. Gives the study and its result."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--full", action="store_true", help="The paper's size, for an accelerator.")
    parser.add_argument("--source", type=Path, help="In place of a new recording in OUT-recording.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dry-run", action="store_true", help="Only say what training will cost.")
    options = parser.parse_args()

    recording, training = FULL if options.full else QUICK
    if options.full:
        suites = [ClosedLoop(it, full=True) for it in ("corl2017", "nocrash")]
        study = dataclasses.replace(study, measures=(study.measures[0], *suites))
    beside = f"{options.out}-recording"
    if not (source := options.source):
        with filelock.FileLock(f"{beside}.lock"):  # Several jobs may start this at once.
            source = jaxdrive.collect("town-a", beside, **recording).source
    result = jaxdrive.ablate(
        study, source, out=options.out, seeds=options.seeds, dry_run=options.dry_run, **training
    )
    print(result.as_text(), *result.warnings, sep="\n")
    return study, result
