"""Tunings under which tiny inputs take every legal plan. Tune a process before it compiles."""

import dataclasses
import random

import sparsa as sa
from sparsa.backend.target import host, tune_host

# Any value of these gives the same results.
THRESHOLDS = {
    "longest_chunk": [16.0],
    "largest_static_workspace": [0],
    "largest_expanded_block": [0],
    "fewest_large_points": [0],
    "work_per_expanded_entry": [0.0, 1e9],
    "most_loops_permuted": [0],
    "search_ratio": [0.0, 1e9],
    "lopsided_ratio": [0, 1, 2],
    "most_loops_with_tables": [1],
    "gallop_distance": [1],
    "smallest_streamed": [1],
    "most_ops_unrolled": [0],
    "unroll_factor": [2, 8],
    "smallest_prefetched": [1],
    "fewest_unpredictable": [0],
    "shortest_batched": [1],
    "shortest_transposed": [0],
    "fewest_table_slots": [2],
    "table_slots_an_entry": [1],
    "sampled_segments": [2],
    "sampled_coordinates": [1],
    "most_ranked_marks": [1],
    "most_inline_steps": [0],
    "most_calls_in_registers": [0],
    "sort_grain": [8],
    "least_gain": [0.0, 1e99],
}
HYPERSPARSE = {"smallest_hypersparse_extent": 2, "hypersparse_ratio": 0}


@dataclasses.dataclass(frozen=True)
class RandomSearch:
    """Draws from all legal loop orders, and from the ways to merge.

    Most orders must search some input, and so rule vectors out. Only `searching_share` of the kernels may take one.
    """

    seed: int
    searching_share: float = 0.3

    def draw(self, plan, what):
        accesses = [(access.subscripts, str(access.encoding)) for access in plan.space.kernel.accesses]
        return random.Random(repr((self.seed, accesses, what))).random()

    def order_cost(self, plan, searches):
        is_avoided = searches and self.draw(plan, "searches") >= self.searching_share
        return self.draw(plan, plan.order) + is_avoided

    def revised(self, plan):
        chosen = ["gallops", *(name for name, is_set in dataclasses.asdict(plan.merges).items() if is_set)]
        merges = dataclasses.replace(plan.merges, **{name: self.draw(plan, name) < 0.5 for name in chosen})
        unrolls = {loop: unroll for loop, unroll in plan.unrolls.items() if self.draw(plan, loop) < 0.8}
        contracts = plan.contracts and self.draw(plan, "contracts") < 0.5
        return dataclasses.replace(plan, merges=merges, unrolls=unrolls, contracts=contracts)


def tune(**changes):
    tune_host(host().tuning._replace(**changes))


def force_threads(count=3):
    """Sends even tiny inputs down the parallel paths."""
    tune(grain=8.0, inner_grain=2, work_per_private_entry=0.01)
    sa.set_num_threads(count)


def force_reordering():
    """Sends even tiny sums of products through the optimizer."""
    tune(least_gain=0.0, step_cost=1.0)


def skip_optimization():
    """LLVM's optimizing code generator takes two thirds of a checked kernel's time."""
    tune(most_effort=0)


def steer(seed):
    """Gives a description of what was drawn. One seed in five leaves the planner alone, and one in four LLVM."""
    rng, threads = random.Random(seed), None
    if seed % 4:
        skip_optimization()
    if seed % 5 == 0:
        return "the planner's own choices"
    if rng.random() < 0.7:
        force_threads(threads := rng.choice([1, 2, 2, 3, 3, 5, 8]))
    drawn = {name: rng.choice(values) for name, values in THRESHOLDS.items() if rng.random() < 0.4}
    drawn |= HYPERSPARSE if rng.random() < 0.15 else {}
    drawn |= {"search": RandomSearch(seed)} if rng.random() < 0.7 else {}
    tune(**drawn)
    return str({"threads": threads} | drawn)
