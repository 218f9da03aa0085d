"""What calling a compiled function takes, as plain data that is cached beside its code."""

import json
from typing import Literal, NamedTuple


class Slot(NamedTuple):
    """A parameter or result. `text` is its MLIR type, and `encoding` the body of its encoding, if it has one."""

    kind: Literal["scalar", "tensor", "memref", "pointer"]
    text: str
    dtype: str = "uint8"
    shape: tuple[int | None, ...] = ()
    encoding: str | None = None
    is_written: bool = False


class Interface(NamedTuple):
    """A function as Python sees it. `obstacle` says why Python cannot call it, if it cannot."""

    parameters: tuple[Slot, ...]
    results: tuple[Slot, ...]
    prints: bool
    uses_files: bool
    obstacle: str = ""


def entry_name(function: str) -> str:
    """The name of the wrapper through which Python calls a function."""
    return f"python.{function}"


def to_bytes(signatures: dict[str, Interface]) -> bytes:
    """The inverse of `from_bytes`."""
    return json.dumps(signatures).encode()


def from_bytes(data: bytes) -> dict[str, Interface]:
    """The signatures of a module's functions, by name."""

    def slots(listed: list[list]) -> tuple[Slot, ...]:
        return tuple(Slot(*fields)._replace(shape=tuple(fields[3])) for fields in listed)

    return {name: Interface(slots(x), slots(y), *rest) for name, (x, y, *rest) in json.loads(data).items()}
