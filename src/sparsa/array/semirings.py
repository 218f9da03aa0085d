"""Semirings: what a product adds and multiplies with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsa.errors import ArgumentError


@dataclass(frozen=True)
class Semiring:
    """`add` and `multiply` are ufuncs, or functions of two scalars that are made of ufuncs.

    `add` must be associative and commutative. `zero` is the result where there is no term. It defaults
    to the identity of `add`, and must be that identity if `add` is a function.
    """

    add: Callable[[Any, Any], Any]
    multiply: Callable[[Any, Any], Any]
    zero: Any = None

    @property
    def ignores_zeros(self) -> bool:
        """Whether a stored zero is known to act as no edge does."""
        annihilates = self.multiply in (np.multiply, np.logical_and)
        return annihilates and self.add in (np.add, np.logical_or, np.logical_xor) and not self.zero


PLUS_TIMES = Semiring(np.add, np.multiply)
_NAMED = {
    "plus_times": PLUS_TIMES,
    "min_plus": Semiring(np.minimum, np.add),
    "max_plus": Semiring(np.maximum, np.add),
    "max_times": Semiring(np.maximum, np.multiply, 0),
    "or_and": Semiring(np.logical_or, np.logical_and),
}


def resolve_semiring(given: Any) -> Semiring:
    if isinstance(given, tuple) and len(given) in (2, 3):
        given = Semiring(*given)
    if isinstance(given, str) and given in _NAMED:
        return _NAMED[given]
    if isinstance(given, Semiring) and callable(given.add) and callable(given.multiply):
        return given
    raise ArgumentError(f"unknown semiring {given!r}: use one of {', '.join(_NAMED)}, or Semiring(add, multiply, zero)")
