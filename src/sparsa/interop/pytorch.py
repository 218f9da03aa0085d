"""PyTorch's tensors, in and out."""

from typing import Any

import numpy as np

from sparsa.array.api import SparseArray, asarray
from sparsa.array.construction.assembling import from_levels, from_triplets
from sparsa.array.ownership import Loan
from sparsa.errors import ArgumentError, OperandTypeError
from sparsa.formats.names import bsr
from sparsa.interop.layouts import compressed_layout
from sparsa.runtime.dtypes import dtype_named
from sparsa.runtime.extras import require


def to_numpy(tensor: Any) -> np.ndarray:
    """A view of a strided tensor, apart from its gradient."""
    if not tensor.is_cpu:
        raise OperandTypeError(f"the tensor is on {tensor.device}; move it with .cpu()")
    if str(tensor.dtype) == "torch.bfloat16":
        return tensor.detach().view(require("torch").int16).numpy().view(dtype_named("bfloat16"))
    return tensor.numpy(force=True)


def from_numpy(array: np.ndarray) -> Any:
    torch = require("torch")
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _stored_values(tensor: Any) -> np.ndarray:
    tensor = tensor.detach()
    is_strided = str(tensor.layout) == "torch.strided"
    return to_numpy(tensor if is_strided else tensor._values() if tensor.is_sparse else tensor.values())


def _block_columns(rows: int, columns: int) -> str:
    outer = f"j floordiv {columns} : dense, i floordiv {rows} : compressed"
    return f"(i, j) -> ({outer}, i mod {rows} : dense, j mod {columns} : dense)"


def read_torch(tensor: Any, dtype: np.dtype | None = None, format: str | None = None) -> Loan:
    """Reads a tensor. CSR, CSC, BSR and BSC matrices keep their layout; batched and hybrid tensors become COO."""
    if tensor.requires_grad and require("torch").is_grad_enabled():
        raise ArgumentError("the tensor requires a gradient, which would be lost; use sparsa.torch, or .detach()")
    tensor, layout, shape = tensor.detach(), str(tensor.layout).removeprefix("torch.sparse_"), tuple(tensor.shape)
    if layout not in ("coo", "csr", "csc", "bsr", "bsc"):
        dense = to_numpy(tensor.to_dense())
        return Loan(dense, [dense])
    values = _stored_values(tensor)
    if not shape:
        total = from_triplets([np.zeros(len(values), int)], values, (1,), "coo", dtype)
        return Loan(total.todense().reshape(()), ())
    if layout == "coo":
        coordinates = to_numpy(tensor._indices())
        return Loan(_from_list(list(coordinates), values, shape, dtype), [coordinates, values])
    is_by_rows = layout.endswith("r")
    indices = (tensor.crow_indices, tensor.col_indices) if is_by_rows else (tensor.ccol_indices, tensor.row_indices)
    levels = [to_numpy(level()) for level in indices]
    return Loan(_from_compressed(layout, levels, values, shape, dtype), [*levels, values])


def _from_compressed(
    layout: str, levels: list[np.ndarray], values: np.ndarray, shape: tuple[int, ...], dtype: np.dtype | None
) -> SparseArray:
    batches = shape[: levels[0].ndim - 1]
    blocks = values.shape[len(batches) + 1 :][: 2 * layout.startswith("b")]
    format = layout if not blocks else bsr(*blocks) if layout == "bsr" else _block_columns(*blocks)
    if len(shape) == 2:
        return from_levels(levels, values.reshape(-1), shape, format, dtype)
    # Each matrix of the batch is assembled over the numbers of its values, which finds their coordinates.
    plane, tail = shape[len(batches) :][:2], shape[len(batches) + 2 :]
    numbers = np.arange(np.prod(values.shape[: values.ndim - len(tail)], dtype=int))
    lists = [np.empty((len(batches) + 3, 0), int)]
    for batch in np.ndindex(batches):
        own = numbers.reshape(*batches, -1)[batch]
        matrix = from_levels([level[batch] for level in levels], own, plane, format)
        (_, *coordinates), order = asarray(matrix, "coo").disassemble()
        if len(order) != len(own):
            raise ArgumentError(f"the {layout} tensor has duplicate entries, which PyTorch does not allow")
        lists.append(np.array([*(np.full(len(order), x) for x in batch), *coordinates, order]))
    *coordinates, order = np.hstack(lists)
    return _from_list(coordinates, values.reshape(len(numbers), *tail)[order], shape, dtype)


def _from_list(
    coordinates: list[np.ndarray], values: np.ndarray, shape: tuple[int, ...], dtype: np.dtype | None
) -> SparseArray:
    """A COO array. Each value may be a dense block, over the dimensions that have no coordinates."""
    if values.ndim == 1:
        return from_levels([np.array([0, len(values)]), *coordinates], values, shape, "coo", dtype)
    entry, *inner = np.indices(values.shape).reshape(values.ndim, values.size)
    return from_triplets([*(row[entry] for row in coordinates), *inner], values.reshape(-1), shape, "coo", dtype)


def to_torch(array: SparseArray) -> Any:
    """A PyTorch sparse tensor with buffers of its own: CSR, CSC and BSR as they are, and the rest as COO."""
    torch = require("torch")
    if array.fill_value != 0:
        raise ArgumentError(f"PyTorch cannot hold the fill value {array.fill_value}")
    if not array.ndim:
        return from_numpy(array.todense()).to_sparse()
    if (compressed := compressed_layout(array)) is not None:
        (name, blocks), (levels, values) = compressed, array.disassemble()
        buffers = (*(level.astype(np.int64) for level in levels), values.reshape(-1, *blocks).copy())
        layout = getattr(torch, f"sparse_{name}")
        return torch.sparse_compressed_tensor(
            *map(from_numpy, buffers), array.shape, layout=layout, check_invariants=False
        )
    (_, *coordinates), values = asarray(array, "coo").disassemble()
    buffers = (np.array(coordinates, np.int64), values.copy())
    return torch.sparse_coo_tensor(*map(from_numpy, buffers), array.shape, is_coalesced=True, check_invariants=False)
