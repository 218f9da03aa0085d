"""Searches the orders in which to contract a product: all of them for a few factors, and greedily for more."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sparsa.graph.optimizer.costs import CostModel, Strategy, is_regular, labels_of
from sparsa.graph.optimizer.estimates import Label, Size


class Tree(NamedTuple):
    """One of the given factors, by its number, or a step that contracts other trees."""

    size: Size
    factor: int | None = None
    parts: tuple[Tree, ...] = ()
    strategy: Strategy = Strategy.NEST
    cost: float = 0.0
    """Of this step and all under it."""
    work: float = 0.0
    """The cost of this step alone."""
    arrays: int = 0
    """How often it reads each array, in a byte for each. Two trees that read the same at one cost are likely equal."""
    is_plain: bool = True
    """False for a factor that reads a diagonal or broadcasts, which takes a step of its own first."""


def best_order(factors: Sequence[Tree], result: frozenset[Label], model: CostModel) -> Tree:
    """The cheapest tree that the search finds."""
    trees = _prepared(factors, result, model)
    if len(trees) > model.tuning.most_factors_searched:
        trees = _narrowed(trees, result, model)
    return _searched(trees, result, model)


def given_order(
    factors: Sequence[Tree], result: frozenset[Label], model: CostModel, path: Sequence[Sequence[int]]
) -> Tree:
    """The tree of a path as NumPy writes one: each step takes some of those left, and its result goes last."""
    trees = _prepared(factors, result, model)
    for numbers in path:
        rest = [tree for number, tree in enumerate(trees) if number not in numbers]
        inside = [trees[number] for number in numbers]
        needed = result | labels_of([tree.size for tree in rest])
        trees = [*rest, _searched(inside, needed, model)]
    return trees[0]


def _prepared(factors: Sequence[Tree], result: frozenset[Label], model: CostModel) -> list[Tree]:
    """Sums over each label that only one factor has."""
    uses = Counter([*result, *(label for factor in factors for label in factor.size.labels)])
    trees = []
    for tree in factors:
        shared = frozenset(label for label in tree.size.labels if uses[label] > 1)
        is_ready = shared == tree.size.labels and tree.is_plain and len(factors) > 1
        trees.append(tree if is_ready else _step([tree], shared, model))
    return trees


def _step(parts: Sequence[Tree], kept: frozenset[Label], model: CostModel) -> Tree:
    price = model.step([part.size for part in parts], kept)
    # Equal parts are computed once.
    before = sum(cost for _, cost in {(part.arrays or id(part), part.cost) for part in parts})
    arrays = sum(part.arrays for part in parts)
    return Tree(price.result, None, tuple(parts), price.strategy, price.cost + before, price.cost, arrays)


def _kept(inside: Sequence[Tree], outside: Sequence[Tree], result: frozenset[Label]) -> frozenset[Label]:
    return labels_of([tree.size for tree in inside]) & (result | labels_of([tree.size for tree in outside]))


def _contractions(left: Tree, right: Tree, kept: frozenset[Label], model: CostModel) -> Iterator[Tree]:
    """The pair as a step of its own, and either side within the other's last nest if that needs no further loop."""
    yield _step([left, right], kept, model)
    for host, guest in ((left, right), (right, left)):
        sizes = [part.size for part in host.parts]
        fits = 1 < len(sizes) < model.tuning.most_operands_in_one_nest and guest.size.labels <= labels_of(sizes)
        if fits and is_regular([*sizes, guest.size]):
            yield _step([*host.parts, guest], kept, model)


def _narrowed(trees: list[Tree], result: frozenset[Label], model: CostModel) -> list[Tree]:
    """Contracts the pair that costs least and grows least, until few enough are left to search."""
    steps: dict[tuple[int, int], Tree] = {}
    waiting = dict(enumerate(trees))
    for number in itertools.count(len(trees)):
        if len(waiting) <= model.tuning.most_factors_searched:
            break
        for pair in itertools.combinations(waiting, 2):
            if pair not in steps:
                inside, outside = [waiting[x] for x in pair], [tree for x, tree in waiting.items() if x not in pair]
                steps[pair] = _step(inside, _kept(inside, outside, result), model)
        pair = min(itertools.combinations(waiting, 2), key=lambda pair: _regret(steps[pair], model))
        waiting = {x: tree for x, tree in waiting.items() if x not in pair} | {number: steps[pair]}
    return list(waiting.values())


def _regret(step: Tree, model: CostModel) -> float:
    """What a step costs now, and through the size of its result in the steps after it."""
    growth = step.size.entries - sum(part.size.entries for part in step.parts)
    return step.work + model.tuning.sparse_entry_cost * growth


def _searched(trees: Sequence[Tree], result: frozenset[Label], model: CostModel) -> Tree:
    """Dynamic programming over the subsets of the trees, which are bit sets."""
    best = {1 << number: tree for number, tree in enumerate(trees)}
    everything = (1 << len(trees)) - 1
    for subset in range(3, everything + 1):
        if subset in best:
            continue
        inside = [tree for number, tree in enumerate(trees) if subset >> number & 1]
        outside = [tree for number, tree in enumerate(trees) if not subset >> number & 1]
        kept = _kept(inside, outside, result)
        halves = [(best[x], best[subset ^ x]) for x in range(1, subset) if x & subset == x and x < subset ^ x]
        for left, right in sorted(halves, key=lambda pair: pair[0].cost + pair[1].cost):
            # Even within the other's nest, each side pays for all but its last step.
            if subset in best and min(_cost_within(left, right), _cost_within(right, left)) >= best[subset].cost:
                continue
            for tree in _contractions(left, right, kept, model):
                if subset not in best or tree.cost < best[subset].cost:
                    best[subset] = tree
    return best[everything]


def _cost_within(host: Tree, guest: Tree) -> float:
    return (guest.cost if guest.arrays != host.arrays else 0.0) + sum(part.cost for part in host.parts)


def steps_in(tree: Tree) -> Iterator[Tree]:
    """In the order in which they run."""
    for part in tree.parts:
        yield from steps_in(part)
    if tree.parts:
        yield tree


def loses_pattern(step: Tree) -> bool:
    """Whether the step gives a dense array even if its sparse operands have no entry in common."""
    return not step.size.sparse and any(part.size.sparse for part in step.parts)
