"""Imports the optional libraries."""

import importlib
from typing import Any

from sparsa.errors import SparsaError

_EXTRAS = {"matplotlib": "plot"}
"""Extras that are not named after their library."""


class MissingExtraError(SparsaError, ImportError):
    """An optional library is not installed."""


def require(module: str) -> Any:
    """The module, or an error that names the extra to install."""
    library = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != library:
            raise
        extra = _EXTRAS.get(library, library)
        raise MissingExtraError(f"this needs {library}: pip install 'sparsa[{extra}]'", name=library) from None
