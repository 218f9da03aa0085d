"""What a node of the graph computes: a loop nest, or one of the few moves that no affine map describes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sparsa.graph.expressions import Expression, Ufunc
from sparsa.graph.variant import Variant

Subscripts = tuple[int | None, ...]
"""For each dimension its loop, or None for a dimension of size 1 that is always at 0."""


def loops_in(subscripts: Iterable[Subscripts]) -> set[int]:
    return {loop for own in subscripts for loop in own if loop is not None}


class ArrayOp(Variant):
    """`name` is that of its op in `ir.ops.arrays`, which lists the operands."""

    name = ""

    def text(self, result: str, operands: Sequence[str]) -> str:
        """The assignment for a reader, with these names for the arrays."""
        return f"{result} = {self.name}({', '.join(operands)})"


class Input(ArrayOp):
    """An array that the caller passes."""


class Constant(ArrayOp):
    """A value that follows from shapes and parameters. Kernels take it as an argument, so it is in no key."""

    value: np.ndarray


class Empty(ArrayOp):
    """An array of which only the type and the shape matter."""

    name = "empty"


class Combiner(NamedTuple):
    """How a reduction joins two values, which are the operands 0 and 1 of `body`."""

    body: Expression
    identity: Expression
    is_ordered: bool = False
    """It is never regrouped: it takes its terms one by one, with the loops nested as they were named."""


class IndexNest(ArrayOp):
    """One loop nest in index notation, with any body. Loops that the result lacks are reduced by the combiner."""

    subscripts: tuple[Subscripts, ...]
    result: Subscripts
    body: Expression
    combiner: Combiner | None

    def replace(self, **changes: object) -> IndexNest:  # pyright: ignore[reportIncompatibleMethodOverride]
        """A changed nest is a plain one, whatever this was."""
        return IndexNest(**dict(zip(self.__match_args__, self[1:])) | changes)  # pyright: ignore[reportArgumentType]

    @property
    def loops(self) -> set[int]:
        return loops_in((*self.subscripts, self.result))

    def text(self, result: str, operands: Sequence[str]) -> str:
        body = self.body.text(list(map(_indexed, operands, self.subscripts)))
        if self.combiner is not None:
            reduced = ", ".join(f"d{loop}" for loop in sorted(self.loops - set(self.result)))
            joins = self.combiner.body
            body = f"{joins.name if isinstance(joins, Ufunc) else joins.text('xy')} over {reduced} of {body}"
        return f"{_indexed(result, self.result)} = {body}"


class SelectingNest(IndexNest):
    """Picks coordinates along one axis of its second operand, by a matrix that has one entry for each of them."""


def _indexed(name: str, subscripts: Subscripts) -> str:
    return f"{name}[{', '.join('0' if x is None else f'd{x}' for x in subscripts)}]" if subscripts else name


class Scan(ArrayOp):
    """Running totals of a dense array. `combine` joins its operands 0 and 1."""

    name = "scan"
    axis: int
    combine: Expression


class Gather(ArrayOp):
    """Picks along each dimension as its `Selector` says."""

    name = "gather"
    selectors: tuple[int, ...]


class Scatter(ArrayOp):
    """Moves entries to their places in a larger array, on each axis by a list or else by a start and strides."""

    name = "scatter"
    is_listed: tuple[bool, ...]


class Reshape(ArrayOp):
    """For each group of a sparse array's dimensions, `groups` has how many are in the source and in the result."""

    name = "reshape"
    groups: tuple[int, ...]


class Concatenate(ArrayOp):
    name = "concatenate"
    axis: int


class TopK(ArrayOp):
    name = "topk"
    largest: bool
    is_unsigned: bool


class Shift(ArrayOp):
    name = "shift"


class Diagonal(ArrayOp):
    name = "diagonal"


class Lookup(ArrayOp):
    name = "lookup"


class Values(ArrayOp):
    name = "values"


class WithValues(ArrayOp):
    name = "with_values"
