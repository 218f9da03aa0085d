"""Runs a description on arrays just as it is written, as the steps of a chosen plan need."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from sparsa.array.annotations import Operand, Result
from sparsa.array.runners import MOST_KERNELS_IN_MEMORY, Runner, runner_for
from sparsa.array.sparse_array import SparseArray
from sparsa.configuration import chosen
from sparsa.graph.kind import kind_of
from sparsa.graph.nodes import Node
from sparsa.graph.operations import Input

type Fields = tuple[np.ndarray | int, ...]
"""A kernel's arguments: the sizes and buffers of each input in turn."""

_repeats: dict[tuple[Hashable, ...], Runner] = {}


def sign_of(scalar: np.ndarray) -> int | None:
    """Enough of a scalar to tell whether an operation with it keeps zeros zero."""
    number = scalar.item()
    if type(number) is complex or number != number or (not number and math.copysign(1, number) < 0):
        return None
    return (number > 0) - (number < 0)


def key_of(array: Operand) -> Hashable:
    """All that the description of an operation may depend on about an operand."""
    return (array.dtype, array.shape or sign_of(array)) if isinstance(array, np.ndarray) else array._signature


def fields_of(array: np.ndarray | SparseArray) -> tuple[np.ndarray | int, ...]:
    """What a kernel takes for an operand."""
    if isinstance(array, np.ndarray):
        return (array,)
    return (*array._fields, array._fill) if array._signature.is_filled else array._fields


def input_node(array: np.ndarray | SparseArray) -> Node:
    if isinstance(array, np.ndarray):
        kind = kind_of(None, array.dtype, array.ndim)
        return Node(Input(), (), array.shape, kind, sign=None if array.ndim else sign_of(array))
    fill = Node(Input(), (), (), kind_of(None, array.dtype, 0)) if array._signature.is_filled else None
    return Node(Input(), (), array.shape, array._kind, fill)


def with_fills(inputs: list[Node]) -> list[Node]:
    """One node for each array among the inputs' fields."""
    return [part for node in inputs for part in (node, node.fill) if part is not None]


def run(
    describe: Callable[..., Node | Sequence[Node]], parameters: Hashable, *arrays: np.ndarray | SparseArray
) -> Result:
    """`describe` takes the parameters and the arrays as nodes. Several results come as a list."""
    key = (describe, parameters, chosen.get(), *map(key_of, arrays))
    runner = _repeats.get(key)
    if runner is None:
        inputs = list(map(input_node, arrays))
        outputs = describe(parameters, *inputs)
        if len(_repeats) >= MOST_KERNELS_IN_MEMORY:
            _repeats.clear()
        runner = _repeats[key] = runner_for(with_fills(inputs), [outputs] if isinstance(outputs, Node) else outputs)
    return runner(*[field for array in arrays for field in fields_of(array)])
