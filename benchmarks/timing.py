"""Times one call, and runs one library in a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

SAMPLES = 5


def seconds(function, budget):
    """The median over a few batches of calls, which together fill the budget. A slow call runs once."""
    start = time.perf_counter()
    function()
    once = time.perf_counter() - start
    if once > budget:
        return once
    count, samples = max(1, int(budget / SAMPLES / once)), []
    while len(samples) < SAMPLES and (not samples or time.perf_counter() - start < 2 * budget):
        begin = time.perf_counter()
        for _ in range(count):
            function()
        samples.append((time.perf_counter() - begin) / count)
    return statistics.median(samples)


def fingerprint(result):
    """A number that changes with any value, and with where it stands."""
    if result.ndim > 2:
        result = result.reshape(result.shape[0], -1)
    for size in reversed(result.shape):
        result = result @ (np.random.default_rng(size).random(size) + 0.5)
    return float(abs(result))


def in_process(module, *arguments, **environment):
    """What the module prints as JSON. Idle OpenMP threads spin, so no two libraries share a process."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    # The checks use NumPy's BLAS, whose threads would spin through the next timing.
    settings = inherited | {"OPENBLAS_NUM_THREADS": "1"} | environment
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=settings, check=True).stdout)


def serve_or_run(module):
    """Calls the function that a parent process names in JSON, with its arguments; or else `main`."""
    if len(sys.argv) == 1:
        module["main"]()
        return
    function, *arguments = json.loads(sys.argv[1])
    print(json.dumps(module[function](*arguments)))


def geometric_mean(ratios):
    return statistics.geometric_mean(ratios) if ratios else float("nan")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"
