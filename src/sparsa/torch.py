"""Differentiable `einsum` and `matmul` for PyTorch. Each gradient is another Sparsa einsum."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.array import api
from sparsa.array.annotations import ArrayLike, Result
from sparsa.array.api import SparseArray
from sparsa.array.borrowing import borrow
from sparsa.array.ops.einsum_syntax import parse_subscripts
from sparsa.array.ops.entries import over_values, without_padding
from sparsa.array.ownership import Loan, detached
from sparsa.errors import ArgumentError, ShapeError
from sparsa.interop.pytorch import from_numpy, to_numpy
from sparsa.runtime.extras import require

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch")

__all__ = ["SparseTensor", "einsum", "matmul"]


@dataclass(frozen=True, eq=False)
class SparseTensor:
    """The structure of `pattern` with a tensor of `values`, in the order of `pattern.values`.

    Gradients reach `values`, so they can be parameters or the output of a layer.
    """

    pattern: SparseArray
    values: torch.Tensor

    def __post_init__(self) -> None:
        wanted = self.pattern.values.shape
        if self.values.shape != wanted:
            raise ShapeError(f"the pattern needs values of shape {wanted}, not {tuple(self.values.shape)}")
        if self.pattern.fill_value != 0:
            raise ArgumentError(f"a pattern cannot have the fill value {self.pattern.fill_value}")

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""
        return self.pattern.shape

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self.pattern.ndim

    def detach(self) -> SparseArray:
        """A `SparseArray` with a copy of the values, without gradients."""
        return self.pattern.with_values(to_numpy(self.values))

    def to_dense(self) -> torch.Tensor:
        """A strided tensor with every entry. Gradients flow through it."""
        labels = string.ascii_letters[: self.ndim]
        return _apply([labels], labels, [self], "dense")

    def __matmul__(self, other: ArrayLike) -> torch.Tensor | SparseTensor:
        return matmul(self, other)

    def __rmatmul__(self, other: ArrayLike) -> torch.Tensor | SparseTensor:
        return matmul(other, self)


type _EinsumOperand = torch.Tensor | SparseTensor | np.ndarray | SparseArray
"""An operand of an einsum: a strided tensor, a `SparseTensor`, or a constant."""


def _filled(pattern: SparseArray, value: int, dtype: np.dtype) -> SparseArray:
    return over_values(pattern, np.full(len(pattern.values), value, dtype))


def _as_operand(value: ArrayLike) -> _EinsumOperand | Loan:
    """What an einsum takes for a value. A constant comes as a `Loan`."""
    if isinstance(value, SparseTensor) or (isinstance(value, torch.Tensor) and value.layout == torch.strided):
        return value
    if isinstance(value, np.ndarray):
        return Loan(np.asarray(value), [value])
    if not isinstance(value, torch.Tensor) or not value.requires_grad:
        array, memory = borrow(value)
        return Loan(api.asarray(array), memory)
    if value.layout != torch.sparse_csr or value.ndim != 2:
        value = (value if value.is_sparse else value.to_sparse_coo()).coalesce()
    pattern, values = api.asarray(value.detach()), value.values().reshape(-1)
    if not np.array_equal(pattern.values, to_numpy(values), equal_nan=True):
        raise ArgumentError("the sparse tensor's entries are unsorted or duplicated, which PyTorch does not allow")
    return SparseTensor(pattern, values)


def _unwrapped(operand: _EinsumOperand | Loan) -> Result:
    return operand.array if isinstance(operand, Loan) else operand


@dataclass
class _EinsumCall:
    """An einsum without its tensors. `parts` has each operand's constant or pattern, or None if it is dense."""

    labels: Sequence[str]
    result: str
    parts: Sequence[ArrayLike]
    format: str | None
    pattern: SparseArray | None
    """Of a sparse result. If it is given beforehand, the result has exactly these entries."""
    memory: Sequence[np.ndarray]
    """What the constants have borrowed."""

    def operands(self, tensors: Sequence[torch.Tensor | None]) -> list[Result]:
        return [
            part if tensor is None else tensor if part is None else SparseTensor(part, tensor)
            for part, tensor in zip(self.parts, tensors)
        ]


def _apply(
    labels: Sequence[str],
    result: str,
    operands: Sequence[_EinsumOperand | Loan],
    format: str | None,
    onto: SparseArray | None = None,
) -> Result:
    memory = [buffer for x in operands if isinstance(x, Loan) for buffer in x.memory]
    operands = list(map(_unwrapped, operands))
    parts = [x.pattern if isinstance(x, SparseTensor) else None if torch.is_tensor(x) else x for x in operands]
    tensors = [x.values if isinstance(x, SparseTensor) else x if torch.is_tensor(x) else None for x in operands]
    call = _EinsumCall(labels, result, parts, format, onto, memory)
    values: Any = _Einsum.apply(call, *tensors)
    return values if call.pattern is None else SparseTensor(call.pattern, values)


def _read_in_place(operand: _EinsumOperand) -> Loan:
    if isinstance(operand, SparseTensor):
        values = to_numpy(operand.values)
        return Loan(over_values(operand.pattern, values), [values])
    return Loan(dense := to_numpy(operand), [dense]) if torch.is_tensor(operand) else Loan(operand, ())


class _Einsum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _EinsumCall, *tensors: torch.Tensor | None) -> torch.Tensor:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        arrays, memories = zip(*map(_read_in_place, call.operands(tensors)))
        memory = [*call.memory, *(buffer for own in memories for buffer in own)]
        result = api.einsum(f"{','.join(call.labels)}->{call.result}", *arrays, format=call.format)
        if isinstance(result, SparseArray):
            if call.pattern is None:
                call.pattern = result = detached(result, memory)
                memory.append(result._buffers[-1])
            elif result.format != call.pattern.format or result.nnz != call.pattern.nnz:
                result = api.asarray(_filled(call.pattern, 0, result.dtype) + result, call.pattern.format)
            result = without_padding(result)._buffers[-1]
        if any(ctx.needs_input_grad):
            call.parts = [Loan(part, call.memory).kept() for part in call.parts]
        # The tensor can be written to, so it shares with no array.
        memory += [x._buffers[-1] for x in arrays if isinstance(x, SparseArray)]
        return from_numpy(detached(np.asarray(result), memory))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        call, tensors = ctx.call, ctx.saved_tensors
        incoming = gradients[0] if call.pattern is None else SparseTensor(call.pattern, gradients[0])
        operands = call.operands(tensors)
        needed = enumerate(ctx.needs_input_grad[1:])
        return None, *(
            _gradient(call, operands, number, incoming) if is_needed else None for number, is_needed in needed
        )


def _conjugate(operand: ArrayLike) -> _EinsumOperand:
    if isinstance(operand, SparseTensor):
        return SparseTensor(operand.pattern, operand.values.conj())
    return operand.conj() if torch.is_tensor(operand) or operand.dtype.kind == "c" else operand


def _gradient(
    call: _EinsumCall, operands: Sequence[_EinsumOperand], number: int, incoming: _EinsumOperand
) -> torch.Tensor:
    """The einsum with the result and one operand changing places: `ij,jk->ik` gives `ik,ij->jk` for the second."""
    target = operands[number]
    assert isinstance(target, torch.Tensor | SparseTensor)
    tensor = target.values if isinstance(target, SparseTensor) else target
    dtype = to_numpy(tensor.real[..., None][..., :0]).dtype
    factors = [(call.result, incoming)]
    factors += [(call.labels[other], _conjugate(x)) for other, x in enumerate(operands) if other != number]
    unused = (letter for letter in string.ascii_letters if letter not in "".join(call.labels))
    result = ""
    for label, size in zip(call.labels[number], target.shape):
        if size == 1:
            label = next(unused)  # The axis may have been broadcast, in which case its label is summed.
        elif label in result:
            diagonal = api.from_coords([np.arange(size)] * 2, dtype.type(1), (size, size), "csr")
            factors.append((label + (label := next(unused)), diagonal))
        result += label
    if isinstance(target, SparseTensor):
        factors.insert(0, (result, _filled(target.pattern, 1, dtype)))
    for label, size in zip(result, target.shape):
        if not any((label, size) in zip(labels, factor.shape) for labels, factor in factors):
            factors.append((label, np.ones(size, dtype)))
    labels, arrays = zip(*factors)
    if isinstance(target, SparseTensor):
        gradient = _apply(labels, result, arrays, target.pattern.format, target.pattern).values
    else:
        gradient = _apply(labels, result, arrays, "dense")
    return (gradient if tensor.is_complex() else gradient.real).to(tensor.dtype)


@lru_cache(maxsize=1024)
def _spelled_out(subscripts: str, ranks: tuple[int, ...]) -> list[str]:
    """A letter for each axis of each operand, and then of the result."""
    labels, result = parse_subscripts(subscripts, ranks)
    letters = dict(zip(dict.fromkeys(label for own in labels for label in own), string.ascii_letters))
    return ["".join(letters[label] for label in own) for own in (*labels, result)]


def _einsum(subscripts: str, operands: Sequence[_EinsumOperand | Loan], format: str | None) -> Result:
    *labels, result = _spelled_out(subscripts, tuple(_unwrapped(x).ndim for x in operands))
    return _apply(labels, result, operands, format)


def einsum(subscripts: str, *operands: ArrayLike, format: str | None = None) -> Result:
    """`sparsa.einsum` with gradients, of any order, for dense operands and for stored values.

    An operand is a strided or sparse PyTorch tensor, a `SparseTensor`, or a constant such as a `SparseArray`.
    A dense result is a tensor, and a sparse one is a `SparseTensor`.
    """
    return _einsum(subscripts, list(map(_as_operand, operands)), format)


def matmul(left: ArrayLike, right: ArrayLike, *, format: str | None = None) -> Result:
    """The matrix product, batched as PyTorch's is, of the operands that `einsum` takes."""
    operands = _as_operand(left), _as_operand(right)
    left, right = map(_unwrapped, operands)
    if not left.ndim or not right.ndim or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise ShapeError(f"matmul: the shapes {tuple(left.shape)} and {tuple(right.shape)} do not match")
    rows, columns = "i" * (left.ndim > 1), "k" * (right.ndim > 1)
    return _einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", operands, format)
