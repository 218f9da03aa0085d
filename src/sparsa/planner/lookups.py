"""Chooses the levels that a loop looks up instead of walking them beside another."""

from collections.abc import Sequence

from sparsa.planner.order import OrderPlanner

type Levels = frozenset[tuple[int, int]]


def choose_lookups(orders: OrderPlanner, order: Sequence[int]) -> tuple[Levels, Levels]:
    """The levels that are looked up, and those of them that get a table.

    A merge waits for each comparison before it can load the next coordinates. Lookups in a table do
    not wait for each other, and a segment that outer loops hold still is entered only once.
    """
    space, kernel = orders.space, orders.kernel
    searched, indexed = set(), set()
    # Each loop that picks its side at run time doubles the code inside it. Those further out just gallop.
    meeting = [loop for loop in order if len(space.walkers(loop)) > 1]
    with_tables = meeting if kernel.is_elementwise else meeting[-orders.tuning.most_loops_with_tables :]
    for depth, loop in enumerate(order):
        fan_outs = {operand: fan_outs[loop] for operand, fan_outs in orders.fan_outs.items() if loop in fan_outs}
        required = [operand for operand in fan_outs if space.is_required(operand)]
        if len(fan_outs) < 2 or not required or not set(fan_outs).isdisjoint(space.discordant(order)):
            continue
        bound_at = {x: max(map(order.index, space.loops_above(x, space.walked[x][loop])), default=-1) for x in required}
        leader = min(required, key=lambda x: (-bound_at[x], fan_outs[x]))
        for operand in fan_outs.keys() - {leader}:
            level = space.walked[operand][loop]
            if depth and loop in with_tables and not kernel.inputs[operand].encoding.has_runs(level):
                indexed.add((operand, level))
            elif fan_outs[operand] > orders.tuning.search_ratio * fan_outs[leader]:
                searched.add((operand, level))
    return frozenset(searched | indexed), frozenset(indexed)


def lists_worth_indexing(orders: OrderPlanner, order: Sequence[int]) -> list[int]:
    """The coordinate lists whose first level an inner loop would keep searching, if it can be made dense."""
    kernel, searched = orders.kernel, choose_lookups(orders, order)[0]
    if not kernel.hints.narrow or kernel.hints.hypersparse:
        return []
    lists = [operand for operand, level in searched if level == 0 and kernel.inputs[operand].encoding.has_runs(0)]
    return [
        operand
        for operand in sorted(lists)
        if order[0] not in orders.space.loops_under(orders.space.levels[operand][0])
    ]
