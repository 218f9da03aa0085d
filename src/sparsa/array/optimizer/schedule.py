"""A list of calls on arrays that is worked out once, so that a repeat spends no time on deciding."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sparsa.array.annotations import Result

type Slot = int
"""Names an array: first come the operands, and then the result of each call."""


class _Call(NamedTuple):
    function: Callable[..., Result]
    arguments: tuple[Slot, ...]
    dying: list[Slot]
    """The arguments that no later call reads."""


class Schedule:
    """Calling it with the operands gives the result of its last call."""

    def __init__(self, operands: int) -> None:
        self._operands = operands
        self._calls: list[_Call] = []
        self._last_readers: dict[Slot, _Call] = {}

    def add(self, function: Callable[..., Result], *arguments: Slot) -> Slot:
        call = _Call(function, arguments, list(set(arguments)))
        for slot in call.dying:
            if slot in self._last_readers:
                self._last_readers[slot].dying.remove(slot)
            self._last_readers[slot] = call
        self._calls.append(call)
        return self._operands + len(self._calls) - 1

    def __call__(self, operands: Sequence[Result]) -> Result:
        arrays = list(operands)
        for function, arguments, dying in self._calls:
            arrays.append(function(*[arrays[slot] for slot in arguments]))
            for slot in dying:
                arrays[slot] = None
        return arrays[-1]
