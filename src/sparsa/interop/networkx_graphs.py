"""NetworkX's graphs, as their adjacency matrices."""

from typing import Any

import numpy as np

from sparsa.array.api import zeros
from sparsa.array.ownership import Loan
from sparsa.errors import OperandTypeError
from sparsa.interop.scipy_arrays import read_scipy
from sparsa.runtime.extras import require


def read_graph(graph: Any, dtype: np.dtype | None = None, format: str | None = None) -> Loan:
    """The adjacency matrix, in the order of the nodes. An edge's value is its "weight", or 1."""
    networkx = require("networkx")
    if not isinstance(graph, networkx.Graph):
        raise OperandTypeError(f"a {type(graph).__name__} is not an array; pass the graph, or convert it to a list")
    if not len(graph):
        return Loan(zeros((0, 0)), ())
    return Loan(read_scipy(networkx.to_scipy_sparse_array(graph)).array, ())
