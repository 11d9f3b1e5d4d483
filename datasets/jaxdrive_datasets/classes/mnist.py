"""MNIST, and the sets that took its file names: pairs of IDX files, of images and of labels."""

import math
import re
from collections.abc import Iterator

from jaxdrive.core.conventions import SteerUnit
from jaxdrive.core.errors import require
from jaxdrive_datasets.classes.idx import read_idx
from jaxdrive_datasets.recording import NO_TIME, Frame, Layout, Recording, Slice, Specimen

# Some archivers turn the last hyphen into a dot.
_NAME = re.compile(r"(?!\.)(.+)-(images|labels)[-.]idx[13]-ubyte(\.gz)?")


def read(recording: Recording) -> Iterator[Frame]:
    folder, files = recording.folder, _files(recording)
    sets = sorted({name for name, _ in files})
    require(
        len({re.sub("(train|test|t10k)$", "", it) for it in sets}) == 1,
        f"{folder} holds several datasets ({', '.join(sets)}). Give each a folder of its own.",
    )
    # Alone, the test set is all that there is to learn from.
    has_training = any(it.endswith("train") for it in sets)
    for name in sets:
        for kind in ("images", "labels"):
            require(
                (name, kind) in files,
                f"{folder} has no file of {kind} for its set {name!r}. Put that beside the other.",
            )
        images, labels = files[name, "images"], read_idx(folder / files[name, "labels"], 1)
        count = len(read_idx(folder / images, 3))
        require(
            count == len(labels),
            f"{folder / images} has {count:,} images for {len(labels):,} labels. Pair it with "
            "its own labels.",
        )
        part = "test" if has_training and name.endswith(("t10k", "test")) else "train"
        for place, label in enumerate(labels.tolist()):
            picture, specimen = Slice(images, "", place), Specimen(str(label), part)
            yield Frame(f"{name}/{place}", NO_TIME, (picture,), math.nan, specimen=specimen)


def _files(recording: Recording) -> dict[tuple[str, str], str]:
    """By set and kind. A file beside its own archive counts once."""
    matches = filter(None, map(_NAME.fullmatch, sorted(recording.names, reverse=True)))
    return {(it[1], it[2]): it[0] for it in matches if (recording.folder / it[0]).is_file()}


LAYOUT = Layout(
    name="mnist_idx",
    description="MNIST (*-images-idx3-ubyte and *-labels-idx1-ubyte)",
    read=read,
    is_marked=lambda recording: bool(_files(recording)),
    owns_subfolders=True,
    steer_unit=SteerUnit.NONE,
)
