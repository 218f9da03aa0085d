"""Raw memory and C calls, with addresses as `index`. Only the runtime library is written in these."""

from xdsl.ir import Dialect, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def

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


def _define(name: str) -> type[Operation]:
    fields = {"name": f"native.{name}", "inputs": var_operand_def(), "outputs": var_result_def()}
    return irdl_op_definition(type(f"Native_{name}", (IRDLOperation,), fields))


Native = Dialect("native", [_define(name) for name in _NAMES])
