"""The long differential run behind `make fuzz`: seeded random kernels against dense NumPy."""

import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import click

BATCH = 100

# For each fault: a file of the emitter, a piece of it, and what to plant in its place.
FAULTS = {
    "a merge skips ties": ("coiteration", "(left <= right, right <= left)", "(left <= right, right < left)"),
    "a table is trusted": ("binding", "(position - start).within(end - start)", "position.within(end)"),
    "a masked tail is too long": ("lanes", "vectors.lanes, end - start", "vectors.lanes, end - start + 1"),
    "a workspace stays dirty": ("sinks/expand", "self.values[index] = self.fresh", "pass"),
    "chunks are joined unshifted": ("assembly", "shift = base - start", "shift = 0"),
    "block edges are not masked": ("space", "is_bounded=is_ragged", "is_bounded=False"),
}


def run_batch(first):
    """Gives the failures. Every other batch forces threads on its tiny inputs."""
    import random_kernels

    from sparsa.driver.kernels import caller

    if first // BATCH % 2:
        random_kernels.force_threads()
    failures = []
    for seed in range(first, first + BATCH):
        try:
            leaks = caller().leaks
            random_kernels.check_random_kernel(seed)
            assert caller().leaks == leaks, f"seed {seed} leaks"
        except Exception:
            failures.append(traceback.format_exc(limit=-2))
            if os.environ.get("SPARSA_FUZZ_PLANTED"):
                break
    return failures


def run(first, count, seconds, jobs):
    """Gives the totals, and prints each failure unless it was planted."""
    totals, deadline = Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SPARSA_CACHE_DIR"] = cache
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            try:
                for failures in pool.map(run_batch, range(first, first + count, BATCH)):
                    totals.update(cases=BATCH, failures=len(failures))
                    if not os.environ.get("SPARSA_FUZZ_PLANTED"):
                        print(*failures, sep="", end="", flush=True)
                    elif failures:
                        break
                    if time.monotonic() > deadline:
                        break
            except BrokenProcessPool:
                print(f"a process died, at or after seed {first + totals['cases']}")
                totals.update(failures=1)
            pool.shutdown(cancel_futures=True)
        totals["kernels"] = len(list(Path(cache).iterdir()))
    return totals


def with_planted_faults(jobs):
    """Runs the fuzzer on copies of the source, each with one fault. Gives how many it missed."""
    import shutil

    import sparsa

    missed, os.environ["SPARSA_FUZZ_PLANTED"] = 0, "1"
    for name, (module, right, wrong) in FAULTS.items():
        with tempfile.TemporaryDirectory() as folder:
            source = Path(shutil.copytree(Path(sparsa.__file__).parent, f"{folder}/sparsa"), f"loops/{module}.py")
            assert right in source.read_text(), f"the place for {name!r} has changed"
            source.write_text(source.read_text().replace(right, wrong))
            sys.path.insert(0, folder)
            is_caught = run(0, 10 * BATCH, 600, jobs)["failures"] > 0
            sys.path.remove(folder)
        print(f"{name}: {'caught' if is_caught else 'MISSED'}", flush=True)
        missed += not is_caught
    return missed


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=20_000, show_default=True)
@click.option("--seconds", default=1e9, help="Stop early after this long.")
@click.option("--jobs", default=os.cpu_count())
@click.option("--planted", is_flag=True, help="Plant faults in the emitter, and check that each is caught.")
def main(first, count, seconds, jobs, planted):
    if planted:
        sys.exit(with_planted_faults(jobs))
    totals = run(first, count, seconds, jobs)
    print(f"{totals['cases']} cases, {totals['kernels']} distinct kernels, {totals['failures']} failures")
    sys.exit(bool(totals["failures"]))


if __name__ == "__main__":
    main()
