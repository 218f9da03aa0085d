"""Finds the class of an op by its MLIR name. Sparsa's definitions take precedence over xDSL's."""

from __future__ import annotations

from functools import cache

from xdsl.dialects import get_all_dialects
from xdsl.ir import Dialect, Operation

from sparsa.dialects import missing
from sparsa.dialects.native import Native
from sparsa.dialects.sparse_tensor import SparseTensor

_OWN_DIALECTS = {dialect.name: dialect for dialect in (SparseTensor, Native)}


@cache
def dialect(name: str) -> Dialect:
    if name in _OWN_DIALECTS:
        return _OWN_DIALECTS[name]
    standard = get_all_dialects()[name]()
    own = [op for op in missing.OPS if op.dialect_name() == name]
    ops = {op.name: op for op in (*standard.operations, *own)}
    return Dialect(name, list(ops.values()), list(standard.attributes))


@cache
def op_class(name: str) -> type[Operation]:
    return next(op for op in dialect(name.partition(".")[0]).operations if op.name == name)


# Every kernel needs these, so they load with the compiler.
for _name in ("arith", "bufferization", "cf", "func", "linalg", "math", "memref", "scf", "tensor", "vector"):
    dialect(_name)
