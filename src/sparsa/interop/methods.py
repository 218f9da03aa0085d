"""The methods of `SparseArray` that concern other libraries."""

from types import ModuleType

from sparsa.errors import ArgumentError
from sparsa.interop import dask_chunks, pattern, pydata, pytorch, scipy_arrays

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class InteropMethods:
    __slots__ = ()

    to_scipy, to_pydata, to_torch = scipy_arrays.to_scipy, pydata.to_pydata, pytorch.to_torch
    spy, _repr_html_ = pattern.spy, pattern.as_html
    __dask_tokenize__ = dask_chunks.tokenize

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        """The functions of the array API standard."""
        from sparsa.interop import array_api

        if api_version not in (None, *_API_VERSIONS):
            raise ArgumentError(f"the array API version {api_version!r} is not one of {', '.join(_API_VERSIONS)}")
        return array_api
