"""Has buffers from outside checked, once, by the generated validator, and puts the numbers into its errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsa.compiler.loading import load_routine
from sparsa.errors import CoordinateError, OperandTypeError, StructureError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.formats.names import resolve_format
from sparsa.runtime.calls import NativeFunction
from sparsa.runtime.linker import EntryResult

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_MOST_DETAILS = 3


class Structure(NamedTuple):
    """Index buffers cut to the length in use."""

    buffers: tuple[np.ndarray, ...]
    value_count: int
    is_canonical: bool
    """Sorted, without duplicates, and without gaps between segments."""


def index_array(source: object, what: str) -> np.ndarray:
    """`source` as an array of integers in native byte order."""
    array = np.asarray(source)
    if array.size == 0 and array.dtype.kind not in "iu":
        return array.astype(np.int32)
    if array.dtype.kind not in "iu":
        raise OperandTypeError(f"{what} must be integers, not {array.dtype}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def run_checked(routine: NativeFunction, *arguments: int | np.ndarray) -> Any:
    """Calls a routine whose first argument is the validator's room for the numbers in a message."""
    details = np.empty(_MOST_DETAILS, np.int64)
    try:
        return routine(details, *arguments)
    except (StructureError, CoordinateError) as error:
        # The numbers may come from unsigned buffers.
        are_signed = any(np.min(argument, initial=0) < 0 for argument in arguments)
        raise type(error)(str(error).format(*details.view(np.int64 if are_signed else np.uint64))) from None


@lru_cache(maxsize=256)
def _validator(encoding: Encoding, checks_order: bool, *dtypes: np.dtype) -> NativeFunction:
    # The validator compares as the level types say, and arrays are sorted and distinct whatever those say.
    types = [level.type for level in encoding.levels]
    for number, type in enumerate(types):
        if not type.full:
            types[number] = replace(type, ordered=checks_order, unique=not encoding.has_runs(number))

    def define(module: ModuleOp) -> None:
        from sparsa.array.construction.routines import define_check

        define_check(encoding.with_types(types), dtypes, module)

    results = (EntryResult(None),) * (len(dtypes) + 2)
    return load_routine(f"check {types} {dtypes}", define, results, encoding.is_built_in)


def check_structure(
    encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray], value_count: int
) -> Structure:
    """Raises unless kernels can read these index buffers, with this many values. Coordinates may be too many."""
    fields = layout_of(encoding).fields
    for field, buffer in zip(fields, buffers, strict=True):
        if buffer.ndim != 1:
            raise StructureError(f"the {field.kind} of level {field.level} cannot have the shape {buffer.shape}")
    validator = _validator(encoding, True, *(buffer.dtype for buffer in buffers))
    level_sizes = [level.size(shape) for level in encoding.levels]
    *lengths, count, is_canonical = run_checked(validator, value_count, *level_sizes, *buffers)
    for field, buffer, length in zip(fields, buffers, lengths):
        # MLIR keeps one unused position after those of a level with gaps.
        spare = 0 if encoding.levels[field.level].type.contiguous else 1
        if field.kind == "positions" and len(buffer) > length + spare:
            raise StructureError(f"level {field.level} needs {length} positions, and {len(buffer)} are given")
    return Structure(tuple(buffer[:length] for buffer, length in zip(buffers, lengths)), count, bool(is_canonical))


def check_coordinates(rows: Sequence[np.ndarray], shape: Sequence[int]) -> None:
    """Raises unless the entries lie within the shape. There is a row for each dimension, all of one length."""
    positions = np.array([0, len(rows[0])], np.int64)
    validator = _validator(resolve_format("coo", len(shape)), False, positions.dtype, *(row.dtype for row in rows))
    try:
        run_checked(validator, len(rows[0]), *shape, positions, *rows)
    except CoordinateError as error:
        raise CoordinateError(str(error).replace("level", "dimension")) from None
