"""Reads an encoding from MLIR's notation, with or without the attribute around the map."""

import re
from collections.abc import Callable
from typing import NoReturn

from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding, Level, Slice
from sparsa.formats.levels import LevelType

_TOKEN = re.compile(r"//[^\n]*|(->|#?[A-Za-z_][\w.$]*|\d+|\S)", re.ASCII)
_MAX_DIGITS = 18
MOST_LISTED = 128
"""Dimensions, or levels."""
_SHOWN = 120
"""Characters on each side of an error."""


class EncodingSyntaxError(FormatError):
    """Carries the cause and its offset in the text, for callers that report places themselves."""

    def __init__(self, cause: str, text: str = "", offset: int = 0) -> None:
        start, end = max(offset - _SHOWN, 0), offset + _SHOWN
        excerpt = "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
        super().__init__(f"{cause} at column {offset + 1} of the format {excerpt!r}" if text else cause)
        self.cause = cause
        self.offset = offset


def parse_encoding(text: str) -> Encoding:
    """The encoding in `(i, j) -> (...)`, in the same with `map =` and further fields, or in the whole attribute."""
    return _EncodingParser(text).encoding()


class _EncodingParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [(match[1], match.start()) for match in _TOKEN.finditer(text) if match[1]]
        self.tokens.append(("", len(text)))
        self.next = 0
        self.dims: list[str] = []
        self.slices: list[Slice] = []

    def encoding(self) -> Encoding:
        is_attribute = self.accept("#sparse_tensor.encoding")
        if is_attribute:
            self.expect("<")
        is_braced = self.peek() == "{" and self.peek(2) == "=" and self.accept("{")
        levels: list[Level] | None = self.map() if self.peek() in ("(", "{") else None
        widths = {"posWidth": 0, "crdWidth": 0}
        values: dict[str, str | None] = {"explicitVal": None, "implicitVal": None}
        is_first = levels is None
        while is_first or self.accept(","):
            is_first = False
            if self.peek() == "}":
                break
            key = self.choice(["map", *widths, *values], "field")
            self.expect("=")
            if key == "map":
                levels = self.map()
            elif key in widths:
                widths[key] = self.integer()
            else:
                values[key] = self.attribute_text()
        for closer in "}" * is_braced + ">" * is_attribute:
            self.expect(closer)
        if self.peek():
            self.fail(f"unexpected {self.peek()!r}")
        if levels is None:
            self.fail("expected a map")
        return Encoding(tuple(levels), widths["posWidth"], widths["crdWidth"], tuple(self.slices), *values.values())

    def map(self) -> list[Level]:
        self.dims, self.slices = [], []
        if self.peek() == "{":
            self.listed("{", self.name, "}")
        self.listed("(", self.dimension, ")")
        self.expect("->")
        levels = self.listed("(", self.level, ")")
        for dim, name in enumerate(self.dims):
            if all(level.dim != dim for level in levels):
                self.fail(f"no level stores the dimension {name!r}")
        if self.slices and len(self.slices) != len(self.dims):
            self.fail("either every dimension is a slice or none is")
        return levels

    def dimension(self) -> None:
        if self.peek() in self.dims:
            self.fail(f"the dimension {self.peek()!r} is declared twice")
        self.dims.append(self.name())
        if self.accept("="):
            self.attribute_text()  # The inverse map follows from the levels.
        if self.accept(":"):
            for token in ("#sparse_tensor", "<", "slice"):
                self.expect(token)
            bounds = self.listed("(", lambda: None if self.accept("?") else self.integer(), ")")
            if len(bounds) != 3 or 0 in bounds[1:]:
                self.fail("a slice is an offset, a positive size and a positive stride")
            self.slices.append((bounds[0], bounds[1], bounds[2]))
            self.expect(">")

    def level(self) -> Level:
        if self.peek(1) == "=":
            self.next += 2
        dim = self.dims.index(self.choice(self.dims, "dimension"))
        divisor = self.block_size() if self.accept("floordiv") else None
        modulus = self.block_size() if divisor is None and self.accept("mod") else None
        self.expect(":")
        kind = LevelType.by_keyword[self.choice(sorted(LevelType.by_keyword), "level type")]
        parameters = self.listed("[", self.integer, "]") if kind.parameter_count else []
        if len(parameters) != kind.parameter_count:
            self.fail(f"{kind.keyword} takes {kind.parameter_count} sizes")
        properties = self.listed("(", self.property, ")") if self.peek() == "(" else []
        unique, ordered = "nonunique" not in properties, "nonordered" not in properties
        return Level(dim, kind(unique, ordered, "soa" in properties, tuple(parameters)), divisor, modulus)

    def property(self) -> str:
        return self.choice(["nonunique", "nonordered", "soa"], "level property")

    def block_size(self) -> int:
        if self.peek().strip("0") == "":
            self.fail("expected a positive block size")
        return self.integer()

    def attribute_text(self) -> str:
        """Everything up to the next comma or closing bracket that is not nested."""
        start, depth = self.tokens[self.next][1], 0
        while self.peek() and (depth or self.peek() not in ",)}"):
            depth += (self.peek() in "(<[{") - (self.peek() in ")>]}")
            self.next += 1
        if depth or self.tokens[self.next][1] == start:
            self.fail(f"expected a value with balanced brackets, found {self.found()}")
        return " ".join(re.sub(r"//.*", "", self.text[start : self.tokens[self.next][1]]).split())

    def listed[T](self, opener: str, item: Callable[[], T], closer: str) -> list[T]:
        self.expect(opener)
        items = [item()]
        while self.accept(","):
            if len(items) == MOST_LISTED:
                self.fail(f"a list has at most {MOST_LISTED} items")
            items.append(item())
        self.expect(closer)
        return items

    def choice(self, choices: list[str], what: str) -> str:
        if self.peek() not in choices:
            self.fail(f"expected a {what} ({', '.join(choices)}), found {self.found()}")
        return self.take()

    def name(self) -> str:
        if not re.match(r"[A-Za-z_]", self.peek()):
            self.fail(f"expected a name, found {self.found()}")
        return self.take()

    def integer(self) -> int:
        if not re.fullmatch(rf"[0-9]{{1,{_MAX_DIGITS}}}", self.peek()):
            self.fail(f"expected an integer of at most {_MAX_DIGITS} digits, found {self.found()}")
        return int(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"expected {token!r}, found {self.found()}")

    def accept(self, token: str) -> bool:
        matches = self.peek() == token
        self.next += matches
        return matches

    def take(self) -> str:
        self.next += 1
        return self.tokens[self.next - 1][0]

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.next + ahead, len(self.tokens) - 1)][0]

    def found(self) -> str:
        return repr(self.peek()) if self.peek() else "the end"

    def fail(self, cause: str) -> NoReturn:
        raise EncodingSyntaxError(cause, self.text, self.tokens[self.next][1])
