"""Describes an operation in index notation: checks its shapes, broadcasts, and picks the result's format."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from sparsa.array.execution import Operand, Operation, operand_kind
from sparsa.array.program import Expression
from sparsa.array.result_format import natural_encoding, sized
from sparsa.errors import ShapeError
from sparsa.formats.names import resolve_format

Labels = Sequence[Hashable]
"""One label a dimension. In a result, None is a new dimension of size 1."""


def accumulator(dtype: np.dtype) -> np.dtype:
    """Half-precision sums are kept in float32, as NumPy keeps them."""
    return np.dtype(np.float32) if dtype.name in ("float16", "bfloat16") else dtype


def describe_indexed(
    operands: Sequence[Operand],
    labels: Sequence[Labels],
    result: Labels,
    body: Expression,
    dtype: np.dtype,
    format: str | None = None,
    unites: bool = False,
) -> Operation:
    extents = _extents(operands, labels)
    loops = {label: number for number, label in enumerate(extents)}
    subscripts = [
        tuple(loops[label] if size == extents[label] else None for label, size in zip(own, array.shape))
        for array, own in zip(operands, labels)
    ]
    kept = tuple(None if label is None else loops[label] for label in result)
    shape = tuple(1 if label is None else extents[label] for label in result)
    kinds, fixed = [operand_kind(array) for array in operands], None
    if format is None:
        encoding = natural_encoding(list(zip(kinds, subscripts)), kept, shape, unites)
    else:
        fixed = resolve_format(format, len(shape))
        encoding = None if fixed.is_dense else sized(fixed, shape, kinds)
    return Operation((*subscripts, kept), body, dtype, shape, encoding, fixed)


def _extents(operands: Sequence[Operand], labels: Sequence[Labels]) -> dict[Hashable, int]:
    extents: dict[Hashable, int] = {}
    sources: dict[Hashable, tuple[int, int]] = {}
    for number, (array, own) in enumerate(zip(operands, labels)):
        for dim, (label, size) in enumerate(zip(own, array.shape)):
            known = extents.get(label, size)
            if size != known and (1 not in (size, known) or label in own[:dim]):
                other, other_dim = sources[label]
                index = f" for the index {label!r}" if isinstance(label, str) else ""
                raise ShapeError(
                    f"shapes do not match{index}: dimension {dim} of operand {number} {array.shape} has size {size}, "
                    f"and dimension {other_dim} of operand {other} {operands[other].shape} has size {known}"
                )
            if label not in extents or known == 1:
                extents[label], sources[label] = size, (number, dim)
    return extents
