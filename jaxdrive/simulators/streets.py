"""Centre lines: streets with rounded bends, and the curves that join them at T-junctions."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxdrive.simulators.plane import Curve, resampled

LANE_WIDTH = 4.0  # metres, as in CARLA's first towns
MOUTH = 10.0  # from a junction's middle to where its streets begin
_BEND_RADIUS = 12.0
_FINE = 0.25


class Street(NamedTuple):
    """Two lanes, driven on the right."""

    centre: Curve
    # The junction at each end, by its middle. A closed loop has none.
    start: complex | None = None
    end: complex | None = None

    def reversed(self) -> "Street":
        return Street(self.centre[::-1], self.end, self.start)


def street_through(corners: Sequence[complex]) -> Street:
    """From one junction to another, with a right-angled bend at each point between."""
    first, last = _towards(corners[0], corners[1], MOUTH), _towards(corners[-1], corners[-2], MOUTH)
    bends = [
        _quarter_circle(_towards(it, before, _BEND_RADIUS), it, _towards(it, after, _BEND_RADIUS))
        for before, it, after in zip(corners, corners[1:], corners[2:], strict=False)
    ]
    centre = resampled(np.concatenate([[first], *bends, [last]]), _FINE)
    return Street(centre, corners[0], corners[-1])


def both_ways(streets: Sequence[Street]) -> list[Street]:
    return [way for street in streets for way in (street, street.reversed())]


def exits_of(way: int, ways: Sequence[Street]) -> list[int]:
    """Where one of `both_ways` leads, short of turning back."""
    junction = ways[way].end
    if junction is None:
        return []
    return [other for other, it in enumerate(ways) if it.start == junction and other != way ^ 1]


def crossing(arriving: Street, leaving: Street) -> Curve:
    assert arriving.end is not None
    first, middle, last = arriving.centre[-1], arriving.end, leaving.centre[0]
    is_straight = np.isclose(first + last, 2 * middle)
    curve = np.array([first, last]) if is_straight else _quarter_circle(first, middle, last)
    return resampled(curve, _FINE)


def crossings(streets: Sequence[Street]) -> list[Curve]:
    ways = both_ways(streets)
    return [
        crossing(one, other.reversed())
        for one, other in itertools.combinations(ways, 2)
        if one.end is not None and one.end == other.end
    ]


def _towards(point: complex, other: complex, distance: float) -> complex:
    return point + distance * (other - point) / abs(other - point)


def _quarter_circle(first: complex, corner: complex, last: complex) -> Curve:
    centre, angles = first + last - corner, np.linspace(0, np.pi / 2, 256)
    return centre + (first - centre) * np.cos(angles) + (last - centre) * np.sin(angles)
