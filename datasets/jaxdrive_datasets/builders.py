"""The TFDS builders. Each source is a config of its layout's builder, named by its content."""

import functools
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from jaxdrive.core.conventions import CAMERAS
from jaxdrive.core.errors import require
from jaxdrive.core.progress import progress
from jaxdrive.core.storage import StrPath
from jaxdrive_datasets import (
    prepared,
    udacity_challenge2,
    udacity_driving_reader,
    udacity_simulator,
)
from jaxdrive_datasets.recording import MEASUREMENTS, Layout
from jaxdrive_datasets.sources import Source, read_source
from jaxdrive_datasets.survey import survey

SHARD_BYTES = 64 * 2**20  # TFDS holds a shard in memory while it writes it.
Examples = Iterator[tuple[int, dict[str, Any]]]


class RecordingBuilder(tfds.core.dataset_builder.ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Frames in the order of time, with their images' original bytes, as the one split `train`."""

    VERSION = tfds.core.Version(prepared.VERSION)
    LAYOUT: ClassVar[Layout]

    def __init__(self, *, source: StrPath | Source, **kwargs: Any) -> None:
        source = source if isinstance(source, Source) else read_source(source)
        require(
            source.layout is self.LAYOUT,
            f"{source.root} is not {self.LAYOUT.name}. Use the builder {source.layout.name}.",
        )
        self.survey = survey(source)
        config = tfds.core.BuilderConfig(name=self.survey.fingerprint)
        super().__init__(**kwargs | {"config": config, "file_format": "array_record"})

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        return builder_config  # TFDS would warn that it is not one of a fixed list.

    def _info(self) -> tfds.core.DatasetInfo:
        cameras = CAMERAS[: self.LAYOUT.cameras]
        features = {
            "id": tfds.features.Text(),
            "time": tfds.features.Scalar(np.int64, doc="Nanoseconds; -1 if unknown."),
            "drive": tfds.features.Scalar(np.int32),
            "has_camera": tfds.features.Tensor(shape=(len(cameras),), dtype=np.bool_),
            **{camera: tfds.features.Image() for camera in cameras},
            **{name: tfds.features.Scalar(np.float32) for name in MEASUREMENTS},
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self.LAYOUT.description}. Steering is in {self.LAYOUT.steer_unit}, "
            "positive to the right; speed is in m/s; NaN marks what was not recorded.",
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        with progress("building", len(self.survey.frame_bytes)) as self._bar:
            super()._download_and_prepare(*args, **kwargs)
        # Until TFDS renames it, this is a temporary folder, so the index appears with the shards.
        prepared.write_index(Path(self.data_dir), self.survey, [len(it) for it in self._shards()])

    def _shard_iterators_per_split(self, _: Any) -> dict[str, list[Callable[[], Examples]]]:
        return {"train": [functools.partial(self._examples, rows) for rows in self._shards()]}

    def _shards(self) -> list[range]:
        shard_of_frame = np.cumsum(self.survey.frame_bytes) // SHARD_BYTES
        starts = np.unique(shard_of_frame, return_index=True)[1].tolist()
        return [range(*ends) for ends in itertools.pairwise([*starts, len(shard_of_frame)])]

    def _examples(self, rows: range) -> Examples:
        source = self.survey.source
        for row in rows:
            frame = source.frames[row]
            images = [(source.root / it).read_bytes() if it else _blank() for it in frame.images]
            example = {
                "id": frame.id.encode(errors="backslashreplace"),
                "time": frame.time,
                "drive": source.drives[row],
                "has_camera": [image is not None for image in frame.images],
                **dict(zip(CAMERAS, images, strict=False)),
                **{name: getattr(frame, name) for name in MEASUREMENTS},
            }
            yield row, example
            self._bar.update()


@functools.cache
def _blank() -> bytes:
    """TFDS has no optional image, so one black pixel stands in for a camera that is absent."""
    buffer = io.BytesIO()
    Image.new("RGB", (1, 1)).save(buffer, "PNG")
    return buffer.getvalue()


class UdacitySimulator(RecordingBuilder):
    LAYOUT = udacity_simulator.LAYOUT


class UdacityChallenge2(RecordingBuilder):
    LAYOUT = udacity_challenge2.LAYOUT


class UdacityDrivingReader(RecordingBuilder):
    LAYOUT = udacity_driving_reader.LAYOUT


BUILDERS = {builder.LAYOUT.name: builder for builder in RecordingBuilder.__subclasses__()}
