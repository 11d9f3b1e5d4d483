"""The one table of how each CARLA version numbers commands, lights, classes and weathers.

The ranges overlap, so a version can never be told from the numbers themselves.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from jaxdrive.core.conventions import COMMANDS, LIGHTS, SEMANTIC_CLASSES
from jaxdrive.core.errors import InputError, require
from jaxdrive_datasets.recording import BadRowError


class Codes(NamedTuple):
    commands: Mapping[int, str]
    lights: Mapping[int, str]
    tags: tuple[str, ...]  # the class that each semantic tag counts as


# CARLA's own name, its tag until 0.9.13 and from 0.9.14, and the class that it counts as.
# The classes are 0.8's, where the sky is unlabelled and a light is a traffic sign.
_TAGS = (
    ("unlabelled", 0, 0, "unlabelled"),
    ("building", 1, 3, "building"),
    ("fence", 2, 5, "fence"),
    ("other", 3, 22, "other"),
    ("pedestrian", 4, 12, "pedestrian"),
    ("rider", 4, 13, "pedestrian"),
    ("pole", 5, 6, "pole"),
    ("road line", 6, 24, "road line"),
    ("road", 7, 1, "road"),
    ("sidewalk", 8, 2, "sidewalk"),
    ("vegetation", 9, 9, "vegetation"),
    ("car", 10, 14, "vehicle"),
    ("truck", 10, 15, "vehicle"),
    ("bus", 10, 16, "vehicle"),
    ("train", 10, 17, "vehicle"),
    ("motorcycle", 10, 18, "vehicle"),
    ("bicycle", 10, 19, "vehicle"),
    ("wall", 11, 4, "wall"),
    ("traffic sign", 12, 8, "traffic sign"),
    ("sky", 13, 11, "unlabelled"),
    ("ground", 14, 25, "other"),
    ("bridge", 15, 26, "other"),
    ("rail track", 16, 27, "other"),
    ("guard rail", 17, 28, "fence"),
    ("traffic light", 18, 7, "traffic sign"),
    ("static", 19, 20, "other"),
    ("dynamic", 20, 21, "other"),
    ("water", 21, 23, "other"),
    ("terrain", 22, 10, "vegetation"),
)
_OLD_TAGS = tuple(name for _, name in sorted({(old, name) for _, old, _, name in _TAGS}))
_NEW_TAGS = tuple(name for _, name in sorted((new, name) for _, _, new, name in _TAGS))

# 0 is "goal reached". In 0.9, -1 is "void", and 5 and 6 are changes of lane.
_PLANNER = {0: "follow", 2: "follow", 3: "left", 4: "right", 5: "straight"}
_ROAD_OPTIONS = {1: "left", 2: "right", 3: "straight"} | dict.fromkeys((-1, 4, 5, 6), "follow")
_LIGHT_STATES = {0: "red", 1: "yellow", 2: "green", 3: "none", 4: "none"}

CODES = {
    "0.8": Codes(_PLANNER, {0: "green", 1: "yellow", 2: "red"}, SEMANTIC_CLASSES),
    "0.9": Codes(_ROAD_OPTIONS, _LIGHT_STATES, _OLD_TAGS),
    "0.9.14": Codes(_ROAD_OPTIONS, _LIGHT_STATES, _NEW_TAGS),
    # It repaints red and yellow lights with two tags of its own.
    "TransFuser": Codes(_ROAD_OPTIONS, _LIGHT_STATES, (*_OLD_TAGS, *["traffic sign"] * 2)),
    "Ishihara": Codes(dict(enumerate(COMMANDS)), dict(enumerate(LIGHTS)), SEMANTIC_CLASSES),
}

_WEATHERS = (
    "Default",
    *(
        sky + hour
        for hour, rains in [("Noon", ["MidRainy", "HardRain"]), ("Sunset", ["MidRain", "HardRain"])]
        for sky in ["Clear", "Cloudy", "Wet", "WetCloudy", *rains, "SoftRain"]
    ),
)
_WEATHER_BY_ID = {str(number): name for number, name in enumerate(_WEATHERS)}


def codes_of(version: str | None, needed_for: str) -> str:
    """The key in CODES for a CARLA version. Without one, it asks for it."""
    if not version:
        raise InputError(
            f"{needed_for} are numbered differently across CARLA versions, and the files do not "
            "say which made them. Give --carla-version, such as 0.8.4, 0.9.10 or 0.9.15."
        )
    match = re.fullmatch(r"0\.(?:([78])|9(?=\.)|(10))(?:\.(\d+))?(?:\.\d+)?", version, re.ASCII)
    require(match, f"The CARLA version is {version!r}. Give it whole, such as 0.8.4 or 0.9.15.")
    assert match
    early, late, patch = match.groups()
    return "0.8" if early else "0.9.14" if late or int(patch) >= 14 else "0.9"


def command(code: float, codes: str) -> int:
    return COMMANDS.index(_named(CODES[codes].commands, code, "command", codes))


def light(code: float, codes: str) -> int:
    return LIGHTS.index(_named(CODES[codes].lights, code, "light state", codes))


def weather(name_or_id: str) -> str:
    """0.8 numbers its weathers, and 0.9 has only their names."""
    return _WEATHER_BY_ID.get(name_or_id, name_or_id)


def _named(table: Mapping[int, str], code: float, what: str, codes: str) -> str:
    if code not in table:
        raise BadRowError(f"{code:g} is not a {what} in the codes of {codes}")
    return table[int(code)]
