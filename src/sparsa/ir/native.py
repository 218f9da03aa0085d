"""Raw memory and C calls, with addresses as `index`. Only the runtime library is written in these."""

from sparsa.ir.definition import Definition, Effect

_NAMES = (
    "address",  # of the function or global named by `symbol`; with `bytes`, defines a zeroed global
    "call",  # of the C function named by `symbol`, or else of the first operand
    "compare_exchange",  # (address, expected, new) -> succeeded
    "fetch_add",  # (address, amount) -> the earlier value
    "load",  # `atomic` makes it sequentially consistent
    "pause",  # tells the CPU that this is a spin loop
    "stack",  # (bytes) -> the address of that much room in the function's frame
    "text",  # the address of the C string `value`
    "store",  # (address, value); `atomic` makes it a release
)

OPS = [Definition(f"native.{name}", "inputs* -> outputs*", effect=Effect.ANY) for name in _NAMES]
