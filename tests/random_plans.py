"""Steers the planner, so that tiny inputs take every legal plan. Steer a process once, before it compiles."""

import dataclasses
import importlib
import random
import sys

import sparsa as sa
from sparsa.compiler import disk_cache

THREADS_FORCED = {
    "planner.threads.GRAIN": 8.0,
    "planner.threads.INNER_GRAIN": 2,
    "planner.threads.WORK_PER_PRIVATE_ENTRY": 0.01,
}
# Any value of these gives the same results.
THRESHOLDS = {
    "planner.threads.LONGEST_CHUNK": [16.0],
    "planner.output.LARGEST_STATIC_WORKSPACE": [0],
    "planner.output.WORK_PER_EXPANDED_ENTRY": [0.0, 1e9],
    "planner.lookups.SEARCH_RATIO": [0.0, 1e9],
    "planner.vectors.SMALLEST_STREAMED": [1],
    "planner.vectors.MOST_OPS_UNROLLED": [0],
    "planner.vectors.SHORTEST_BATCHED": [1],
    "planner.dense_layouts.SHORTEST_VECTOR": [0],
    "native.marks.MOST_RANKED_KEYS": [1],
    "native.sort.FEWEST_A_TASK": [8],
    "array.contraction_order.LEAST_GAIN": [0.0, 1e99],
}
HYPERSPARSE = {"graph.kind.SMALLEST_HYPERSPARSE_EXTENT": 2, "graph.kind.HYPERSPARSE_RATIO": 0}
LEAST_ILLEGAL_COST = 1e40


def _replace(path, value):
    """Also in the modules that have imported the name."""
    importlib.import_module("sparsa.compiler.pipeline")
    home, name = path.rsplit(".", 1)
    old = getattr(importlib.import_module(f"sparsa.{home}"), name)
    for module in [module for key, module in sys.modules.items() if key.startswith("sparsa.")]:
        if vars(module).get(name) is old:
            setattr(module, name, value)


def _set_thresholds(values):
    for path, value in values.items():
        _replace(path, value)
    disk_cache._IDENTITY += repr(values).encode()


def force_threads(count=3):
    """Sends even tiny inputs down the parallel paths."""
    _set_thresholds(THREADS_FORCED)
    sa.set_num_threads(count)


def _shuffle_plans(seed):
    """Any legal loop order is as likely as another, and so is each way to merge."""
    from sparsa.planner import order, planner

    cost, choose_plan = order.OrderPlanner.cost, planner.choose_plan

    def draw(kernel, what):
        return random.Random(repr((seed, kernel.rank, [x.subscripts for x in kernel.accesses], what))).random()

    def random_cost(self, loops):
        real, combiner = cost(self, loops), self.kernel.body.combiner
        # `argmin` folds its entries with an op that is not associative, having put them in the order that it needs.
        is_fold = combiner is not None and combiner.merge is None
        return real if real > LEAST_ILLEGAL_COST or is_fold else draw(self.kernel, tuple(loops))

    def random_plan(kernel, *rest):
        plan = choose_plan(kernel, *rest)

        def redrawn(choices, *also):
            chosen = [x.name for x in dataclasses.fields(choices) if x.default is False and getattr(choices, x.name)]
            return dataclasses.replace(choices, **{name: draw(kernel, name) < 0.5 for name in (*also, *chosen)})

        return dataclasses.replace(redrawn(plan), merges=redrawn(plan.merges, "gallops"))

    order.OrderPlanner.cost = random_cost
    _replace("planner.planner.choose_plan", random_plan)
    disk_cache._IDENTITY += f"shuffled by {seed}".encode()


def skip_optimization():
    """LLVM's optimizing code generator takes two thirds of a checked kernel's time."""
    from sparsa.backend.machine_code import to_object

    _replace("backend.machine_code.to_object", lambda text, target, _: to_object(text, target, 0))
    disk_cache._IDENTITY += b"unoptimized"


def steer(seed):
    """Gives a description of what was drawn. One seed in five leaves the planner alone, and one in four LLVM."""
    rng, drawn = random.Random(seed), {}
    if seed % 4:
        skip_optimization()
    if seed % 5 == 0:
        return "the planner's own choices"
    if rng.random() < 0.7:
        force_threads(drawn.setdefault("threads", rng.choice([1, 2, 2, 3, 3, 5, 8])))
    thresholds = {path: rng.choice(values) for path, values in THRESHOLDS.items() if rng.random() < 0.4}
    thresholds |= HYPERSPARSE if rng.random() < 0.15 else {}
    _set_thresholds(thresholds)
    if drawn.setdefault("shuffled", rng.random() < 0.7):
        _shuffle_plans(seed)
    return str(drawn | thresholds)
