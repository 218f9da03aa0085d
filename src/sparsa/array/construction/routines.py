"""The entries through which Python calls the generated validator and the moves of batches. A cache hit skips this."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from sparsa.emit.batches import batch_depth, by_batch, joined
from sparsa.emit.storage import Storage
from sparsa.emit.validator import Validator
from sparsa.formats.encoding import Encoding
from sparsa.graph.to_ir.bodies import element_type
from sparsa.ir import types
from sparsa.ir.builder import function
from sparsa.ir.value import Value

_DETAILS = types.memref(types.INDEX)


def _inputs(size_count: int, dtypes: Sequence[np.dtype]) -> list[Attribute]:
    return [*[types.INDEX] * size_count, *(types.memref(element_type(dtype)) for dtype in dtypes)]


def define_check(encoding: Encoding, dtypes: Sequence[np.dtype], module: ModuleOp) -> None:
    """`(details, value count, *level sizes, *index buffers)` gives the lengths in use, and 1 if they are canonical."""
    depth, are_signed = len(encoding.levels), [dtype.kind == "i" for dtype in dtypes]
    with function(module, "run", [_DETAILS, types.INDEX, *_inputs(depth, dtypes)], "sparsa.entry") as (b, arguments):
        details, value_count, *fields = arguments
        validator = Validator(encoding, fields[:depth], fields[depth:], value_count, are_signed, details)
        lengths = validator.check()
        is_canonical = reduce(Value.__and__, validator.is_in_order.values(), ~validator.has_gaps)
        b.op("func.return", [*lengths, is_canonical.to_index()])


def define_join(encoding: Encoding, dtypes: Sequence[np.dtype], module: ModuleOp) -> None:
    """`(details, *sizes, *buffers with a row for each batch)` checks each batch, and gives the joined buffers."""
    are_signed = [dtype.kind == "i" for dtype in dtypes]
    with function(module, "run", [_DETAILS, *_inputs(encoding.rank, dtypes)], "sparsa.entry") as (b, arguments):
        details, sizes, rows = arguments[0], arguments[1 : 1 + encoding.rank], arguments[1 + encoding.rank :]
        level_sizes = [b.operand(level.size(sizes)) for level in encoding.levels]

        def measure(parts: Sequence[Value]) -> list[Value]:
            validator = Validator(encoding, level_sizes, parts[:-1], parts[-1].length, are_signed, details)
            return validator.check(batch_depth(encoding))

        b.op("func.return", joined(encoding, sizes, rows, measure))


def define_split(encoding: Encoding, dtypes: Sequence[np.dtype], module: ModuleOp) -> None:
    """`(*sizes, *buffers)` gives buffers with a row for each batch."""
    with function(module, "run", _inputs(encoding.rank, dtypes), "sparsa.entry") as (b, arguments):
        storage = Storage(encoding, tuple(arguments[: encoding.rank]), tuple(arguments[encoding.rank :]))
        b.op("func.return", [by_batch(storage, field)[0] for field in range(len(dtypes))])
