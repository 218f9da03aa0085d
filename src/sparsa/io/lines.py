"""A text file as its header lines, one by one, and then as blocks of whole lines."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import IO

from sparsa.io.errors import Malformed

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 1 << 24
COMMENT = re.compile(rb"[%#][^\r\n]*")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")


def words_of(line: bytes) -> list[bytes]:
    return (COMMENT.sub(b"", line) if b"%" in line or b"#" in line else line).split()


class Lines:
    """A reader of lines. They stay bytes: numbers are ASCII, and comments may be in any encoding."""

    def __init__(self, stream: IO[bytes], report_progress: Callable[[], None]) -> None:
        self._stream, self._report_progress = stream, report_progress
        self._partial_line = b""
        self.number = 0
        """Of the last line taken."""
        self._block, self._offset = self._read_block().removeprefix(codecs.BOM_UTF8), 0
        if b"\0" in self.beginning:
            raise Malformed("the file is not plain text: it is UTF-16, binary, or compressed without the suffix", 1)

    @property
    def beginning(self) -> bytes:
        """The first few of the bytes that have not been taken."""
        return self._block[self._offset : self._offset + 256]

    def _read_block(self) -> bytes:
        while chunk := self._stream.read(BLOCK_BYTES):
            self._report_progress()
            # A final CR may be half of a CRLF.
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                block, self._partial_line = self._partial_line + memoryview(chunk)[:end], chunk[end:]
                return block
            self._partial_line += chunk
            if len(self._partial_line) > LONGEST_LINE:
                raise Malformed(f"a line is longer than {LONGEST_LINE >> 20} MiB")
        block, self._partial_line = self._partial_line, b""
        return block

    def take(self) -> bytes | None:
        """The next line, or None at the end."""
        if self._offset == len(self._block):
            self._block, self._offset = self._read_block(), 0
        match = _LINE.match(self._block, self._offset)
        if not match or not match[0]:
            return None
        self._offset, self.number = match.end(), self.number + 1
        return match[0]

    def take_words(self) -> list[bytes]:
        """The next line that is neither blank nor a comment; no words at the end."""
        while (line := self.take()) is not None:
            if words := words_of(line):
                return words
        return []

    def look_ahead(self, count: int) -> list[list[bytes]]:
        """What `count` calls of `take_words` will give."""
        number, taken, found = self.number, [], []
        while len(found) < count and (line := self.take()) is not None:
            taken.append(line)
            found += [words] if (words := words_of(line)) else []
        self._block, self._offset, self.number = b"".join(taken) + self._block[self._offset :], 0, number
        return found + [[]] * (count - len(found))

    def blocks(self) -> Iterator[bytes]:
        """All that is left."""
        if rest := self._block[self._offset :]:
            yield rest
        yield from iter(self._read_block, b"")
