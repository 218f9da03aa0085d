"""What operations need to know of an array inside `jit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sparsa.array.graph import Node


class Traced:
    """An array inside `jit`, without its operations."""

    __slots__ = ("_node", "_trace")

    _signature = None
    _node: Node
    _trace: Any

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def concrete(value: Any) -> Any:
    """The array or scalar that a traced value stands for, to be read at once and not kept. Others pass through.

    That is free for an argument. Anything else is computed now, which ends the fused program that makes it.
    """
    return value._trace.value_of(value) if isinstance(value, Traced) else value
