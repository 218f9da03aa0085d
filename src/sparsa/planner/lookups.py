"""Chooses the levels that a loop looks up instead of walking them beside another."""

from __future__ import annotations

from collections.abc import Sequence

from sparsa.planner.order import OrderPlanner
from sparsa.planner.traversal import walked_levels

SEARCH_RATIO = 4.0
"""Without a table, a level is searched if it is expected to be this much longer than the one walked."""

Levels = frozenset[tuple[int, int]]


def choose_lookups(orders: OrderPlanner, order: Sequence[int]) -> tuple[Levels, Levels]:
    """The levels that are looked up, and those of them that get a table.

    A merge waits for each comparison before it can load the next coordinates. Lookups in a table do
    not wait for each other, and a segment that outer loops hold still is entered only once.
    """
    space, kernel = orders.space, orders.kernel
    searched, indexed = set(), set()
    for depth, loop in enumerate(order):
        fans = {operand: fans[loop] for operand, fans in orders.fans.items() if loop in fans}
        required = [operand for operand in fans if space.is_required(operand)]
        if len(fans) < 2 or not required or not set(fans).isdisjoint(orders.discordant(order)):
            continue
        freshness = {x: max(map(order.index, orders.needs[x][loop]), default=-1) for x in required}
        leader = min(required, key=lambda x: (-freshness[x], fans[x]))
        for operand in fans.keys() - {leader}:
            level = walked_levels(space, operand)[loop]
            if depth and not kernel.inputs[operand].encoding.has_runs(level):
                indexed.add((operand, level))
            elif fans[operand] > SEARCH_RATIO * fans[leader]:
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
