"""Errors that show their place in the source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sparsa.errors import CompileError

_SHOWN = 200
"""The most characters shown on each side of the caret."""


def error_in(text: str, filename: str, line: int, column: int, cause: str) -> CompileError:
    """`file:line:column: error: cause`, then the line, then a caret."""
    lines = text.split("\n", line)
    source = lines[line - 1].rstrip("\r") if 0 < line <= len(lines) else ""
    start = max(column - 1 - _SHOWN, 0)
    margin = re.sub(r"[^\t]", " ", source[start : column - 1])
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", source[start : column + _SHOWN])
    return CompileError(f"{filename}:{line}:{column}: error: {cause}\n{shown}\n{margin}^")


@contextmanager
def showing_source(text: str, filename: str) -> Iterator[None]:
    """Adds the source line to a `CompileError` whose message came from `attributes.located`."""
    try:
        yield
    except CompileError as error:
        match = re.fullmatch(rf"{re.escape(filename)}:(\d+):(\d+): (?:error: )?(.*)", str(error))
        if match is None:
            raise
        raise error_in(text, filename, int(match[1]), int(match[2]), match[3]) from None
