"""The compiler's options, each declared once. `None` leaves a decision to the planner."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sparsa.errors import ArgumentError

IS_CHECKED = os.environ.get("SPARSA_CHECK", "0") not in ("", "0")
"""Whether generated code checks every access to memory. Read once, as it is part of the compiler's identity."""

MOST_LANES = 1024
_TRUTHS = {"true": True, "1": True, "": True, "false": False, "0": False}


def _option(default: Any, kind: type | tuple[str, ...], *passes: str) -> Any:
    """`kind` is a type, or the choices in the order of their numbers. `passes` take the option on their own."""
    return dataclasses.field(default=default, metadata={"kind": kind, "passes": passes})


_LOOP_PASSES = ("sparsification", "sparsification-and-bufferization")
_VECTOR_PASSES = (*_LOOP_PASSES, "sparse-vectorization")
_THREADED_LOOPS = ("none", "dense-outer-loop", "any-storage-outer-loop", "dense-any-loop", "any-storage-any-loop")


@dataclass(frozen=True)
class Options:
    """`docs/options.md` describes each."""

    parallelization_strategy: str | None = _option(None, _THREADED_LOOPS, *_LOOP_PASSES)
    vl: int | None = _option(None, int, *_VECTOR_PASSES)
    vectorization_strategy: str | None = _option(
        None, ("none", "dense-inner-loop", "any-storage-inner-loop"), *_VECTOR_PASSES
    )
    enable_simd_index32: bool = _option(False, bool, *_VECTOR_PASSES)
    enable_index_optimizations: bool = _option(True, bool, *_VECTOR_PASSES)
    reassociate_fp_reductions: bool = _option(True, bool, *_VECTOR_PASSES)
    enable_vla_vectorization: bool = _option(False, bool, *_VECTOR_PASSES)
    enable_arm_sve: bool = _option(False, bool)
    s2s_strategy: str = _option(
        "auto",
        ("auto", "via-coo", "direct"),
        *("sparse-tensor-conversion", "post-sparsification-rewrite", "stage-sparse-ops"),
    )
    enable_runtime_library: bool = _option(
        False, bool, "sparsification", "post-sparsification-rewrite", "lower-sparse-ops-to-foreach"
    )
    create_sparse_deallocs: bool = _option(True, bool, "sparse-tensor-codegen")
    enable_buffer_initialization: bool = _option(False, bool, "sparse-tensor-codegen", "sparse-buffer-rewrite")
    allow_return_allocs: bool = _option(False, bool, "tensor-copy-insertion")
    bufferize_function_boundaries: bool = _option(False, bool, "tensor-copy-insertion")
    test_bufferization_analysis_only: bool = _option(False, bool, "tensor-copy-insertion")

    def updated(self, given: Mapping[str, object], pass_name: str | None = None) -> Options:
        """Names take dashes or underscores, and values may be text. `pass_name` admits that pass's options alone."""
        valid = {x.name: x for x in dataclasses.fields(self) if pass_name is None or pass_name in x.metadata["passes"]}
        changes = {}
        for spelled, value in given.items():
            field = valid.get(spelled.replace("-", "_"))
            if field is None:
                names = ", ".join(name if "_" in spelled else name.replace("_", "-") for name in valid) or "none"
                raise ArgumentError(f"unknown option {spelled!r}; the valid options are: {names}")
            changes[field.name] = field.default if value is None else _checked(spelled, field.metadata["kind"], value)
        return dataclasses.replace(self, **changes)


def _checked(name: str, kind: type | tuple[str, ...], value: object) -> object:
    text = str(int(value) if isinstance(value, Integral) else value).lower()
    if isinstance(kind, tuple):
        choices: Mapping[str, object] = {x: choice for number, choice in enumerate(kind) for x in (choice, str(number))}
        expected = ", ".join(f"{choice} ({number})" for number, choice in enumerate(kind))
    elif kind is bool:
        choices, expected = _TRUTHS, "true, false"
    else:
        choices, expected = {str(number): number for number in range(MOST_LANES + 1)}, f"0 to {MOST_LANES}"
    if text not in choices:
        raise ArgumentError(f"the option {name!r} cannot be {value!r}; the valid values are: {expected}")
    return choices[text]


DEFAULTS = Options()
chosen: ContextVar[Options | None] = ContextVar("sparsa_options", default=None)
"""What `options` has set, if anything. Cheap to read and to put into a key."""


def current() -> Options:
    return chosen.get() or DEFAULTS


@contextmanager
def options(**given: object) -> Iterator[Options]:
    """Sets compiler options for the array code in a `with` block, in this thread or task."""
    token = chosen.set(current().updated(given))
    try:
        yield current()
    finally:
        chosen.reset(token)
