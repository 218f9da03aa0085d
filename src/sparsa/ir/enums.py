"""Attributes that hold one keyword of a fixed list, or a set of flags."""

from functools import cache
from typing import ClassVar

from xdsl.dialects.utils import FastMathAttrBase
from xdsl.ir import Data
from xdsl.parser import AttrParser
from xdsl.printer import Printer

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = tuple("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split())
ATOMIC_KINDS = tuple(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori".split()
)

KEYWORDS = {
    "linalg.iterator_type": "parallel reduction",
    "linalg.type_fn": "cast_signed cast_unsigned",
    "linalg.elementwise_kind": """
        exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf
        add sub mul div div_unsigned max_signed min_signed max_unsigned min_unsigned powf select
    """,
    "vector.kind": "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf",
    "vector.iterator_type": "parallel reduction",
    "vector.punctuation": "no_punctuation newline comma open close",
    "index.cmp_predicate": " ".join(INTEGER_PREDICATES),
    "sparse_tensor.kind": "lvl_sz pos_mem_sz crd_mem_sz val_mem_sz dim_offset dim_stride",
    "sparse_tensor.SparseTensorSortAlgorithm": "hybrid_quick_sort insertion_sort_stable quick_sort heap_sort",
    "sparse_tensor.CrdTransDirection": "dim_to_lvl lvl_to_dim",
    "arith.overflow": "none nsw nuw",
    "ub.poison": "",
}


def atomic_op(number: int) -> str | None:
    """The op that one of `ATOMIC_KINDS` applies. Assignment has none."""
    kind = ATOMIC_KINDS[number]
    return None if kind == "assign" else f"arith.{kind}{'i' * (kind[-1] in 'su')}"


def parse_choice(parser: AttrParser, choices: tuple[str, ...]) -> str:
    """One of `choices`, bare or in quotes."""
    start = parser.pos
    word = parser.parse_optional_identifier_or_str_literal()
    if word is None or word not in choices:
        parser.raise_error(f"expected one of {', '.join(choices)}", start)
    return word


class KeywordAttr(Data[str]):
    """One keyword, which is its `data`. Each enumeration is a subclass."""

    choices: ClassVar[tuple[str, ...]]

    @classmethod
    def is_bare(cls) -> bool:
        """Whether MLIR writes `#dialect<name keyword>`, and not `#dialect.name<keyword>`."""
        return cls.name.startswith(("sparse_tensor.", "index."))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if not cls.choices:
            return ""
        if cls.is_bare():
            return parse_choice(parser, cls.choices)
        words = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, lambda: parse_choice(parser, cls.choices))
        if len(words) != 1 and not (words and cls.name == "arith.overflow"):
            parser.raise_error("expected one keyword")
        return ", ".join(sorted(set(words)))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>" if self.choices else "")


@cache
def keyword_class(name: str) -> type[KeywordAttr]:
    """The class of the enumeration `name`."""
    return type(name, (KeywordAttr,), {"name": name, "choices": tuple(KEYWORDS[name].split())})


@cache
def keyword(name: str, word: str) -> KeywordAttr:
    """The attribute of a keyword, such as `keyword("vector.kind", "add")`."""
    return keyword_class(name)(word)


class FastMathAttr(FastMathAttrBase):
    """The liberties that a float op may take. `data` is a set of xDSL's `FastMathFlag`."""

    name = "arith.fastmath"


NO_FAST_MATH = FastMathAttr("none")
NO_OVERFLOW = keyword("arith.overflow", "none")
