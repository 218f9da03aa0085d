"""Raw memory and C calls, with addresses as `index`. Only the runtime library is written in these."""

from sparsa.ir.definition import Definition, Effect

_SIGNATURES = {
    # Of the function or global that `symbol` names. With `bytes`, defines a zeroed global.
    "address": "-> address=index",
    # Of the C function that `symbol` names, or else of the first operand.
    "call": "arguments* -> result?",
    "compare_exchange": "address=index expected=index new=index -> succeeded=i1",
    "fetch_add": "address=index amount=index -> earlier=index",
    # `atomic` makes a load sequentially consistent, and a store a release.
    "load": "address=index -> value",
    "store": "address=index value ->",
    # Tells the CPU that this is a spin loop.
    "pause": "->",
    # Room in the function's frame.
    "stack": "bytes=index -> address=index",
    # Of the C string `value`.
    "text": "-> address=index",
}

OPS = [Definition(f"native.{name}", signature, effect=Effect.ANY) for name, signature in _SIGNATURES.items()]
