"""Reads einsum subscripts as NumPy does."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence

from sparsa.errors import ArgumentError, ShapeError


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
