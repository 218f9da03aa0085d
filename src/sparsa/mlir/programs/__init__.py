"""Compiles MLIR text into Python callables. A cached program starts without the compiler."""

from sparsa.mlir.programs.module import Module, compile, load

__all__ = ["Module", "compile", "load"]
