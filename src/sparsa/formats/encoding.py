"""A sparse tensor encoding: MLIR's `#sparse_tensor.encoding` as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

from sparsa.errors import FormatError
from sparsa.formats.levels import LevelType
from sparsa.formats.levels.compressed import Compressed
from sparsa.formats.levels.dense import Dense
from sparsa.formats.levels.singleton import Singleton

WIDTHS = (0, 8, 16, 32, 64)

type Slice = tuple[int | None, int | None, int | None]
"""Offset, size and stride; `None` is known at run time only."""


@dataclass(frozen=True)
class Level:
    """Stores `dim`, or `dim floordiv divisor`, or `dim mod modulus`."""

    dim: int
    type: LevelType
    divisor: int | None = None
    modulus: int | None = None

    @property
    def block(self) -> int | None:
        return self.divisor or self.modulus

    def size(self, shape: Sequence[Any]) -> Any:
        """The extent of the level. A last, partial block counts as a whole one."""
        if self.divisor:
            return (shape[self.dim] + (self.divisor - 1)) // self.divisor
        return self.modulus or shape[self.dim]

    def coordinate(self, dim_coordinates: Sequence[Any]) -> Any:
        coordinate = dim_coordinates[self.dim]
        if self.divisor:
            return coordinate // self.divisor
        return coordinate % self.modulus if self.modulus else coordinate

    def text(self, names: Sequence[str]) -> str:
        operator = f" floordiv {self.divisor}" if self.divisor else f" mod {self.modulus}"
        return f"{names[self.dim]}{operator if self.block else ''} : {self.type}"


@dataclass(frozen=True)
class Encoding:
    """The levels of a tensor, outermost first. A width of 0 means `index`."""

    levels: tuple[Level, ...]
    pos_width: int = 0
    crd_width: int = 0
    slices: tuple[Slice, ...] = ()
    explicit_value: str | None = None
    implicit_value: str | None = None

    def __post_init__(self) -> None:
        for name, width in (("posWidth", self.pos_width), ("crdWidth", self.crd_width)):
            if width not in WIDTHS:
                raise FormatError(f"{name} must be 8, 16, 32, 64 or 0 (index), not {width}")
        for dim in range(self.rank):
            parts = [(level.divisor, level.modulus) for level in self.levels if level.dim == dim]
            block = max((divisor or 0 for divisor, _ in parts), default=0)
            is_blocked = len(parts) == 2 and set(parts) == {(block, None), (None, block)}
            if parts != [(None, None)] and not is_blocked:
                raise FormatError(
                    f"dimension {dim} must be stored in one level, or in a floordiv and a mod of one size"
                )
        above = None
        for number, level in enumerate(self.levels):
            if level.type.soa and not level.type.extends_parent:
                raise FormatError(f"level {number}: only singleton levels can be soa")
            if level.type.full and not (level.type.unique and level.type.ordered):
                raise FormatError(f"level {number}: a {level.type.keyword} level takes no properties")
            if problem := level.type.misplacement(above, number == len(self.levels) - 1, level.modulus):
                raise FormatError(f"level {number}: {problem}")
            above = level.type

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Of integers alone, so that it survives pickling.
        return hash((self.pos_width, self.crd_width, *((x.dim, x.block or 0, x.type.full) for x in self.levels)))

    @cached_property
    def rank(self) -> int:
        return 1 + max((level.dim for level in self.levels), default=-1)

    @property
    def is_dense(self) -> bool:
        return all(level.type.full for level in self.levels)

    @property
    def is_blocked(self) -> bool:
        return any(level.block for level in self.levels)

    @property
    def is_contiguous(self) -> bool:
        return all(level.type.contiguous for level in self.levels)

    @property
    def is_padded(self) -> bool:
        """Whether some positions hold no entry, and a mask says which."""
        return any(level.type.lockstep > 1 for level in self.levels)

    @property
    def is_built_in(self) -> bool:
        """Whether Sparsa defines all its level types. The disk cache does not notice a change to anyone else's."""
        return all(type(level.type).__module__.startswith("sparsa.") for level in self.levels)

    def unpadded(self) -> Encoding:
        """The nearest encoding without padding."""
        return self.with_types([Compressed() if level.type.lockstep > 1 else level.type for level in self.levels])

    @property
    def is_sorted(self) -> bool:
        """Whether a walk through the levels meets each coordinate once, in order."""
        return self.sorted_depth == len(self.levels)

    @property
    def sorted_depth(self) -> int:
        """How many leading levels give each of their coordinates once, in order."""
        for number, level in enumerate(self.levels):
            if not level.type.ordered or not (level.type.unique or self.has_runs(number)):
                return number
        return len(self.levels)

    @property
    def dim_order(self) -> tuple[int, ...]:
        """The dimensions in the order that the levels first mention them."""
        return tuple(dict.fromkeys(level.dim for level in self.levels))

    def has_runs(self, number: int) -> bool:
        """Whether the level repeats a coordinate once for each entry below it, as COO does."""
        return number + 1 < len(self.levels) and self.levels[number + 1].type.extends_parent

    def level_shape(self, shape: Sequence[int | None]) -> tuple[int | None, ...]:
        """The extent of each level; `None` is known at run time only."""
        return tuple(x.modulus if shape[x.dim] is None else x.size(shape) for x in self.levels)

    def level_coordinates(self, dim_coordinates: Sequence[Any]) -> list[Any]:
        return [level.coordinate(dim_coordinates) for level in self.levels]

    def dim_coordinates(self, level_coordinates: Sequence[Any]) -> list[Any]:
        coordinates: list[Any] = [0] * self.rank
        for level, coordinate in zip(self.levels, level_coordinates):
            coordinates[level.dim] = coordinate * (level.divisor or 1) + coordinates[level.dim]
        return coordinates

    def with_widths(self, pos_width: int, crd_width: int) -> Encoding:
        return _with_widths(self, pos_width, crd_width)

    def with_types(self, types: Sequence[LevelType]) -> Encoding:
        return replace(self, levels=tuple(replace(old, type=new) for old, new in zip(self.levels, types)))

    def transposed(self, axes: Sequence[int]) -> Encoding:
        """The encoding under which the same buffers mean the tensor with its axes in this order."""
        return replace(self, levels=tuple(replace(lvl, dim=axes.index(lvl.dim)) for lvl in self.levels))

    def unsorted(self) -> Encoding:
        """The same layout with no promise about order or duplicates."""
        types = [level.type for level in self.levels]
        return self.with_types([t if t.full else replace(t, unique=False, ordered=False) for t in types])

    def map_text(self, names: Sequence[str]) -> str:
        dims = list(names[: self.rank])
        for dim, bounds in enumerate(self.slices):
            listed = ", ".join("?" if bound is None else str(bound) for bound in bounds)
            dims[dim] += f" : #sparse_tensor<slice({listed})>"
        return f"({', '.join(dims)}) -> ({', '.join(level.text(names) for level in self.levels)})"

    def fields_text(self) -> str:
        fields = {
            "posWidth": self.pos_width,
            "crdWidth": self.crd_width,
            "explicitVal": self.explicit_value,
            "implicitVal": self.implicit_value,
        }
        return "".join(f", {name} = {value}" for name, value in fields.items() if value)

    def __str__(self) -> str:
        """The body of the MLIR attribute."""
        return f"{{ map = {self.map_text([f'd{dim}' for dim in range(self.rank)])}{self.fields_text()} }}"


@lru_cache(maxsize=1024)
def _with_widths(encoding: Encoding, pos_width: int, crd_width: int) -> Encoding:
    return replace(encoding, pos_width=pos_width, crd_width=crd_width)


def plain(types: Sequence[LevelType], dims: Sequence[int] | None = None) -> Encoding:
    """An encoding without blocks. `dims` lists the dimension of each level."""
    return Encoding(tuple(Level(dim, type) for dim, type in zip(dims or range(len(types)), types)))


@cache
def row_major(rank: int) -> Encoding:
    """How a tensor without an encoding is laid out."""
    return plain([Dense()] * rank)


def coordinate_list(count: int) -> list[LevelType]:
    """The types of `count` levels that together list sorted entries, one array a level."""
    head: list[LevelType] = [Compressed(unique=count == 1)]
    return head + [Singleton(unique=number == count - 1, soa=True) for number in range(1, count)]
