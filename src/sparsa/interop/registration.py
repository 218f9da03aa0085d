"""Makes Sparsa known to Dask and threadpoolctl, whichever is imported first, without importing them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PLUGINS = {"dask.array": "sparsa.interop.dask_chunks", "threadpoolctl": "sparsa.interop.pool_controller"}
"""For a library's module, the module that registers with it on import."""


class _Loader:
    """Stands in for a library's loader until its module has run."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        importlib.import_module(_PLUGINS[self._spec.name])


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PLUGINS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = _Loader(spec)  # pyright: ignore[reportAttributeAccessIssue]
                return spec
        return None


def register_with_libraries() -> None:
    sys.meta_path.insert(0, _Finder())
    for library, plugin in _PLUGINS.items():
        if sys.modules.get(library):
            importlib.import_module(plugin)
