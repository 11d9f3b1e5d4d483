"""Seven of CARLA 0.8's weathers, as light, air and water."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdrive.core.batch import AnyArray
from jaxdrive.core.errors import require


class Weather(NamedTuple):
    sun: Float[AnyArray, "3"]  # the direction to it
    sunlight: Float[AnyArray, "3"]
    skylight: Float[AnyArray, "3"]
    zenith: Float[AnyArray, "3"]
    horizon: Float[AnyArray, "3"]
    cloud: Float[AnyArray, ""]  # These four run from 0 to 1.
    wet: Float[AnyArray, ""]
    rain: Float[AnyArray, ""]
    glare: Float[AnyArray, ""]  # of the sun in the lens
    visibility: Float[AnyArray, ""]  # metres, at which haze has half of the colour


_NOON = {
    "sun": (0.34, 0.36, 0.87),
    "sunlight": (0.56, 0.53, 0.46),
    "skylight": (0.62, 0.65, 0.72),
    "zenith": (0.25, 0.48, 0.86),
    "horizon": (0.74, 0.84, 0.94),
    "cloud": 0.25,
    "wet": 0,
    "rain": 0,
    "glare": 0,
    "visibility": 420,
}
_OVERCAST = _NOON | {
    "sunlight": (0.2, 0.2, 0.19),
    "skylight": (0.66, 0.68, 0.71),
    "zenith": (0.46, 0.53, 0.63),
    "horizon": (0.74, 0.77, 0.8),
    "cloud": 0.8,
    "visibility": 260,
}
_DOWNPOUR = _OVERCAST | {
    "sunlight": (0.1, 0.1, 0.1),
    "skylight": (0.56, 0.59, 0.64),
    "zenith": (0.34, 0.38, 0.44),
    "horizon": (0.58, 0.61, 0.65),
    "cloud": 1,
    "wet": 1,
    "rain": 1,
    "visibility": 90,
}
_SUNSET = {
    "sun": (0.95, -0.26, 0.17),
    "sunlight": (0.8, 0.5, 0.24),
    "skylight": (0.56, 0.5, 0.52),
    "zenith": (0.27, 0.33, 0.58),
    "horizon": (0.96, 0.68, 0.46),
    "cloud": 0.25,
    "wet": 0,
    "rain": 0,
    "glare": 0.6,
    "visibility": 320,
}
_DRIZZLE = _SUNSET | {
    "sunlight": (0.46, 0.3, 0.17),
    "skylight": (0.52, 0.47, 0.48),
    "zenith": (0.33, 0.33, 0.44),
    "horizon": (0.76, 0.58, 0.47),
    "cloud": 0.8,
    "wet": 0.8,
    "rain": 0.4,
    "glare": 0.5,
    "visibility": 150,
}
WEATHERS = {
    1: _NOON,
    3: _NOON | {"wet": 0.7},
    4: _OVERCAST | {"wet": 0.7},
    6: _DOWNPOUR,
    8: _SUNSET,
    10: _SUNSET | {"wet": 0.8, "glare": 1},
    14: _DRIZZLE,
}


def weather_numbered(number: int) -> Weather:
    known = ", ".join(map(str, WEATHERS))
    require(number in WEATHERS, f"The built-in world has no weather {number}. Choose from {known}.")
    return Weather(**{name: np.array(it, np.float32) for name, it in WEATHERS[number].items()})
