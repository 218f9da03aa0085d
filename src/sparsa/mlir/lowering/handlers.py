"""The modules that lower the ops that only MLIR text has. Importing one registers what it `handles`."""

from sparsa.compiler.lowering.function import BODY_HANDLERS
from sparsa.mlir.lowering import (
    branches,
    calls,
    constants,
    contractions,
    dense,
    files,
    insertion,
    memrefs,
    packing,
    printing,
    push_back,
    shapes,
    sorting,
    sparse,
    specifiers,
    transfers,
    vectors,
)

MODULES = (
    *(branches, calls, constants, contractions, dense, files, insertion, memrefs),
    *(packing, printing, push_back, shapes, sorting, sparse, specifiers, transfers, vectors),
)
BODY_HANDLERS["func.func"] = branches.lower_graph
