"""The data behind the report's frame browser, which `templates/browser.js` shows."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdrive.core.images import Crop
from jaxdrive.data.splits import Rows
from jaxdrive.reporting.embedding import picture_url
from jaxdrive.reporting.overlay import Scale, fitted, key_for, tint
from jaxdrive.saliency.driver import is_signed
from jaxdrive_datasets.prepared import Dataset

_LARGEST_FRAME = 480  # pixels a side
_MOST_POINTS = 200_000  # Past this, the plot keeps the extremes of neighbouring frames.


class Layer(NamedTuple):
    method: str
    target: str


class Browsed(NamedTuple):
    """One embedded frame."""

    place: int  # among the rows
    maps: Mapping[Layer, Float[np.ndarray, "_height _width"]]
    values: Mapping[str, float]  # by target


@dataclasses.dataclass(frozen=True)
class Browser:
    dataset: Dataset
    rows: Rows
    predicted: Float[np.ndarray, "_"] | None  # the steering at each of the rows
    crop: Crop
    layers: Sequence[Layer]
    frames: Sequence[Browsed]  # the most wanted first

    def content(self, room: int) -> dict[str, Any]:
        """With as many of the frames as fit in `room` bytes."""
        true = self.dataset.frames["steer"][self.rows]
        steering = {} if self.predicted is None else {"true": true, "predicted": self.predicted}
        content: dict[str, Any] = {
            "count": len(self.rows),
            "series": {name: _numbers(_thinned(it)) for name, it in steering.items()},
            "crop": dataclasses.asdict(self.crop),
            "layers": [
                it._asdict() | {"key": key_for(it.target, is_signed(it.method))}
                for it in self.layers
            ],
            "frames": [],
        }
        room -= len(json.dumps(content))
        for browsed in self.frames:
            frame = self._frame(browsed)
            frame |= {name: _numbers(it[[browsed.place]])[0] for name, it in steering.items()}
            if (room := room - len(json.dumps(frame))) < 0 and content["frames"]:
                break
            content["frames"].append(frame)
        content["frames"].sort(key=lambda it: it["place"])
        return content

    def _frame(self, browsed: Browsed) -> dict[str, Any]:
        row = int(self.rows[browsed.place])
        whole = fitted(self.dataset.image(row), _LARGEST_FRAME)
        maps = [
            picture_url(
                tint(raw := browsed.maps[it], Scale.of_one(raw, is_signed(it.method))), "png"
            )
            for it in self.layers
        ]
        distinct = list(dict.fromkeys(maps))  # Some methods give every target the same map.
        return {
            "place": browsed.place,
            "id": str(self.dataset.frames["id"][row]),
            "label": str(self.dataset.frames["label_name"][row]),
            "picture": picture_url(whole, "jpeg", quality=85),
            "maps": distinct,
            "mapOfLayer": [distinct.index(it) for it in maps],
            "values": {name: _numbers(np.array([it]))[0] for name, it in browsed.values.items()},
        }


def _thinned(values: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "points"]:
    if len(values) <= _MOST_POINTS:
        return values
    starts = np.linspace(0, len(values), _MOST_POINTS // 2, endpoint=False, dtype=int)
    return np.stack([it.reduceat(values, starts) for it in (np.fmin, np.fmax)], 1).ravel()


def _numbers(values: Float[np.ndarray, "count"]) -> list[float | None]:
    """As JSON can hold them."""
    return [it if math.isfinite(it) else None for it in values.astype(float).round(4).tolist()]
