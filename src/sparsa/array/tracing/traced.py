"""What operations need to know of an array inside `jit`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.graph.nodes import Node

type Replay = Callable[[np.ndarray], np.ndarray]
"""Takes a view of an ndarray, as NumPy does."""


class Traced:
    """An array inside `jit`, without its operations. One object stands for one object of the undecorated function."""

    _node: Node
    """The value that it has now."""
    _trace: Any
    _signature = None
    _memory: Any = None
    """The real array that it stands for, if there is one yet."""
    _is_exposed = False
    """Whether the function may also reach that memory by a name that is not traced."""
    _base: Traced | None = None
    """What it is a view of. `_replay` takes that view."""
    _replay: Replay
    _is_boxed = False
    """Whether, without dimensions, it is an ndarray and not a scalar."""
    _is_matrix = False
    """Whether it comes from a SciPy matrix, whose `*` is a matrix product."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @property
    def _is_ndarray(self) -> bool:
        return self._node.kind.encoding is None and (self._is_boxed or bool(self._node.shape))


def concrete(value: Any) -> Any:
    """The array or scalar that a traced value stands for, to be read at once and not kept. Others pass through.

    That is free for an argument. Anything else is computed now, which ends the fused program that makes it.
    """
    return value._trace.value_of(value) if isinstance(value, Traced) else value


def as_view(base: Traced, value: Traced, replay: Replay) -> Traced:
    """`value`, which was computed from `base`, as the view that `replay` takes if `base` stands for an ndarray."""
    return base._trace.view(base, value, replay) if base._is_ndarray else value
