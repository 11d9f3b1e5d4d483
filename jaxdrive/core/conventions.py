"""Units and names. Readers convert to these once; see docs/conventions.md."""

import enum

METRES_PER_SECOND_PER_MPH = 0.44704
CAMERAS = ("center", "left", "right")


class SteerUnit(enum.StrEnum):
    """What a steering value of 1 means. Positive is to the right in every unit."""

    FULL_LOCK = "fraction of full lock"
    WHEEL_RADIANS = "steering-wheel radians"
