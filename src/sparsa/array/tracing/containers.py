"""Carries arrays into and out of a jitted function, inside tuples, lists, dicts, namespaces and dataclasses."""

import copy
import dataclasses
import operator
from collections.abc import Callable, Collection, Sequence
from types import SimpleNamespace
from typing import Any

type Items = dict[Any, object]


def items_of(value: object) -> Items | None:
    """What a container holds, by key, position or attribute. None for any other object."""
    if isinstance(value, dict):
        return dict(value)
    if isinstance(value, list) or type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        return dict(enumerate(value))
    if isinstance(value, SimpleNamespace):
        return dict(vars(value))
    if dataclasses.is_dataclass(kind := type(value)):
        names = [field.name for field in dataclasses.fields(kind) if hasattr(value, field.name)]
        return {name: getattr(value, name) for name in (*names, *getattr(value, "__dict__", ()))}
    return None


def _refilled(container: Any, items: Items) -> object:
    """The container itself with these items, or a new tuple."""
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(items.values())
    if isinstance(container, list):
        container[:] = items.values()
    elif isinstance(container, dict):
        container.clear()
        for key, item in items.items():
            container[key] = item
    else:
        for name in (items_of(container) or {}).keys() - items.keys():
            object.__delattr__(container, name)
        for name, item in items.items():
            object.__setattr__(container, name, item)
    return container


def _are_same(first: Items, second: Items) -> bool:
    return list(first) == list(second) and all(map(operator.is_, first.values(), second.values()))


class Boundary:
    """What crosses the boundary of one call. Objects of the types `leaves` are known not to be containers."""

    def __init__(self, leaves: Collection[type]) -> None:
        self._leaves = leaves
        self._entered: dict[int, object] = {}
        self._originals: dict[int, object] = {}
        """For each object that the function got in place of another, that other."""

    def _items_of(self, value: object) -> Items | None:
        return None if type(value) in self._leaves else items_of(value)

    def enter(self, value: object, convert: Callable[[object], object], is_shared: Callable[[object], bool]) -> Any:
        """The argument with `convert` of each leaf. An object that comes twice is converted once.

        A container is copied, so that other threads see no change, unless the function shares it with another name.
        """
        if id(value) in self._entered:
            return self._entered[id(value)]
        items = self._items_of(value)
        result = self._entered[id(value)] = convert(value) if items is None else value
        if items is not None:
            converted = {key: self.enter(item, convert, is_shared) for key, item in items.items()}
            if not _are_same(items, converted):
                result = self._entered[id(value)] = _refilled(
                    value if is_shared(value) else copy.copy(value), converted
                )
        self._originals[id(result)] = value
        return result

    def has_entered(self, value: object) -> bool:
        return id(value) in self._originals and self._items_of(value) is not None

    def leave(self, values: list[object], convert: Callable[[object], object]) -> list[object]:
        """The values with `convert` of each leaf, in place. What was stored into a copy goes to its original."""
        done: dict[int, object] = {}

        def left(value: object) -> object:
            if (items := self._items_of(value)) is None:
                return convert(value)
            if id(value) not in done:
                original = done[id(value)] = self._originals.get(id(value), value)
                # An argument keeps the very items that it came with, such as SciPy's arrays.
                own = self._originals if id(value) in self._originals else {}
                converted = {key: left(item) for key, item in items.items()}
                converted |= {key: own[id(x)] for key, x in items.items() if id(x) in own and type(x) in self._leaves}
                if not _are_same(items_of(original) or {}, converted):
                    done[id(value)] = _refilled(original, converted)
            return done[id(value)]

        return list(map(left, values))

    def leaves(self, values: Sequence[object]) -> list[object]:
        """The distinct objects in the values that are no containers."""
        found, seen, waiting = [], set(), list(reversed(values))
        while waiting:
            value = waiting.pop()
            if id(value) not in seen:
                seen.add(id(value))
                if (items := self._items_of(value)) is None:
                    found.append(value)
                else:
                    waiting += reversed(items.values())
        return found
