"""The one description of a tensor's buffers, for allocation, calls, validation and NumPy views."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from sparsa.formats.encoding import Encoding


@dataclass(frozen=True)
class Field:
    """A position or coordinate buffer. It interleaves the coordinates of `stride` levels."""

    kind: Literal["positions", "coordinates"]
    level: int
    width: int
    stride: int = 1

    @cached_property
    def dtype(self) -> np.dtype:
        """Signed from 32 bits up, as SciPy's indices are."""
        return np.dtype({8: np.uint8, 16: np.uint16, 32: np.int32}.get(self.width, np.int64))

    @cached_property
    def limit(self) -> int:
        """The largest number that the buffer holds."""
        return int(np.iinfo(self.dtype).max)


class Layout(NamedTuple):
    """The index buffers in MLIR's order. The values follow them."""

    fields: tuple[Field, ...]
    positions: dict[int, int]
    """For each level with positions, the number of its field."""
    coordinates: dict[int, tuple[int, int]]
    """For each level with coordinates, the number of its field and its offset within an entry."""


@cache
def layout_of(encoding: Encoding) -> Layout:
    fields: list[Field] = []
    positions: dict[int, int] = {}
    coordinates: dict[int, tuple[int, int]] = {}
    for number, level in enumerate(encoding.levels):
        if level.type.has_positions:
            positions[number] = len(fields)
            fields.append(Field("positions", number, encoding.pos_width))
        if level.type.extends_parent and not level.type.soa:
            shared = fields.pop()
            coordinates[number] = (len(fields), shared.stride)
            fields.append(Field("coordinates", shared.level, shared.width, shared.stride + 1))
        elif not level.type.full:
            coordinates[number] = (len(fields), 0)
            fields.append(Field("coordinates", number, encoding.crd_width))
    return Layout(tuple(fields), positions, coordinates)
