"""MLIR's way of writing flags and options: `-pass="name=value flag"`."""

import re
import shlex
from collections.abc import Iterable

from sparsa.configuration import DEFAULTS, Options
from sparsa.errors import ArgumentError

HARMLESS = (
    *("enable-amx", "enable-arm-neon", "enable-x86vector", "enable-gpu-libgen", "sparse-emit-strategy"),
    *("gpu-triple", "gpu-chip", "gpu-features", "gpu-format", "gpu-num-threads"),
)
"""Options of MLIR's `--sparsifier` that choose among ways to the same result, none of which Sparsa has."""


def normalized(arguments: Iterable[str]) -> list[str]:
    """The arguments with two dashes on each long flag, as MLIR's tools take one or two."""
    return ["-" + argument if re.match(r"-[A-Za-z][\w-]+(=|$)", argument) else argument for argument in arguments]


def option_values(text: str) -> dict[str, str]:
    """`a=b c` as `{"a": "b", "c": ""}`."""
    try:
        words = shlex.split(text.strip().removeprefix("{").removesuffix("}"))
    except ValueError as error:
        raise ArgumentError(f"cannot read the options {text!r}: {str(error).lower()}") from None
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def sparsifier_options(text: str) -> Options:
    """The options in the argument of `--sparsifier`."""
    return DEFAULTS.updated({name: value for name, value in option_values(text).items() if name not in HARMLESS})


def pipeline_passes(text: str) -> list[tuple[str, str]]:
    """The name and the options of each pass in `builtin.module(func.func(cse), sparsification{vl=8})`."""
    passes, depth = [], 0
    for anchor, name, options, other in re.findall(r"([\w.]+\s*\()|([\w-]+)\s*(\{[^{}]*\})?|([^\s,])", text):
        depth += bool(anchor) - (other == ")")
        if depth < 0 or other not in ("", ")"):
            raise ArgumentError(f"unexpected {other!r} in the pass pipeline {text!r}")
        passes += [(name, options)] if name else []
    if depth:
        raise ArgumentError(f"expected ')' at the end of the pass pipeline {text!r}")
    return passes
