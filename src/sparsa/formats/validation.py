"""Checks buffers from outside, once, so that generated code can trust them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsa.errors import CoordinateError, OperandTypeError, StructureError
from sparsa.formats.encoding import Encoding
from sparsa.formats.layout import layout_of
from sparsa.formats.levels.sliced import Sliced

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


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


def check_coordinates(coordinates: np.ndarray, size: int, where: str) -> None:
    # Read as unsigned, a negative number is a large one, so one pass checks both ends.
    bound = min(size, 1 << (8 * coordinates.itemsize - (coordinates.dtype.kind == "i")))
    if coordinates.size and int(np.maximum.reduce(coordinates.view(_UNSIGNED[coordinates.itemsize]), None)) >= bound:
        entry = int(np.argmax((coordinates < 0) | (coordinates >= size)))
        raise CoordinateError(
            f"coordinate {coordinates[entry]} of entry {entry} is out of range for {where} of size {size}"
        )


def check_structure(encoding: Encoding, shape: Sequence[int], buffers: Sequence[np.ndarray]) -> Structure:
    layout = layout_of(encoding)
    checked = list(buffers)
    count, is_canonical = 1, True
    starts, columns = np.empty(0, np.intp), []
    used: np.ndarray | slice = slice(None)
    for number, level in enumerate(encoding.levels):
        size, parents = level.size(shape), count
        positions = None
        if level.type.has_positions:
            field = layout.positions[number]
            positions = _checked_positions(encoding, number, buffers[field], size, parents)
            checked[field] = buffers[field][: len(positions)]
            count = int(positions[-1] if level.type.contiguous else positions.max(initial=0)) * level.type.lockstep
        else:
            count = level.type.first_child(None, size, parents)
        if level.type.full:
            continue
        field, offset = layout.coordinates[number]
        stride = layout.fields[field].stride
        needed = level.type.word_count(count) * stride
        if len(buffers[field]) < needed:
            raise StructureError(f"level {number} needs {needed} coordinates, and {len(buffers[field])} are given")
        checked[field] = buffers[field][:needed]
        if isinstance(level.type, Sliced) and positions is not None:
            is_canonical &= _check_sliced(level.type, positions, checked[field], parents, size, f"level {number}")
            continue
        coordinates = level.type.coordinate(checked[field][offset::stride], slice(None))
        if not level.type.extends_parent:
            starts, used = _segment_starts(encoding, number, positions, parents, count)
            is_canonical &= isinstance(used, slice)
            columns = []
        check_coordinates(coordinates[used], size, f"level {number}")
        columns.append(coordinates)
        if is_canonical and not encoding.has_runs(number):
            is_canonical = _ascends(columns, starts)
    return Structure(tuple(checked), count, is_canonical)


def _ascends(columns: Sequence[np.ndarray], starts: np.ndarray) -> bool:
    """Whether each entry that starts no segment follows the one before it. A column is a level's coordinates."""
    is_after = np.empty(len(columns[0]) + 1, bool)
    inner = np.greater(columns[-1][1:], columns[-1][:-1], out=is_after[1:-1])
    for column in columns[-2::-1]:
        inner &= column[1:] >= column[:-1]
        inner |= column[1:] > column[:-1]
    is_after[starts.astype(np.intp)] = True
    return np.count_nonzero(inner) == len(inner)


def _checked_positions(encoding: Encoding, number: int, given: np.ndarray, size: int, parents: int) -> np.ndarray:
    level_type = encoding.levels[number].type
    needed = level_type.position_count(parents)
    # MLIR keeps one unused position after those of a level with gaps.
    if len(given) != needed and (level_type.contiguous or len(given) != needed + 1):
        raise StructureError(f"level {number} needs {needed} positions, and {len(given)} are given")
    positions = given[:needed]
    if level_type.contiguous and level_type.lockstep == 1:
        positions = level_type.first_child(positions, size, slice(None))
    if needed and (positions[0] != 0 if level_type.contiguous else positions.min() < 0):
        problem = f"start at {positions[0]}, not at 0" if level_type.contiguous else "are negative"
        raise StructureError(f"the positions of level {number} {problem}")
    edges = positions[:: level_type.slice_words] if isinstance(level_type, Sliced) else positions
    decreases = edges[1:] < edges[:-1]
    if not level_type.contiguous:
        decreases[1::2] = False
    if np.count_nonzero(decreases):
        at = int(np.argmax(decreases))
        raise StructureError(
            f"the positions of level {number} are not monotonic: "
            f"{edges[at]} at index {at} is followed by {edges[at + 1]}"
        )
    return positions


def _segment_starts(
    encoding: Encoding, number: int, positions: np.ndarray | None, parents: int, count: int
) -> tuple[np.ndarray, np.ndarray | slice]:
    """Where segments start, and which positions lie in a segment."""
    level_type = encoding.levels[number].type
    if positions is not None and level_type.contiguous:
        return positions, slice(None)
    each = np.arange(parents)
    starts, ends = level_type.segment(positions, None, each, each + 1)
    if not parents or (starts[0] == 0 and np.array_equal(starts[1:], ends[:-1])):
        return starts, slice(None)
    nesting = np.zeros(count + 1, np.int64)
    np.add.at(nesting, starts, 1)
    np.add.at(nesting, ends, -1)
    return starts, np.cumsum(nesting[:-1]) > 0


def _check_sliced(
    level_type: Sliced, positions: np.ndarray, words: np.ndarray, parents: int, size: int, where: str
) -> bool:
    """Whether each parent's entries are in order."""
    lanes, wide = level_type.lockstep, words.view(f"u{words.itemsize}").astype(np.int64)
    each = np.arange(int(positions[-1]) * lanes)
    is_stored, coordinates = (
        level_type.mask(wide, each // lanes) >> each % lanes & 1 == 1,
        level_type.coordinate(wide, each),
    )
    check_coordinates(coordinates if level_type.reads_padding else coordinates[is_stored], size, where)
    positions = positions.view(_UNSIGNED[positions.itemsize]).astype(np.int64)
    slots = np.diff(positions[:: level_type.slice_words])
    ranks = np.arange(len(slots) * lanes)
    members, whole = level_type.parent_at(positions, ranks), parents - parents % lanes
    is_inside = np.array_equal(members[whole:], ranks[whole:]) and ((members >= 0) & (members < len(ranks))).all()
    if not is_inside or not np.array_equal(level_type.rank_of(positions, members), ranks):
        raise StructureError(f"the positions of {where} do not give each parent one lane")
    owners = (np.repeat(np.arange(len(slots)), slots * lanes) * lanes + each % lanes)[is_stored]
    check_coordinates(owners, parents, f"the parents of {where}")
    order = np.argsort(owners, kind="stable")
    return bool(((np.diff(owners[order]) > 0) | (np.diff(coordinates[is_stored][order]) > 0)).all())
