"""The ways in which indexing picks coordinates along one dimension."""

from enum import IntEnum


class Selector(IntEnum):
    WHOLE = 0
    RANGE = 1
    FORWARD = 2
    """A range with any positive step."""
    BACKWARD = 3
    LIST = 4
    POINT = 5
    """One coordinate; the result lacks the dimension."""
