"""The ways in which indexing picks coordinates along one dimension, and in which a loop takes blocks of rows."""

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


class BlockRole(IntEnum):
    """What an operand is to a loop over blocks of rows."""

    WHOLE = 0
    CUT = 1
    """The body takes one block of its rows."""
    STACKED = 2
    """An empty tensor with the sizes of a result, of which the body gives one block of rows."""
    REDUCED = 3
    """The first value of a result that the body takes and gives anew."""
    WIDEST_ROW = 4
    """The most entries in a row of a temporary that may outgrow its operands, or else 0."""
