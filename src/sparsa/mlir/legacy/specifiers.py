"""The old syntax of storage specifiers, whose fields had other names and were integers of any width."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import Attribute, Operation

from sparsa.ir.builder import Builder
from sparsa.ir.enums import keyword
from sparsa.ir.structured import cast
from sparsa.ir.types import INDEX
from sparsa.ir.value import Value
from sparsa.mlir.legacy.spellings import same, spelling

_GET, _SET = "sparse_tensor.storage_specifier.get", "sparse_tensor.storage_specifier.set"
_KINDS = {"dim_sz": "lvl_sz", "ptr_mem_sz": "pos_mem_sz", "idx_mem_sz": "crd_mem_sz", "val_mem_sz": "val_mem_sz"}


def _field(kind: str, op: Operation) -> dict[str, Attribute]:
    return {**op.properties, "specifierKind": keyword("sparse_tensor.kind", kind)}


def _get(kind: str, b: Builder, op: Operation, specifier: Value) -> Sequence[Value]:
    return [cast(b.value(_GET, [specifier], INDEX, _field(kind, op)), op.results[0].type)]


def _set(kind: str, b: Builder, op: Operation, specifier: Value, value: Value) -> Sequence[Value]:
    return same(b, op, _SET, [specifier, cast(value, INDEX)], **_field(kind, op))


def _register(old: str, kind: str) -> None:
    field, form = "specifier:specifier #level?:index", f"$specifier {old} {{{{ at $level }}}}"
    get, set = partial(_get, kind), partial(_set, kind)
    spelling(_GET, f"{field} -> result=index", f"{form} attr : type($specifier)")(get)
    spelling(_GET, f"{field} -> result:integer", f"{form} attr : type($specifier) to type($result)")(get)
    for value, typed in (("value=index", ""), ("value:integer", "type($value) ,")):
        spelling(_SET, f"{field} {value} -> result=specifier", f"{form} with $value attr : {typed} type($specifier)")(
            set
        )


for _old, _kind in _KINDS.items():
    _register(_old, _kind)
