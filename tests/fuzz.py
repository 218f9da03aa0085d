"""The long differential run behind `make fuzz`: seeded random kernels against dense NumPy and MLIR 22.

Seeds run in batches. Each batch has a process of its own, whose planner is steered by the batch's number, so
`--first N --cases 1` repeats seed N. Kernels are distinct if their machine code is.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import click
import fuzz_workers
import numpy as np
import random_kernels
import random_plans
from programs import random_bodies
from programs.mlir_reference import HAS_MLIR, run_with_mlir, without_addresses
from programs.random_programs import random_program

import sparsa as sa
import sparsa.mlir.programs
from sparsa.compiler import disk_cache, loading

ORACLES = ["NumPy"] * 22 + ["dense"] * 2 + ["MLIR"]
"""What each seed of a batch is compared with. "dense" is the same MLIR program on dense tensors."""
BATCH = len(ORACLES)
SECONDS_BETWEEN_REPORTS = 60

# For each fault: a file of the emitter, a piece of it, and what to plant in its place.
FAULTS = {
    "a merge skips ties": ("emit/iterate/merging", "(left <= right, right <= left)", "(left <= right, right < left)"),
    "a table is trusted": ("emit/iterate/position_table", "(position.get() - start).within", "(start - start).within"),
    "a masked tail is too long": ("emit/vector/strips", "rest = end - start", "rest = end - start + 1"),
    "a workspace stays dirty": (
        "emit/sinks/workspace",
        "self.values[index], self.fresh",
        "self.values[index], self.values[index]",
    ),
    "a pool of blocks stays dirty": ("emit/sinks/block_rows", "count * self.cells), 0)", "count), 0)"),
    "chunks are joined unshifted": ("emit/sinks/assembly", "shift = base - start", "shift = 0"),
    "block edges are not masked": ("kernel/space", "is_bounded=is_ragged", "is_bounded=False"),
}


def mlir_may_add_zeros(text):
    """Where loop orders conflict, MLIR transposes an operand with its level types; see docs/mlir.md."""
    operands = text.partition("\n")[0].rpartition(") -> tensor")[0]
    return operands.count("#sparse_tensor.encoding") > 1 and bool(
        re.search(r"compressed, d\d( mod 2)? : dense", operands)
    )


def options_for(seed):
    return random_kernels.random_options(np.random.default_rng(seed)) | {"enable_runtime_library": seed % 4 == 0}


def printed_by(text, seed):
    with tempfile.TemporaryFile("w+") as printed, sa.options(**options_for(seed)) as chosen:
        os.dup2(printed.fileno(), 1)
        sparsa.mlir.programs.load(text, f"seed {seed}", chosen, "main")["main"]()
        printed.seek(0)
        return without_addresses(printed.read())


def check_random_body(seed):
    sparse, dense = random_bodies.random_twins(seed)
    random_bodies.assert_same_numbers(printed_by(sparse, seed), printed_by(dense, seed), sparse)


def check_random_program(seed, prints_structure=True):
    """Gives whether MLIR could run it."""
    text = random_program(seed, prints_structure)
    expected = run_with_mlir(text) if HAS_MLIR else None
    if expected is None:
        return False
    actual, options = printed_by(text, seed), options_for(seed)
    if actual != expected and prints_structure and mlir_may_add_zeros(text):
        # `binary` tells a stored zero from an absent entry, so then the values differ too.
        return "sparse_tensor.binary" not in text and check_random_program(seed, prints_structure=False)
    assert actual == expected, f"seed {seed} with {options}:\n{text}\nprints\n{actual}\nand MLIR prints\n{expected}"
    return True


def run_batch(first, seeds):
    """For each seed, yields what it was compared with, digests of the new machine code, and any failure."""
    digests, store = [], disk_cache.store

    def record(key, code):
        digests.extend([hashlib.sha256(code.image).digest()] if code.entries else [])
        store(key, code)

    disk_cache.store = record
    steering = random_plans.steer(first // BATCH)
    for seed in seeds:
        leaks, oracle, failure = loading.caller().leaks, ORACLES[seed % BATCH], None
        try:
            if oracle == "NumPy":
                random_kernels.check_random_kernel(seed)
            elif oracle == "dense":
                check_random_body(seed)
            elif not check_random_program(seed):
                oracle = "nothing"
            assert loading.caller().leaks == leaks, "buffers were left behind"
        except Exception:
            failure = f"seed {seed} fails under {steering}\n{traceback.format_exc(limit=-2)}"
        yield oracle, digests, failure
        digests.clear()


def fuzz(seeds, wanted, seconds, jobs, stops_at_failure):
    """Gives the number of failures."""
    start, totals, distinct = time.monotonic(), Counter(), set()

    def report():
        print(
            f"{time.monotonic() - start:.0f} s: {len(distinct)} distinct kernels; {totals['NumPy']} cases against "
            f"NumPy, {totals['MLIR']} against MLIR, {totals['dense']} against dense tensors, "
            f"{totals['nothing']} not compared; {totals['failures']} failures",
            flush=True,
        )

    fuzz_workers.warm_up()
    for outcome in fuzz_workers.outcomes(run_batch, seeds, BATCH, jobs):
        if isinstance(outcome, fuzz_workers.Death):
            outcome = "nothing", [], f"seed {outcome.seed} ends its process with status {outcome.status}\n"
        if outcome is not None:
            oracle, digests, failure = outcome
            distinct.update(digests)
            totals.update({oracle: 1, "failures": int(failure is not None)})
            print(failure or "", end="", flush=True)
        elapsed = time.monotonic() - start
        if len(distinct) >= wanted or elapsed > seconds or (stops_at_failure and totals["failures"]):
            break
        if elapsed > SECONDS_BETWEEN_REPORTS * (totals["reports"] + 1):
            totals["reports"] = elapsed // SECONDS_BETWEEN_REPORTS
            report()
    report()
    return totals["failures"]


def with_planted_faults(jobs):
    """Runs the fuzzer on copies of the source, each with one fault. Gives how many it missed."""
    missed = 0
    for name, (module, right, wrong) in FAULTS.items():
        with tempfile.TemporaryDirectory() as folder:
            source = Path(shutil.copytree(Path(sa.__file__).parent, f"{folder}/sparsa"), f"{module}.py")
            assert right in source.read_text(), f"the place for {name!r} has changed"
            source.write_text(source.read_text().replace(right, wrong))
            command = [sys.executable, __file__, "--cases=2000", f"--jobs={jobs}", "--stop-at-failure"]
            printed = subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True)
        is_caught = printed.stdout.startswith("seed ") or "\nseed " in printed.stdout
        print(f"{name}: {'caught' if is_caught else 'MISSED'} after {printed.stdout.splitlines()[-1]}", flush=True)
        missed += not is_caught
    return missed


@click.command(help=__doc__)
@click.option("--kernels", "wanted", default=20_000, show_default=True, help="Stop after this many distinct kernels.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--cases", default=10**9, help="Stop after this many seeds.")
@click.option("--seconds", default=1e9, help="Stop after this long.")
@click.option("--stop-at-failure", is_flag=True)
@click.option("--jobs", default=os.cpu_count())
@click.option("--planted", is_flag=True, help="Plant faults in the emitter, and check that each is caught.")
def main(wanted, first, cases, seconds, stop_at_failure, jobs, planted):
    if planted:
        sys.exit(with_planted_faults(jobs))
    with tempfile.TemporaryDirectory() as os.environ["SPARSA_CACHE_DIR"]:
        sys.exit(bool(fuzz(range(first, first + cases), wanted, seconds, jobs, stop_at_failure)))


if __name__ == "__main__":
    main()
