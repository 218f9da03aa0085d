"""A compiled program, and its functions as Python callables."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from typing import Any

import numpy as np

from sparsa.array.borrowing import borrow
from sparsa.array.ownership import Loan, memory_of
from sparsa.array.sparse_array import SparseArray
from sparsa.array.unoptimized import fields_of, key_of
from sparsa.backend.target import host
from sparsa.compiler import disk_cache
from sparsa.compiler.loading import load_kernels
from sparsa.configuration import Options, current
from sparsa.errors import CompileError, OperandTypeError
from sparsa.mlir.programs import signatures
from sparsa.mlir.programs.arguments import Adapter, receive
from sparsa.mlir.programs.signatures import Interface, entry_name
from sparsa.runtime.calls import NativeFunction
from sparsa.runtime.linker import ObjectCode

MOST_MODULES_IN_MEMORY = 64
MOST_SHAPES_REMEMBERED = 256


@contextmanager
def _in_turn_with_python_output() -> Iterator[None]:
    """Programs print through C's stdout, which has a buffer of its own."""
    sys.stdout.flush()
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)


class Function:
    """Calls one `func.func`. It returns `None`, its one result, or a tuple of them."""

    def __init__(self, name: str, signature: Interface, kernel: NativeFunction | None) -> None:
        self.__name__, self.signature, self._kernel = name, signature, kernel
        self._adapters = [Adapter(slot, f"argument {n} of '@{name}'") for n, slot in enumerate(signature.parameters)]
        self._passed_as_given: set[tuple[Any, ...]] = set()
        """The kinds and shapes of arguments that have passed the checks and needed no conversion."""
        self._has_sparse_results = any(slot.encoding is not None for slot in signature.results)

    def __repr__(self) -> str:
        parameters, results = (", ".join(slot.text for slot in side) for side in self.signature[:2])
        return f"<sparsa function @{self.__name__}({parameters}) -> ({results})>"

    def __call__(self, *arguments: Any) -> Any:
        signature, kernel = self.signature, self._kernel
        if kernel is None:
            raise OperandTypeError(signature.obstacle)
        key = tuple([key_of(x) if type(x) is np.ndarray or isinstance(x, SparseArray) else None for x in arguments])
        memory = []
        if key in self._passed_as_given:
            returned = kernel(*[word for argument in arguments for word in fields_of(argument)])
        else:
            if len(arguments) != len(self._adapters):
                raise OperandTypeError(
                    f"'@{self.__name__}' takes {len(self._adapters)} arguments, not {len(arguments)}"
                )
            loans = [Loan(x, ()) if slot.is_written else borrow(x) for slot, x in zip(signature.parameters, arguments)]
            arguments, memory = tuple(x.array for x in loans), [buffer for x in loans for buffer in x.memory]
            returned = self._checked_call(kernel, arguments, key)
        remaining = iter(returned if isinstance(returned, tuple) else (returned,))
        results = tuple(receive(slot, remaining) for slot in signature.results)
        if self._has_sparse_results:
            # `assemble` keeps a dense argument, and `values` may make a dense result of a sparse one's buffer.
            memory += [y for x in (*arguments, *results) if not isinstance(x, SparseArray) for y in memory_of(x)]
            results = tuple(Loan(x, memory).kept() if isinstance(x, SparseArray) else x for x in results)
        return results if len(results) > 1 else results[0] if results else None

    def _checked_call(self, kernel: NativeFunction, arguments: tuple[Any, ...], key: tuple[Any, ...]) -> Any:
        signature = self.signature
        fields = [adapter.fields(argument) for adapter, argument in zip(self._adapters, arguments)]
        words = [word for parts in fields for word in parts]
        has_effects = signature.prints or signature.uses_files or any(x.is_written for x in signature.parameters)
        if None not in key and not has_effects and len(self._passed_as_given) < MOST_SHAPES_REMEMBERED:
            given = [word for argument in arguments for word in fields_of(argument)]
            if list(map(id, given)) == list(map(id, words)):
                self._passed_as_given.add(key)
        with _in_turn_with_python_output() if signature.prints else nullcontext():
            if signature.uses_files:
                from sparsa.mlir.programs.file_host import hosting_files

                with hosting_files() as callback:
                    returned = kernel(callback, *words)
            else:
                returned = kernel(*words)
        for slot, argument, parts in zip(signature.parameters, arguments, fields):
            if slot.is_written and parts[0] is not argument:
                argument[...] = parts[0]
        return returned


class Module:
    """Has each function of the program as an attribute, and as an item for names that are not identifiers."""

    def __init__(self, functions: dict[str, Function]) -> None:
        self.__functions = functions

    def __getitem__(self, name: str) -> Function:
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __getattr__(self, name: str) -> Function:
        functions = vars(self).get("_Module__functions", {})
        if name not in functions:
            raise AttributeError(f"the program has no function '@{name}'; it has: {', '.join(functions) or 'none'}")
        return functions[name]

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return f"<sparsa module with {', '.join(f'@{name}' for name in self) or 'no functions'}>"


def compile(text: str, **options: object) -> Module:
    """Compiles MLIR text. `compile(text, vl=8).name(A, x)` calls `func.func @name`.

    Functions take and return NumPy arrays, scalars and `SparseArray`s. An argument in another format or
    dtype is converted, and one that agrees is not copied. Only memref arguments are ever written.
    """
    if not isinstance(text, str):
        raise OperandTypeError(f"compile takes the text of a program, not {type(text).__name__}")
    return load(text, "<string>", current().updated(options))


def reads_small_files(text: str) -> bool:
    """Whether the program names its files by `TENSOR<n>` variables, and all of those are small."""
    if "getTensorFilename" not in text:
        return False
    paths = [path for name, path in os.environ.items() if re.fullmatch(r"TENSOR\d+", name)]
    largest = host().tuning.largest_unoptimized_file
    return all(os.path.isfile(path) and os.path.getsize(path) <= largest for path in paths)


@lru_cache(maxsize=MOST_MODULES_IN_MEMORY)
def load(text: str, filename: str, options: Options, entry: str | None = None) -> Module:
    """As `compile`, with a file name for messages. With `entry`, the module has that function alone."""
    has_small_files = entry is not None and reads_small_files(text)
    key = repr(("program", filename, entry, has_small_files, text))

    @cache
    def built() -> Any:
        from sparsa.mlir.programs.building import build

        return build(text, filename, options, entry, has_small_files)

    try:
        kernels = load_kernels(key, lambda: built()[::2], options, is_long=True)
    except CompileError:
        from sparsa.ir.diagnostics import showing_source

        with showing_source(text, filename):
            raise
    described = disk_cache.load(key)
    if described is None:
        described = ObjectCode(signatures.to_bytes(built()[1]), (), (), {})
        disk_cache.store(key, described)
    found = signatures.from_bytes(described.image)
    return Module({name: Function(name, x, kernels.get(entry_name(name))) for name, x in found.items()})
