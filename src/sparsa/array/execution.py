"""Runs operations, or records them under `jit`. Either way, a repeat costs one lookup."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from sparsa.array.annotations import ArrayLike, Operand, Result
from sparsa.array.foreign import check_array_like, reader_for
from sparsa.array.runners import MOST_KERNELS_IN_MEMORY, Runner
from sparsa.array.sparse_array import SparseArray
from sparsa.array.tracing.traced import Traced
from sparsa.array.unoptimized import input_node, sign_of, with_fills
from sparsa.compiler.loading import compiling
from sparsa.configuration import chosen
from sparsa.errors import OperandTypeError
from sparsa.graph.kind import checked_dtype
from sparsa.graph.nests import permuted
from sparsa.graph.nodes import Node

type Describe = Callable[..., Node]
"""Builds an operation's graph from hashable parameters and then the operands as nodes, and from nothing else."""

_ndarray = np.ndarray
_OWN = (SparseArray, Traced)
_repeats: dict[tuple[Hashable, ...], Runner] = {}


def as_operand(value: ArrayLike) -> Result:
    """A sparse, traced or plain NumPy array, of a dtype that kernels take.

    Another library's array is copied, so that the result may keep it. `borrowing` avoids that copy.
    """
    if type(value) is not _ndarray:
        if isinstance(value, _OWN):
            return value
        if isinstance(value, np.ma.MaskedArray):
            raise OperandTypeError("a masked array is ambiguous here; pass its .filled(...)")
        if (read := reader_for(value)) is not None:
            return as_operand(read(value, None, None).kept())
        check_array_like(value)
        value = np.asarray(value)
    dtype = checked_dtype(value.dtype)
    return value if dtype is value.dtype else value.astype(dtype, copy=False)


def is_sparse(array: Operand) -> bool:
    """Whether an operand is a `SparseArray`, or stands for one."""
    return isinstance(array, SparseArray) or (isinstance(array, Traced) and array._node.kind.encoding is not None)


def evaluate(describe: Describe, parameters: Hashable, *operands: ArrayLike) -> Result:
    """The result of an operation, from its cached kernel. `operands` are ndarrays, or come from `as_operand`."""
    key, fields = (describe, parameters, chosen.get()), ()
    # `key_of` and `fields_of`, written out: two calls an operand would double the cost of a small product.
    for array in operands:
        if type(array) is _ndarray:
            if array.ndim > 1 and array.flags.fnc:
                return _evaluate_transposed(describe, parameters, operands)
            key += (array.dtype, array.shape or sign_of(array))
            fields += (array,)
        elif (signature := array._signature) is None:
            return array._trace.record(describe, parameters, operands)
        else:
            key += (signature,)
            fields += (*array._fields, array._fill) if signature.is_filled else array._fields
    runner = _repeats.get(key)
    if runner is None:
        if any(type(array) is _ndarray and array.dtype != checked_dtype(array.dtype) for array in operands):
            return evaluate(describe, parameters, *map(as_operand, operands))
        inputs = list(map(input_node, operands))
        runner = compile_graph(with_fills(inputs), [describe(parameters, *inputs)])
        if len(_repeats) >= MOST_KERNELS_IN_MEMORY:
            _repeats.clear()
        _repeats[key] = runner
    return runner(*fields)


def compile_graph(inputs: Sequence[Node], outputs: Sequence[Node]) -> Runner:
    """What runs a graph by its best plan. The optimizer is loaded here, to keep `import sparsa` quick."""
    with compiling:  # A fork must not inherit a half-done import.
        from sparsa.array.optimizer.plans import optimized_runner
    return optimized_runner(inputs, outputs)


def _evaluate_transposed(describe: Describe, parameters: Hashable, operands: Sequence[ArrayLike]) -> Result:
    """Reads each column-major ndarray as the transpose of a row-major one, which kernels take without a copy."""
    flags = tuple([type(array) is _ndarray and array.flags.fnc for array in operands])
    arrays = [array.T if flag else array for array, flag in zip(operands, flags)]
    return evaluate(_describe_transposed, (describe, parameters, flags), *arrays)


def _describe_transposed(parameters: tuple[Describe, Hashable, tuple[bool, ...]], *nodes: Node) -> Node:
    describe, own, flags = parameters
    return describe(own, *(permuted(x, range(x.ndim)[::-1]) if flag else x for x, flag in zip(nodes, flags)))
