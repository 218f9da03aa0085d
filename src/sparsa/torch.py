"""Differentiable `einsum` and `matmul` for PyTorch. Each gradient is another Sparsa einsum."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.array import api
from sparsa.array.api import SparseArray
from sparsa.array.einsum_syntax import parse_subscripts
from sparsa.errors import ArgumentError, ShapeError
from sparsa.interop.pytorch import from_numpy, from_torch, to_numpy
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
        """A `SparseArray` over the same buffers, without gradients."""
        return self.pattern.with_values(to_numpy(self.values))

    def to_dense(self) -> torch.Tensor:
        """A strided tensor with every entry. Gradients flow through it."""
        labels = string.ascii_letters[: self.ndim]
        return _apply([labels], labels, [self], "dense")

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)


def _filled(pattern: SparseArray, value: int, dtype: np.dtype) -> SparseArray:
    return pattern.with_values(np.full(len(pattern.values), value, dtype))


def _as_operand(value: Any) -> Any:
    """A strided tensor, a `SparseTensor`, or a constant."""
    if not isinstance(value, torch.Tensor):
        return value if isinstance(value, SparseTensor | np.ndarray) else api.asarray(value)
    if value.layout == torch.strided:
        return value
    if not value.requires_grad:
        return from_torch(value)
    if value.layout != torch.sparse_csr or value.ndim != 2:
        value = (value if value.is_sparse else value.to_sparse_coo()).coalesce()
    pattern, values = api.asarray(from_torch(value.detach())), value.values().reshape(-1)
    if not np.array_equal(pattern.values, to_numpy(values), equal_nan=True):
        raise ArgumentError("the sparse tensor's entries are unsorted or duplicated, which PyTorch does not allow")
    return SparseTensor(pattern, values)


@dataclass
class _Call:
    """An einsum without its tensors. `parts` has each operand's constant or pattern, or None if it is dense."""

    labels: Sequence[str]
    result: str
    parts: Sequence[Any]
    format: str | None
    pattern: SparseArray | None
    """Of a sparse result. If it is given beforehand, the result has exactly these entries."""

    def operands(self, tensors: Sequence[Any]) -> list[Any]:
        return [
            part if tensor is None else tensor if part is None else SparseTensor(part, tensor)
            for part, tensor in zip(self.parts, tensors)
        ]


def _apply(
    labels: Sequence[str], result: str, operands: Sequence[Any], format: str | None, onto: SparseArray | None = None
) -> Any:
    parts = [x.pattern if isinstance(x, SparseTensor) else None if torch.is_tensor(x) else x for x in operands]
    tensors = [x.values if isinstance(x, SparseTensor) else x if torch.is_tensor(x) else None for x in operands]
    call = _Call(labels, result, parts, format, onto)
    values: Any = _Einsum.apply(call, *tensors)
    return values if call.pattern is None else SparseTensor(call.pattern, values)


def _array_of(operand: Any) -> Any:
    if isinstance(operand, SparseTensor):
        return operand.detach()
    return to_numpy(operand) if torch.is_tensor(operand) else operand


class _Einsum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Any) -> torch.Tensor:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        arrays = list(map(_array_of, call.operands(tensors)))
        result = api.einsum(f"{','.join(call.labels)}->{call.result}", *arrays, format=call.format)
        if isinstance(result, SparseArray):
            if call.pattern is None:
                call.pattern = result
            elif result.format != call.pattern.format or result.nnz != call.pattern.nnz:
                result = api.asarray(_filled(call.pattern, 0, result.dtype) + result, call.pattern.format)
            result = result.values
        inputs = [x.disassemble()[1] if isinstance(x, SparseArray) else x for x in arrays]
        return from_numpy(np.array(result, copy=any(np.may_share_memory(result, x) for x in inputs) or None))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        call, tensors = ctx.call, ctx.saved_tensors
        incoming = gradients[0] if call.pattern is None else SparseTensor(call.pattern, gradients[0])
        operands = call.operands(tensors)
        needed = enumerate(ctx.needs_input_grad[1:])
        return None, *(
            _gradient(call, operands, number, incoming) if is_needed else None for number, is_needed in needed
        )


def _conjugate(operand: Any) -> Any:
    if isinstance(operand, SparseTensor):
        return SparseTensor(operand.pattern, operand.values.conj())
    return operand.conj() if torch.is_tensor(operand) or operand.dtype.kind == "c" else operand


def _gradient(call: _Call, operands: Sequence[Any], number: int, incoming: Any) -> torch.Tensor:
    """The einsum with the result and one operand changing places: `ij,jk->ik` gives `ik,ij->jk` for the second."""
    target = operands[number]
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


def einsum(subscripts: str, *operands: Any, format: str | None = None) -> Any:
    """`sparsa.einsum` with gradients, of any order, for dense operands and for stored values.

    An operand is a strided or sparse PyTorch tensor, a `SparseTensor`, or a constant such as a `SparseArray`.
    A dense result is a tensor, and a sparse one is a `SparseTensor`.
    """
    arrays = list(map(_as_operand, operands))
    *labels, result = _spelled_out(subscripts, tuple(array.ndim for array in arrays))
    return _apply(labels, result, arrays, format)


def matmul(left: Any, right: Any, *, format: str | None = None) -> Any:
    """The matrix product, batched as PyTorch's is, of the operands that `einsum` takes."""
    left, right = _as_operand(left), _as_operand(right)
    if not left.ndim or not right.ndim or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise ShapeError(f"matmul: the shapes {tuple(left.shape)} and {tuple(right.shape)} do not match")
    rows, columns = "i" * (left.ndim > 1), "k" * (right.ndim > 1)
    return einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", left, right, format=format)
