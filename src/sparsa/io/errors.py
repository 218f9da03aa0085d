"""The error for a file's contents."""

from sparsa.errors import ArgumentError


class FileFormatError(ArgumentError):
    """A file is malformed or ambiguous, or its format cannot hold an array."""


class Malformed(Exception):
    """What is wrong with the file being read, for `streams.reading` to add its name to."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


def quoted(text: bytes) -> str:
    """A piece of a file, short and safe to show on a terminal."""
    return repr(text[:60].decode(errors="replace") + "..." * (len(text) > 60))
