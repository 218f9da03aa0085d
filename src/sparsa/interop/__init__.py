"""SciPy aside, the libraries that Sparsa works with. None of them is imported before it is used."""

import importlib

from sparsa.array import foreign


def _on_use(module: str, name: str) -> foreign.Reader:
    return lambda *arguments: getattr(importlib.import_module(f"{__name__}.{module}"), name)(*arguments)


foreign.register("networkx", _on_use("networkx_graphs", "read_graph"))
foreign.register("sparse", _on_use("pydata", "read_pydata"))
foreign.register("torch", _on_use("pytorch", "read_torch"))
