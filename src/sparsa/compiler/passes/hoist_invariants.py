"""Moves what is the same for every block of rows out of `by_rows`, such as the conversion of an operand read whole.

by_rows(A) { T = copy(B);  A @ T }    =>    T = copy(B);  by_rows(A) { A @ T }
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter


def hoist_invariants(module: ModuleOp) -> None:
    for loop in [op for op in module.walk() if op.name == "sparsa.by_rows"]:
        body = loop.regions[0].block
        varying: set[SSAValue] = set(body.args)
        for op in list(body.ops)[:-1]:
            if any(operand in varying for nested in op.walk() for operand in nested.operands):
                varying.update(op.results)
            else:
                op.detach()
                Rewriter.insert_op(op, InsertPoint.before(loop))
