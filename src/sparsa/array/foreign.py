"""Arrays of other libraries as operands. `sparsa.interop` fills in the tables of how to treat them."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsa.errors import OperandTypeError

if TYPE_CHECKING:
    from sparsa.array.ownership import Loan

type ForeignReader = Callable[[Any, np.dtype | None, str | None], Loan]
"""Reads an object, in place if it can. It is told the dtype and the format that the caller is heading for, if any:
it adds duplicates up in that dtype, and may sort entries straight into that format."""

READERS: dict[str, ForeignReader] = {}
"""By the top-level package that an object's class, or one of its bases, comes from."""
CONTAINERS: dict[str, Callable[[object], bool]] = {}
"""Likewise, for libraries whose arrays can hold ours once they are told of them. The function tells its library,
and says whether the object is such an array."""

_NATIVE_PACKAGES = {"builtins", "numpy", "sparsa"}
_MOST_NESTING = 64
"""NumPy's limit on dimensions. A list may hold itself."""
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def is_scipy(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(value)


def is_matrix(value: object) -> bool:
    """Whether the value is of one of the classes whose `*` is a matrix product."""
    module = sys.modules.get("scipy.sparse")
    return isinstance(value, np.matrix) or (module is not None and isinstance(value, module.spmatrix))


@lru_cache(maxsize=256)
def _packages_of(cls: type) -> tuple[str, ...]:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return tuple(package for package in packages if package not in _NATIVE_PACKAGES)


def reader_for(value: object) -> ForeignReader | None:
    packages = _packages_of(type(value))
    if not packages:
        return None
    if is_scipy(value):
        return READERS["scipy.sparse"]
    return next((READERS[package] for package in packages if package in READERS), None)


def container_among(values: Iterable[Any]) -> Any:
    """The first of the values that is one of the `CONTAINERS`, or None. It looks into lists of arrays too."""
    for value in values:
        if type(value) in (list, tuple) and (inner := container_among(value)) is not None:
            return inner
        if any(CONTAINERS[package](value) for package in _packages_of(type(value)) if package in CONTAINERS):
            return value
    return None


def check_array_like(value: Any) -> None:
    """Refuses mappings, graphs and the like. NumPy takes whatever has a length and items for a list of its keys."""
    for _ in range(_MOST_NESTING):
        if not isinstance(value, (list, tuple)) or not value:
            break
        value = value[0]
    if not hasattr(value, "__getitem__") or isinstance(value, (np.generic, Sequence)):
        return
    if any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return
    try:
        memoryview(value)
    except TypeError:
        raise OperandTypeError(
            f"a {type(value).__name__} is neither an array nor a sequence of numbers; convert it to one first"
        ) from None
