"""The methods of `SparseArray` that concern other libraries. It imports this module when one is called."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from sparsa.array.api import SparseArray
from sparsa.errors import ArgumentError
from sparsa.interop.pattern import as_html as _repr_html_
from sparsa.interop.pattern import spy
from sparsa.interop.pydata import to_pydata
from sparsa.interop.pytorch import to_torch
from sparsa.runtime.extras import require

__all__ = ["_repr_html_", "array_namespace", "dask_tokenize", "spy", "to_pydata", "to_torch"]

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


def array_namespace(array: SparseArray, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, *_API_VERSIONS):
        raise ArgumentError(f"the array API version {api_version!r} is not one of {', '.join(_API_VERSIONS)}")
    return importlib.import_module("sparsa.interop.array_api")


def dask_tokenize(array: SparseArray) -> Any:
    contents = ("sparsa", array.shape, array.format, repr(array.fill_value), array.disassemble())
    return require("dask.base").normalize_token(contents)
