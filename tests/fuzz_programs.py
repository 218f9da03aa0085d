"""The long run behind `make fuzz-programs`: seeded array programs, eager against NumPy and jit against eager.

A seed gives one program, and the number of its batch steers the compiler, so `--first N --count 1` repeats seed N.
A failure is printed as a script.
"""

import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import replace

import click
import fuzz_workers
import random_plans
from array_programs.checking import Verdict, check_program
from array_programs.operations import draw_program

BATCH = 50
SECONDS_BETWEEN_REPORTS = 60
# Compiling takes nearly all the time. Half of it goes to threads and vectors, and small arrays never reach the first.
NO_THREADS = {"parallelization_strategy": "none"}
PLAIN_LOOPS = NO_THREADS | {"vl": 0}
# Batches take turns. Each has the functions of `random_plans` that steer it, and the options of its small programs.
STEERINGS = [
    *[(["skip_optimization"], PLAIN_LOOPS)] * 8,
    *[(["skip_optimization", "force_reordering"], PLAIN_LOOPS)] * 4,
    *[(["skip_optimization"], NO_THREADS)] * 5,
    *[(["skip_optimization", "force_threads"], {})] * 2,
    ([], {}),
]


def steering(seed):
    return STEERINGS[seed // BATCH % len(STEERINGS)]


def program_of(seed):
    program = draw_program(seed)
    return program if program.is_large else replace(program, options=steering(seed)[1])


def setup_source(seed):
    calls = "".join(f"; random_plans.{name}()" for name in steering(seed)[0])
    return calls and f"import sys; sys.path.append('tests'); import random_plans{calls}\n"


def run_batch(first, seeds):
    for name in steering(first)[0]:
        getattr(random_plans, name)()
    for seed in seeds:
        yield seed, check_program(program_of(seed), setup_source(seed))


def verdict_on(death):
    script = program_of(death.seed).script(setup=setup_source(death.seed))
    return Verdict(death.kind, f"# The process ends with status {death.status}\n{script}\n")


def fuzz(seeds, jobs, examples):
    """Gives the seeds that failed, by kind."""
    start, passed, failed = time.monotonic(), Counter(), defaultdict(list)
    next_report = start + SECONDS_BETWEEN_REPORTS

    def report():
        counts = [f"{count} {kind}" for kind, count in passed.most_common()]
        counts.append(f"{sum(map(len, failed.values()))} failed")
        print(f"{time.monotonic() - start:.0f} s: {', '.join(counts)}", flush=True)

    fuzz_workers.warm_up()
    for outcome in fuzz_workers.outcomes(run_batch, seeds, BATCH, jobs):
        if outcome is not None:
            seed, verdict = (outcome.seed, verdict_on(outcome)) if isinstance(outcome, fuzz_workers.Death) else outcome
            if verdict.failure is None:
                passed[verdict.kind] += 1
            else:
                failed[verdict.kind].append(seed)
                if len(failed[verdict.kind]) <= examples:
                    print(f"# Seed {seed}: {verdict.kind}\n{verdict.failure}", flush=True)
        if time.monotonic() > next_report:
            next_report += SECONDS_BETWEEN_REPORTS
            report()
    for kind, own in sorted(failed.items()):
        print(f"{len(own):5} {kind}: seeds {' '.join(map(str, own[:10]))}")
    report()
    return failed


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=5000, show_default=True, help="The number of programs.")
@click.option("--jobs", default=os.cpu_count(), help="The number of worker processes.")
@click.option("--examples", default=3, show_default=True, help="Print this many failures of each kind.")
def main(first, count, jobs, examples):
    with tempfile.TemporaryDirectory() as os.environ["SPARSA_CACHE_DIR"]:
        sys.exit(bool(fuzz(range(first, first + count), jobs, examples)))


if __name__ == "__main__":
    main()
