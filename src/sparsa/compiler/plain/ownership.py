"""Settles at compile time what reference counts settle at run time, so that each allocation has one owner.

A share, which is a second reference to a buffer, becomes the first of these that is right:

    a move      the first reference is released before the second is handed on
    a loan      the second stays inside one block, so the first can be kept until its end
    a copy

The program's own memory has no owner but the program. Its shares are aliases, and only the program frees it.
"""

from collections.abc import Collection, Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from sparsa.backend.memory import MANUAL
from sparsa.compiler.passes.rewriting import building_at, building_before, remove_dead, replace, values_of
from sparsa.compiler.plain.copies import copy_of, resized_copy
from sparsa.compiler.plain.flow import SHARE, Flow, Memory, is_release, uses_through_views, viewed
from sparsa.ir.attributes import defining_op, error_at, producer
from sparsa.ir.value import Value

_COMPILERS = Memory.OWNED | Memory.LENT
_WITHOUT_OWNER = (
    "this buffer is written, and leaves its block or function while another memref of it is still in use, so "
    "it has no one owner; only 'sparsa run', 'sparsa build' and 'sa.compile' take such a program"
)


def assign_owners(module: ModuleOp) -> None:
    """Leaves no share, and no `dealloc` or `realloc` but of an allocation by its owner."""
    flow = Flow(module)
    aliases = {op for op in _shares(module) if flow.memory[op.operands[0]] & _COMPILERS and flow.is_written(op)}
    _move(module, flow)
    _lend_or_copy(module, _with_neighbours(module, aliases))
    _free_what_is_owned(module)
    remove_dead(module, "memref.dim")


def _shares(module: ModuleOp) -> list[Operation]:
    return [op for op in module.walk() if op.name == SHARE]


def _place(op: Operation, block: Block) -> int | None:
    """The number of the op of `block` that is or holds this one."""
    outer = block.find_ancestor_op_in_block(op)
    return None if outer is None else block.get_operation_index(outer)


def _blocks_around(value: SSAValue) -> Iterator[Block]:
    """From the value's own block outward, within its function."""
    block = value.owner if isinstance(value.owner, Block) else value.owner.parent
    while block is not None and not isinstance(block.parent_op(), ModuleOp):
        yield block
        block = block.parent_block()


def _move(module: ModuleOp, flow: Flow) -> None:
    for share in _shares(module):
        source, block = viewed(share.operands[0]), share.parent
        releases = [x.operation for x in uses_through_views(source) if is_release(x.operation)]
        release = next((op for op in releases if op.parent is block), None)
        if release is None or block is None:
            continue
        released = block.get_operation_index(release)
        if all((_place(use.operation, block) or 0) > released for use in flow.consumers(share.results[0])):
            Rewriter.erase_op(release)
            Rewriter.replace_op(share, (), share.operands)


def _with_neighbours(module: ModuleOp, aliases: Collection[Operation]) -> list[Operation]:
    """An alias cannot be a copy. So what is moved to the same places becomes an alias too, and all can be lent."""
    found = [op for op in _shares(module) if op in aliases]
    joining = Flow(module).joining([op.results[0] for op in found]) if found else []
    for use in joining:
        if not producer(viewed(use.operation.operands[use.index]), SHARE):
            with building_before(use.operation) as b:
                share = b.share(moved := Value(b, use.operation.operands[use.index]))
                b.dealloc(moved)
            use.operation.operands[use.index] = share.ssa
            found.append(defining_op(share.ssa))
    return found


def _lend_or_copy(module: ModuleOp, aliases: Collection[Operation]) -> None:
    flow, copied = Flow(module), list[Operation]()
    shares = [op for op in _shares(module) if flow.memory[op.operands[0]] & _COMPILERS]
    webs: list[tuple[Collection[SSAValue], list[Operation]]] = []
    for share in shares:
        if not any(share.results[0] in web for web, _ in webs):
            web = flow.web(share.results[0])
            webs.append((web, [op for op in shares if op.results[0] in web]))
    loans = _Loans(flow)
    # Later ones first, so that a loan lasts as long as those that are made from it.
    for web, members in reversed(webs):
        if not loans.grant(web, members):
            copied += members
    for share in copied:
        if share in aliases:
            raise error_at(share, _WITHOUT_OWNER)
    for share in copied:
        with building_before(share) as b:
            copy = copy_of(Value(b, share.operands[0]))
        replace(share, [copy])


class _Loans:
    """Lets the memrefs of a web borrow, by keeping each lender until the web's last use."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._borrowers: set[SSAValue] = set()
        self._given_copies: set[SSAValue] = set()
        """The lenders whose reference was due to be handed on during a loan."""

    def grant(self, web: Collection[SSAValue], shares: Sequence[Operation]) -> bool:
        """Tells whether it could."""
        block = self._home(web)
        lenders = [x for x in dict.fromkeys(viewed(op.operands[0]) for op in shares) if x not in web]
        if block is None or not all(self._can_lend(lender, block) for lender in lenders):
            return False
        users = [block.find_ancestor_op_in_block(use.operation) for memref in web for use in memref.uses]
        last = max((op for op in (*users, *shares) if op and op.parent is block), key=block.get_operation_index)
        for lender in lenders:
            self._keep(lender, last, block)
        self._borrowers.update(web)
        return True

    def _home(self, web: Collection[SSAValue]) -> Block | None:
        """The innermost block that holds the whole web, unless the web must own what it is given."""
        for memref in web:
            is_allocated = producer(memref, "memref.realloc") or Memory.OWNED in self._flow.memory[memref]
            is_returned = any(use.operation.name == "func.return" for use in memref.uses)
            owner = memref.block.parent_op() if isinstance(memref, BlockArgument) else defining_op(memref)
            is_passed = owner is None or owner.name in ("func.func", "func.call")
            if is_allocated or is_returned or is_passed or memref in self._given_copies:
                return None
        first, *others = (list(_blocks_around(memref)) for memref in web)
        return next((block for block in first if all(block in around for around in others)), None)

    def _can_lend(self, lender: SSAValue, block: Block) -> bool:
        home = next(_blocks_around(lender))
        if lender in self._flow.held:
            return lender not in self._borrowers and home.is_ancestor(block)
        function = home.parent_op()
        is_argument = lender in home.args and function is not None and function.name == "func.func"
        return is_argument or producer(lender, "memref.get_global") is not None

    def _keep(self, lender: SSAValue, last: Operation, block: Block) -> None:
        """What was to take the lender's reference before `last` has ended gets a copy instead."""
        end = block.get_operation_index(last)
        places = ((use, _place(use.operation, block)) for use in self._flow.consumers(lender))
        early = [use for use, place in places if place is not None and place <= end]
        if not early:
            return
        with building_at(InsertPoint.after(last), last) as b:
            b.dealloc(Value(b, lender))
        for use in early:
            if is_release(use.operation):
                Rewriter.erase_op(use.operation)
                continue
            with building_before(use.operation) as b:
                use.operation.operands[use.index] = copy_of(Value(b, use.operation.operands[use.index])).ssa
            self._given_copies.add(lender)


def _free_what_is_owned(module: ModuleOp) -> None:
    flow = Flow(module)

    def frees(op: Operation) -> bool:
        memory = flow.memory[op.operands[0]]
        if MANUAL in op.attributes and Memory.PROGRAM in memory:
            return not memory & (Memory.LENT | Memory.FIXED)
        return memory == Memory.OWNED and (op.name == "memref.realloc" or is_release(op))

    reallocs = {op: frees(op) for op in module.walk() if op.name == "memref.realloc"}
    for op in [op for op in module.walk() if op.name == "memref.dealloc" and not frees(op)]:
        Rewriter.erase_op(op)
    for share in _shares(module):
        Rewriter.replace_op(share, (), share.operands)
    for op, is_freeing in reallocs.items():
        _settle_realloc(op, is_freeing)


def _settle_realloc(op: Operation, is_freeing: bool) -> None:
    """One that keeps the length is there to get a buffer that nothing else sees."""
    length = producer(op.operands[-1], "memref.dim")
    keeps_length = length is not None and length.operands[0] is op.operands[0]
    keeps_length &= op.operands[0].type == op.results[0].type
    if is_freeing and not keeps_length and not _may_look_dead(op):
        return
    with building_before(op) as b:
        source, *sizes = values_of(b, op.operands)
        if keeps_length:
            result = source if is_freeing else copy_of(source)
        else:
            result = _resized(source, *sizes) if is_freeing else resized_copy(source, sizes, op.results[0].type)
    replace(op, [result])


def _may_look_dead(realloc: Operation) -> bool:
    """MLIR's canonicalizer erases a `realloc` whose result is only written and freed, and so leaks its source."""
    users = {x.operation.name for x in uses_through_views(realloc.results[0]) if x.operation.parent is realloc.parent}
    return MANUAL not in realloc.attributes and "memref.dealloc" in users and "func.call" not in users


def _resized(source: Value, length: Value) -> Value:
    b = source.b

    def grown() -> list[Value]:
        result = resized_copy(source, [length], source.type)
        b.dealloc(source)
        return [result]

    return b.choose(length > source.length, grown, lambda: [b.reshape(source, [length], (None,))])[0]
