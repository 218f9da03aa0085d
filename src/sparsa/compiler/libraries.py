"""Builds the libraries in `native`, which kernels call by names such as `sparsa.sort.permutation`."""

from xdsl.dialects.builtin import ModuleOp

from sparsa.backend.machine_code import Effort, to_object
from sparsa.backend.target import Target
from sparsa.backend.translate import translate
from sparsa.compiler import debug
from sparsa.native import core, marks, scanner, sort
from sparsa.runtime.linker import ObjectCode

_LIBRARIES = {"core": core, "marks": marks, "scanner": scanner, "sort": sort}


def library_module(name: str) -> ModuleOp:
    """The IR of one library."""
    module = ModuleOp([])
    _LIBRARIES[name].build(module)
    debug.inspect(module, f"of the library {name}", debug.Detail.LIBRARIES)
    return module


def compile_library(name: str, target: Target) -> ObjectCode:
    """A library as object code of its own, which all kernels in a process share."""
    translation = translate(library_module(name), target)
    debug.show(debug.Detail.LIBRARIES, f"LLVM IR of the library {name}", lambda: translation.text)
    image = to_object(translation.text, target, Effort(_LIBRARIES[name].EFFORT))
    return ObjectCode(image, translation.libraries, translation.exports, {})
