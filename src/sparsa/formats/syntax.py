"""Reads an encoding from MLIR's notation, with or without the attribute around the map."""

import re
from collections.abc import Callable
from typing import NoReturn

from sparsa.errors import FormatError
from sparsa.formats.encoding import Encoding, Level, Slice
from sparsa.formats.levels import LevelType

_TOKEN = re.compile(r"//[^\n]*|(->|#?[A-Za-z_][\w.$]*|\d+|\S)", re.ASCII)
_MAX_DIGITS = 18
_DEEPEST = 48
MOST_LISTED = 128
"""Dimensions, or levels."""
_SHOWN = 120
"""Characters on each side of an error."""

type _Sum = dict[str, int]
"""The factor of each level variable in an expression. That of the empty name is the constant term."""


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
        self.variables: list[str] = []
        """The names that the map declares for its levels, if any."""
        self.levels: list[Level] = []
        self.inverses: dict[int, tuple[int, _Sum]] = {}
        """For each dimension that is defined in those names, the number of the first token and the definition."""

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
                if self.accept(":"):
                    self.name()  # The integer's type.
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
        self.dims, self.slices, self.variables, self.levels, self.inverses = [], [], [], [], {}
        if self.peek() == "{":
            self.listed("{", lambda: self.variables.append(self.new_name("level variable")), "}", may_be_empty=True)
        self.listed("(", self.dimension, ")")
        self.expect("->")
        self.listed("(", lambda: self.levels.append(self.level()), ")")
        levels = self.levels
        if unused := self.variables[len(levels) :]:
            self.fail(f"the level variable {unused[0]!r} is declared, but names no level", self.next - 1)
        for dim, name in enumerate(self.dims):
            if all(level.dim != dim for level in levels):
                self.fail(f"no level stores the dimension {name!r}")
        if self.slices and len(self.slices) != len(self.dims):
            self.fail("either every dimension is a slice or none is")
        self.check_inverses()
        return levels

    def check_inverses(self) -> None:
        """The inverse map follows from the levels, so it may be left out. One that is given must be that one."""
        for dim, (start, given) in self.inverses.items():
            expected = {name: x.divisor or 1 for name, x in zip(self.variables, self.levels) if x.dim == dim}
            if len(self.inverses) != len(self.dims):
                self.fail("either every dimension is defined in terms of the levels or none is", start)
            if not expected or {name: factor for name, factor in given.items() if factor} != expected:
                terms = " + ".join(name + f" * {factor}" * (factor > 1) for name, factor in expected.items())
                hint = f": {self.dims[dim]} is {terms}" if terms else ""
                self.fail(f"expected lvlToDim to be an inverse of dimToLvl{hint}", start)

    def new_name(self, what: str) -> str:
        if self.peek() in (*self.dims, *self.variables):
            self.fail(f"the {what} {self.peek()!r} is declared twice")
        return self.name()

    def dimension(self) -> None:
        self.dims.append(self.new_name("dimension"))
        if self.accept("="):
            self.inverses[len(self.dims) - 1] = self.next, self.sum(0)
        if self.accept(":"):
            for token in ("#sparse_tensor", "<", "slice"):
                self.expect(token)
            bounds = self.listed("(", lambda: None if self.accept("?") else self.integer(), ")")
            if len(bounds) != 3 or 0 in bounds[1:]:
                self.fail("a slice is an offset, a positive size and a positive stride")
            self.slices.append((bounds[0], bounds[1], bounds[2]))
            self.expect(">")

    def sum(self, depth: int) -> _Sum:
        """A sum of multiples of level variables, inside `depth` parentheses."""
        total = self.product(depth)
        while self.peek() in ("+", "-"):
            self.accept("+")
            for name, factor in self.product(depth).items():
                total[name] = total.get(name, 0) + factor
        return total

    def product(self, depth: int) -> _Sum:
        left = self.factor(depth)
        while self.accept("*"):
            start, right = self.next, self.factor(depth)
            left, right = (left, right) if right.keys() == {""} else (right, left)
            if right.keys() != {""}:
                self.fail("non-affine expression: one operand of '*' must be constant", start)
            left = {name: factor * right[""] for name, factor in left.items()}
        return left

    def factor(self, depth: int) -> _Sum:
        if depth > _DEEPEST:
            self.fail(f"an expression may nest at most {_DEEPEST} deep")
        if self.accept("-"):
            return {name: -factor for name, factor in self.factor(depth + 1).items()}
        if self.accept("("):
            inner = self.sum(depth + 1)
            self.expect(")")
            return inner
        return {"": self.integer()} if self.peek().isdigit() else {self.variable(): 1}

    def variable(self) -> str:
        if self.peek() not in self.variables:
            self.fail(f"use of undeclared level variable {self.name()!r}", self.next - 1)
        return self.take()

    def level_name(self) -> None:
        """Where a map declares level variables, each level starts with the next of them."""
        start, number = self.next, len(self.levels)
        if self.peek(1) != "=":
            self.fail("expected a level variable and '=', as the map declares them")
        if (name := self.variable()) in self.variables[:number]:
            self.fail(f"the level variable {name!r} names two levels", start)
        if name != self.variables[number]:
            self.fail(f"level {number} must be {self.variables[number]!r}, in the order of the declarations", start)
        self.expect("=")

    def level(self) -> Level:
        if self.variables or self.peek(1) == "=":
            self.level_name()
        is_bracketed = self.accept("(")
        dim = self.dims.index(self.choice(self.dims, "dimension"))
        divisor = self.block_size() if self.accept("floordiv") else None
        modulus = self.block_size() if divisor is None and self.accept("mod") else None
        if is_bracketed:
            self.expect(")")
        self.expect(":")
        kind = LevelType.by_keyword[self.choice(sorted(LevelType.by_keyword), "level type")]
        parameters = self.listed("[", self.integer, "]") if kind.parameter_count else []
        if len(parameters) != kind.parameter_count:
            self.fail(f"{kind.keyword} takes {kind.parameter_count} sizes")
        properties = self.listed("(", self.property, ")", may_be_empty=True) if self.peek() == "(" else []
        unique, ordered = "nonunique" not in properties, "nonordered" not in properties
        type = kind(unique, ordered, "soa" in properties, tuple(parameters))
        return Level(dim, type.under(self.levels[-1].type) if self.levels else type, divisor, modulus)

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

    def listed[T](self, opener: str, item: Callable[[], T], closer: str, may_be_empty: bool = False) -> list[T]:
        self.expect(opener)
        if may_be_empty and self.accept(closer):
            return []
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

    def fail(self, cause: str, token: int | None = None) -> NoReturn:
        raise EncodingSyntaxError(cause, self.text, self.tokens[self.next if token is None else token][1])
