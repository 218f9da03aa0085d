"""Defines in a module the functions of Sparsa's libraries that it calls, from the generators of those libraries."""

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from sparsa.compiler.lowering.outlining import Outliner
from sparsa.compiler.passes.rewriting import building_before, values_of
from sparsa.ir.attributes import error_at, text_of
from sparsa.native import marks, serial, sort
from sparsa.native.runtime_functions import PRINT_ADDRESS, PRINTERS
from sparsa.runtime.abi import LIBRARY_PREFIX

_GENERATORS = {
    f"{LIBRARY_PREFIX}sort": sort.build,
    f"{LIBRARY_PREFIX}marks": marks.build,
    f"{LIBRARY_PREFIX}core": serial.build,
    PRINT_ADDRESS: serial.build,
}


def define_helpers(module: ModuleOp) -> None:
    """Replaces their declarations by private definitions, under names that no library has."""
    block, generated, names = module.body.block, dict[str, Operation](), dict[str, str]()
    given = {text_of(op, "sym_name"): op for op in block.ops}
    outliner, waiting = Outliner(module, given), list(block.ops)
    while waiting:
        for call in [op for op in waiting.pop().walk() if op.name == "func.call"]:
            name = text_of(call, "callee")
            build = _GENERATORS.get(name.rpartition(".")[0] or name)
            if build is None or (name in given and given[name].regions[0].blocks):
                continue
            if name not in generated:
                build(library := ModuleOp([]))
                generated |= {text_of(op, "sym_name"): op for op in library.ops if op.regions[0].blocks}
            if name not in names:
                names[name] = outliner.fresh_name(name.removeprefix(LIBRARY_PREFIX).replace(".", "_"))
                (helper := generated[name]).detach()
                helper.properties.update(sym_name=StringAttr(names[name]), sym_visibility=StringAttr("private"))
                block.add_op(helper)
                waiting.append(helper)
            call.properties["callee"] = SymbolRefAttr(names[name])
    for name in names.keys() & given.keys():
        Rewriter.erase_op(given[name])


def inline_printers(module: ModuleOp) -> None:
    """MLIR declares `printNewline` and its relatives for `vector.print`, and fails if the module has done so too."""
    declared = {text_of(op, "sym_name"): op for op in module.ops if op.name == "func.func" and not op.regions[0].blocks}
    printers = declared.keys() & PRINTERS.keys()
    for call in [op for op in module.walk() if op.name == "func.call" and text_of(op, "callee") in printers]:
        if call.results:
            raise error_at(call, f"'@{text_of(call, 'callee')}' is declared with a type that it does not have")
        with building_before(call) as b:
            PRINTERS[text_of(call, "callee")](b, *values_of(b, call.operands))
        Rewriter.erase_op(call)
    for name in printers:
        Rewriter.erase_op(declared[name])
