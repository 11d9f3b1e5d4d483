"""Lining the streets with buildings, fences, trees and lamps."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from jaxdrive.simulators.lanes import FAR_AWAY, padded
from jaxdrive.simulators.plane import as_vectors, resampled, tangents
from jaxdrive.simulators.solids import Kind, Solids
from jaxdrive.simulators.streets import LANE_WIDTH, Street, both_ways, crossings

Colour = tuple[float, float, float]

_PROPS = 768
_CLEAR_OF_JUNCTION = 32  # metres before a signal in which no tree may hide it
_METAL, _BARK, _TIMBER = (0.33, 0.34, 0.35), (0.3, 0.22, 0.15), (0.5, 0.4, 0.28)


@dataclasses.dataclass(frozen=True)
class Look:
    """What tells one place from another."""

    facades: tuple[Colour, ...]
    heights: tuple[float, float]  # the least and the greatest
    glass: tuple[float, float]  # a window's share of its bay's width
    built_up: float  # the share of plots that have a building
    foliage: Colour
    pavement: Colour
    pavement_width: float
    asphalt: float  # a grey level


class _Prop(NamedTuple):
    kind: Kind
    position: complex
    heading: complex
    size: tuple[float, float]
    heights: tuple[float, float]
    colour: Sequence[float] | np.ndarray
    style: float = 0.0


def build_scenery(streets: Sequence[Street], look: Look, random: np.random.RandomState) -> Solids:
    roads = KDTree(as_vectors(np.concatenate([it.centre for it in streets] + crossings(streets))))
    back_of_pavement = LANE_WIDTH + look.pavement_width
    props: list[_Prop] = []
    for way in both_ways(streets):
        lots = _plots(way, back_of_pavement, look, random)
        props += [
            prop
            for plot in lots
            if all(_distance(roads, it) > back_of_pavement for it in plot)
            for prop in plot
        ]
        props += _kerbside(way, back_of_pavement, look, random)
    kind, position, heading, size, heights, colour, style = map(np.array, zip(*props, strict=True))
    return Solids(
        padded(np.column_stack([as_vectors(position), heights.mean(1)]), _PROPS, FAR_AWAY),
        padded(np.column_stack([size, np.diff(heights)]) / 2, _PROPS, 1),
        padded(as_vectors(heading), _PROPS, 0.5**0.5),
        padded(kind, _PROPS),
        padded(colour, _PROPS),
        padded(style, _PROPS),
    )


def _plots(
    way: Street, frontage: float, look: Look, random: np.random.RandomState
) -> Iterator[list[_Prop]]:
    """On the right of the street: each a building, or a tree behind a wall, a fence or nothing."""
    centre = resampled(way.centre)
    headings, start = tangents(centre), -2.0
    while (middle := round(start + (width := random.uniform(11, 24)) / 2)) < len(centre):
        start += width + random.uniform(0.5, 3)
        heading = headings[middle]
        edge, back = centre[middle] + 1j * heading * (frontage + 0.4), 1j * heading
        if random.rand() < look.built_up:
            depth, heights = random.uniform(9, 15), (0, random.uniform(*look.heights))
            position = edge + back * (depth / 2 + random.uniform(0, 2.5))
            colour = np.multiply(random.permutation(look.facades)[0], random.uniform(0.8, 1.1))
            glass = random.uniform(*look.glass)
            yield [_Prop(Kind.BUILDING, position, heading, (width, depth), heights, colour, glass)]
            continue
        yield _tree(edge + back * random.uniform(4, 10), random.uniform(2, 3.5), look, random)
        kind, colour = [(Kind.WALL, look.pavement), (Kind.FENCE, _TIMBER)][random.randint(2)]
        if random.rand() < 0.3 + look.built_up:
            heights = 0, random.uniform(1, 1.8)
            yield [_Prop(kind, edge + back / 2, heading, (width, 0.25), heights, colour)]


def _kerbside(
    way: Street, frontage: float, look: Look, random: np.random.RandomState
) -> Iterator[_Prop]:
    centre = resampled(way.centre)
    headings = tangents(centre)
    for place in range(random.randint(4, 20), len(centre) - _CLEAR_OF_JUNCTION, 24):
        heading, right = headings[place], 1j * headings[place]
        if random.rand() < 0.5:
            position = centre[place] + right * (frontage + 0.3)
            yield from _tree(position, random.uniform(1.4, 2.2), look, random)
        else:
            position = centre[place] + right * (LANE_WIDTH + 0.7)
            yield _Prop(Kind.POLE, position, heading, (0.2, 0.2), (0, 6.5), _METAL)
            yield _Prop(Kind.POLE, position - right, heading, (0.3, 2.2), (6.4, 6.6), _METAL)


def _tree(
    position: complex, radius: float, look: Look, random: np.random.RandomState
) -> list[_Prop]:
    crown = 2.2, 2.2 + radius * random.uniform(1.8, 2.6)
    colour = look.foliage * random.uniform(0.75, 1.25, 3)
    return [
        _Prop(Kind.TRUNK, position, 1 + 0j, (0.35, 0.35), (0, 3), _BARK),
        _Prop(Kind.FOLIAGE, position, 1 + 0j, (2 * radius, 2 * radius), crown, colour),
    ]


def _distance(roads: KDTree, prop: _Prop) -> float:
    """From the nearest centre line."""
    along, across = np.linspace(-0.5, 0.5, 7)[:, None], np.linspace(-0.5, 0.5, 5)
    points = prop.position + prop.heading * (along * prop.size[0] + 1j * across * prop.size[1])
    return float(roads.query(as_vectors(points))[0].min())
