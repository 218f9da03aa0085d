"""Connects the array layer, which knows no other library, to those in this package."""

import numpy as np

from sparsa.array import foreign, numpy_protocols
from sparsa.array.sparse_array import SparseArray, add_methods
from sparsa.array.tracing.tracer import Tracer
from sparsa.interop import dask_chunks, networkx_graphs, pydata, pytorch, scipy_arrays
from sparsa.interop.methods import InteropMethods
from sparsa.interop.pool_controller import register_pool


def register_libraries(version: str) -> None:
    """`import sparsa` calls this once."""
    foreign.READERS["scipy.sparse"] = scipy_arrays.read_scipy
    foreign.READERS["sparse"] = pydata.read_pydata
    foreign.READERS["torch"] = pytorch.read_torch
    foreign.READERS["networkx"] = networkx_graphs.read_graph
    foreign.CONTAINERS["dask"] = dask_chunks.introduce
    numpy_protocols.FUNCTIONS[np.sum] = dask_chunks.with_dense_counts(numpy_protocols.FUNCTIONS[np.sum])
    add_methods(InteropMethods)
    for array_type in (SparseArray, Tracer):
        array_type.__array__ = scipy_arrays.yielding_to_operators(array_type.__array__)  # pyright: ignore
    register_pool(version)
