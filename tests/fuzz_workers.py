"""Runs a fuzzer's seeds in forked processes, so that a crash or a hang costs one case."""

import gc
import itertools
import multiprocessing.connection
import signal
from typing import NamedTuple

import sparsa as sa

MOST_CPU_SECONDS_A_CASE = 60
MOST_SECONDS_A_CASE = 600
"""For a deadlock, which uses no CPU."""


class Death(NamedTuple):
    """A seed that ended its process."""

    seed: int
    status: int

    @property
    def kind(self):
        return "hang" if -self.status in (signal.SIGPROF, signal.SIGALRM) else "crash"


def _serve(run_batch, seeds, pipe):
    def timed_seeds():
        for seed in seeds:
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS_A_CASE)
            signal.alarm(MOST_SECONDS_A_CASE)
            yield seed

    for outcome in run_batch(seeds[0], timed_seeds()):
        pipe.send(outcome)


def outcomes(run_batch, seeds, batch_size, jobs):
    """Yields one outcome or `Death` for each seed, and None at least once a second.

    `run_batch(first, seeds)` runs in a new process for each batch, and yields the outcome of each seed.
    """
    batches = (list(batch) for _, batch in itertools.groupby(seeds, lambda seed: seed // batch_size))
    context, running = multiprocessing.get_context("fork"), {}

    def start(batch):
        ours, theirs = context.Pipe(duplex=False)
        running[ours] = context.Process(target=_serve, args=(run_batch, batch, theirs)), batch
        running[ours][0].start()
        theirs.close()

    try:
        while True:
            for batch in itertools.islice(batches, jobs - len(running)):
                start(batch)
            if not running:
                return
            yield None
            for pipe in multiprocessing.connection.wait(running, timeout=1):
                process, batch = running[pipe]
                try:
                    yield pipe.recv()
                    del batch[0]
                except EOFError:
                    running.pop(pipe)[0].join()
                    if batch:
                        yield Death(batch.pop(0), process.exitcode)
                    if batch:
                        start(batch)
    finally:
        for process, _ in running.values():
            process.kill()
            process.join()


def warm_up():
    """Loads the compiler and the runtime library once, for all the processes that are forked from this one."""
    sa.from_coords([[1, 0], [0, 1]], [1.0, 2.0], shape=(2, 2), format="dcsr")
    gc.freeze()
    gc.set_threshold(200_000)
