"""Carries arrays into and out of a jitted function, inside tuples, lists, dicts, namespaces and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

Items = dict[Any, Any]


def items_of(value: Any) -> Items | None:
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


def _refilled(container: Any, items: Items) -> Any:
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
    """What crosses the boundary of one call. The function gets a copy of each container whose items are replaced.

    Objects of the types `leaves` are known not to be containers.
    """

    def __init__(self, leaves: Collection[type]) -> None:
        self._leaves = leaves
        self._entered: dict[int, Any] = {}
        self._copies: dict[int, tuple[Any, Items]] = {}
        """For each copy, its original and what it held at first."""

    def enter(self, value: Any, convert: Callable[[Any], Any]) -> Any:
        """The argument with `convert` of each leaf. An object that comes twice is converted once."""
        if id(value) in self._entered:
            return self._entered[id(value)]
        items = None if type(value) in self._leaves else items_of(value)
        self._entered[id(value)] = result = convert(value) if items is None else value
        if items is not None:
            converted = {key: self.enter(item, convert) for key, item in items.items()}
            if not _are_same(items, converted):
                self._entered[id(value)] = result = _refilled(copy.copy(value), converted)
                self._copies[id(result)] = value, converted
        return result

    def leave(self, values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
        """The values with `convert` of each leaf, in place. What was stored into a copy goes to its original."""
        done: dict[int, Any] = {}

        def left(value: Any) -> Any:
            items = None if type(value) in self._leaves else items_of(value)
            if items is None:
                return convert(value)
            if id(value) not in done:
                original, first = self._copies.get(id(value), (value, None))
                done[id(value)] = original
                converted = {key: left(item) for key, item in items.items()}
                if not _are_same(items, converted if first is None else first):
                    done[id(value)] = _refilled(original, converted)
            return done[id(value)]

        return list(map(left, values))

    def leaves(self, values: list[Any]) -> list[Any]:
        """The distinct objects in the values that are no containers."""
        found, seen, waiting = [], set(), values[::-1]
        while waiting:
            value = waiting.pop()
            if id(value) not in seen:
                seen.add(id(value))
                items = None if type(value) in self._leaves else items_of(value)
                if items is None:
                    found.append(value)
                else:
                    waiting += reversed(items.values())
        return found
