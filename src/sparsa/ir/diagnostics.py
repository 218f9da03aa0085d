"""Errors that show their place in the source."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sparsa.errors import CompileError, SparsaError

_SHOWN = 200
"""The most characters shown on each side of the caret."""


_PLAINER = {
    r" in block definition": "expected an operation or '}'",
    r"Identifier not in space (.*)": r"'\1' is not a dimension or symbol of this map",
    r"[Ee]xpected shape type": "expected an element type, such as f64",
}
"""For those of xDSL's messages that do not say what is wrong."""


def reworded(message: str) -> str:
    """One of xDSL's messages in the style of ours."""
    message = message.rstrip(".!")
    for pattern, plainer in _PLAINER.items():
        if match := re.fullmatch(pattern, message):
            return match.expand(plainer)
    return message if message[:2].isupper() else message[:1].lower() + message[1:]


def end_of_previous_line(text: str, position: int) -> int:
    """Where a token is missing if `position` starts its line; else `position`."""
    before = text[:position].rstrip()
    return len(before) if "\n" in text[len(before) : position] and before else position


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
    """Adds the source line to an error whose message came from `attributes.located`."""
    try:
        yield
    except SparsaError as error:
        match = re.fullmatch(rf"{re.escape(filename)}:(\d+):(\d+): (?:error: )?(.*)", str(error))
        if match is None:
            raise
        raise type(error)(*error_in(text, filename, int(match[1]), int(match[2]), match[3]).args) from None
