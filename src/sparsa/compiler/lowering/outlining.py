"""Emits a piece of code once, as a function, however often a program needs it."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute

from sparsa.ir.builder import Builder, function
from sparsa.ir.value import Value


def call(b: Builder, name: str, arguments: Sequence[Value], result_types: Sequence[Attribute] = ()) -> list[Value]:
    """Calls a function that the module has, or will have."""
    return b.results(b.op("func.call", arguments, result_types, {"callee": SymbolRefAttr(name)}))


class Outliner:
    """Adds functions to `module`, under names that are not `taken`."""

    def __init__(self, module: ModuleOp, taken: Iterable[str]) -> None:
        self.module = module
        self._taken = set(taken)
        self._functions: dict[Hashable, tuple[str, Sequence[Attribute]]] = {}

    def fresh_name(self, stem: str) -> str:
        """`stem`, with a number if that is in use."""
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(1)))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def call(
        self,
        stem: str,
        key: Hashable,
        arguments: Sequence[Value],
        body: Callable[..., Sequence[Value] | None],
        *marks: str,
    ) -> list[Value]:
        """Runs `body(b, *arguments)`, which may depend on `key` and on the arguments' types alone.

        A body without results may call itself. `marks` are unit attributes of the function.
        """
        caller, inputs = arguments[0].b, tuple(argument.type for argument in arguments)
        if (stem, key, inputs) not in self._functions:
            name = self.fresh_name(stem)
            self._functions[stem, key, inputs] = name, ()
            with function(self.module, name, inputs, *marks, visibility="private") as (b, parameters):
                b.location = caller.location
                results = body(b, *parameters) or ()
                b.op("func.return", results)
            self._functions[stem, key, inputs] = name, [result.type for result in results]
        name, result_types = self._functions[stem, key, inputs]
        return call(caller, name, arguments, result_types)
