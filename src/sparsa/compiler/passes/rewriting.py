"""What passes share: building ops in the middle of a block, and moving and removing them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.ir.builder import Builder
from sparsa.ir.control_flow import Variable
from sparsa.ir.definition import Effect
from sparsa.ir.effects import effects_of
from sparsa.ir.value import Value


@contextmanager
def building_at(point: InsertPoint, origin: Operation) -> Iterator[Builder]:
    """Builds ops at `point`. They take their source location from `origin`."""
    module, block = origin.get_toplevel_object(), Block()
    assert isinstance(module, ModuleOp)
    b = Builder(block, module)
    b.location = origin.location
    yield b
    Rewriter.inline_block(block, point)


def building_before(op: Operation) -> AbstractContextManager[Builder]:
    """Builds ops just before `op`, with its source location."""
    return building_at(InsertPoint.before(op), op)


def replace(op: Operation, results: Sequence[Value]) -> None:
    """Erases the op, and gives its users these values."""
    Rewriter.replace_op(op, (), [result.ssa for result in results])


type Rewrite = Callable[[Builder, Operation], Sequence[Value] | None]
"""Builds what replaces an op and gives the results, or gives `None` and builds nothing."""


def rewrite(root: Operation, rules: Mapping[str, Rewrite]) -> bool:
    """Applies each rule to the ops of its name, outer ones first. Tells whether any was replaced."""
    has_changed = False
    for op in [op for op in root.walk() if op.name in rules]:
        if op.get_toplevel_object() is not root.get_toplevel_object():
            continue
        with building_before(op) as b:
            results = rules[op.name](b, op)
        if results is not None:
            replace(op, results)
            has_changed = True
    return has_changed


def values_of(b: Builder, values: Iterable[SSAValue]) -> list[Value]:
    """The values, with operators that build through `b`."""
    return [Value(b, value) for value in values]


def mixed(b: Builder, static: Iterable[int | None], dynamic: Iterable[Value]) -> list[Value]:
    """`static`, with the next of `dynamic` for each `None`."""
    remaining = iter(dynamic)
    return [next(remaining) if entry is None else b.constant(entry) for entry in static]


def assign(variables: Sequence[Variable], values: Sequence[Value]) -> None:
    """Sets each variable to its value."""
    for variable, value in zip(variables, values, strict=True):
        variable.set(value)


def loops_of(generic: Operation) -> dict[str, Attribute]:
    """The properties that describe a kernel's loops, for an op that takes its place."""
    return {name: generic.properties[name] for name in ("indexing_maps", "iterator_types")}


def inline(b: Builder, block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Moves the block's ops to where `b` builds, and gives what its terminator carried."""
    for argument, value in zip(block.args, arguments, strict=True):
        argument.replace_all_uses_with(value.ssa)
    *ops, last = block.ops
    for op in ops:
        op.detach()
        b.frames[-1].block.add_op(op)
    return values_of(b, last.operands)


def copy_ops(b: Builder, ops: Iterable[Operation], mapping: dict[SSAValue, SSAValue]) -> None:
    """Clones the ops to where `b` builds, and adds their results to `mapping`."""
    for op in ops:
        b.frames[-1].block.add_op(op.clone(mapping))


def is_dead(op: Operation) -> bool:
    """Whether nothing would miss the op."""
    return not any(result.uses for result in op.results) and effects_of(op) <= {Effect.READS, Effect.ALLOCATES}


def remove_dead(root: Operation, *names: str) -> None:
    """Erases the ops inside `root` that nothing would miss: all of them, or just those with these names."""
    for op in list(root.walk(reverse=True, region_first=True)):
        if op is not root and (not names or op.name in names) and is_dead(op):
            Rewriter.erase_op(op)


def retype(module: ModuleOp, converted: Callable[[Attribute], Attribute]) -> None:
    """Changes the type of every value, and the signature of every function to match."""
    for op in list(module.walk()):
        arguments = [argument for region in op.regions for block in region.blocks for argument in block.args]
        for value in (*op.results, *arguments):
            if (type := converted(value.type)) is not value.type:
                Rewriter.replace_value_with_new_type(value, type)
        if isinstance(signature := op.properties.get("function_type"), FunctionType):
            sides = (list(map(converted, side)) for side in (signature.inputs, signature.outputs))
            op.properties["function_type"] = FunctionType.from_lists(*sides)
