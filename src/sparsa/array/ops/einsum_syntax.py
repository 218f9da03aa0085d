"""Reads einsum subscripts as NumPy does."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from sparsa.array.annotations import ArrayLike
from sparsa.errors import ArgumentError, OperandTypeError, ShapeError

_LETTERS = ascii_uppercase + ascii_lowercase


def parse_subscripts(text: str, ranks: Sequence[int]) -> tuple[list[list[Hashable]], list[Hashable]]:
    """The labels of each operand and of the result. An ellipsis gives negative numbers, counted from its end."""
    if stray := re.search(r"[^A-Za-z, ]", re.sub(r"->|\.\.\.", lambda x: " " * len(x[0]), text)):
        raise ArgumentError(f"unexpected {stray[0]!r} at column {stray.start() + 1} of the einsum subscripts {text!r}")
    inputs, *outputs = text.replace(" ", "").split("->")
    terms = inputs.split(",")
    if len(outputs) > 1 or "," in "".join(outputs):
        raise ArgumentError(f"the einsum subscripts {text!r} name more than one result")
    if len(terms) != len(ranks):
        raise ArgumentError(f"the einsum subscripts {text!r} name {len(terms)} operands, and {len(ranks)} are given")
    if any(term.count("...") > 1 for term in (*terms, *outputs)):
        raise ArgumentError(f"a term of the einsum subscripts {text!r} has more than one ellipsis")
    labels = []
    for number, (term, rank) in enumerate(zip(terms, ranks)):
        labels.append(_labels(term, max(rank - len(term) + 3, 0)))
        if len(labels[-1]) != rank:
            raise ShapeError(f"operand {number} has {rank} dimensions, which its subscripts {term!r} do not match")
    counts = Counter(inputs.replace(",", "").replace(".", ""))
    hidden = max(sum(isinstance(label, int) for label in own) for own in labels)
    output = outputs[0] if outputs else "..." + "".join(sorted(x for x in counts if counts[x] == 1))
    for letter in output.replace(".", ""):
        if letter not in counts or output.count(letter) > 1:
            problem = "appears twice in it" if letter in counts else "appears in no operand"
            raise ArgumentError(f"the index {letter!r} of the result {problem}, in the einsum subscripts {text!r}")
    if hidden and "..." not in output:
        raise ArgumentError(f"the result of the einsum subscripts {text!r} needs an ellipsis, as an operand has one")
    return labels, _labels(output, hidden)


def _labels(term: str, hidden: int) -> list[Hashable]:
    before, ellipsis, after = term.partition("...")
    return [*before, *(range(-hidden, 0) if ellipsis else ()), *after]


def from_sublists(*arguments: ArrayLike) -> tuple[str, tuple[ArrayLike, ...]]:
    """The subscripts and operands of `einsum(a, [0, 1], b, [1, 2], [0, 2])`, whose last list is optional."""

    def term(sublist: object) -> str:
        if not isinstance(sublist, list | tuple | range | np.ndarray):
            raise OperandTypeError("einsum takes its subscripts as a string, or as a list after each operand")
        for label in sublist:
            if label is not Ellipsis and not (isinstance(label, Integral) and 0 <= int(label) < len(_LETTERS)):
                raise ArgumentError(f"a subscript in a list is ... or an integer from 0 to 51, not {label!r}")
        return "".join("..." if label is Ellipsis else _LETTERS[label] for label in sublist)

    result = f"->{term(arguments[-1])}" if len(arguments) % 2 else ""
    sublists = arguments[1::2]
    return ",".join(map(term, sublists)) + result, arguments[: 2 * len(sublists) : 2]


def given_path(optimize: object, count: int) -> tuple[tuple[int, ...], ...] | None:
    """The steps of an explicit path for this many operands. It refuses what NumPy refuses as `optimize=`."""
    given: list = list(optimize) if isinstance(optimize, list | tuple) else [optimize]
    if given and isinstance(given[0], str) and given[0] == "einsum_path":
        for step in given[1:]:
            if not step or len(set(step)) < len(step) or not all(0 <= number < count for number in step):
                raise ArgumentError(f"the step {step} of the einsum path does not pick among {count} operands")
            count -= len(step) - 1
        if count != 1:
            raise ArgumentError(f"the einsum path leaves {count} operands, and must leave one")
        return tuple(tuple(map(int, step)) for step in given[1:])
    if not (optimize in (True, False, None) or (0 < len(given) <= 2 and given[0] in ("greedy", "optimal"))):
        raise ArgumentError(f"optimize is a bool, 'greedy', 'optimal' or a path from np.einsum_path, not {optimize!r}")
    return None
