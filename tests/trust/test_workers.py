"""Workers get the process's cores and the caller's floating-point state, and none of its signals."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest
from processes import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")

OPERANDS = """
        A, x = band(500_000), np.ones(500_000)
"""


def test_a_blocked_signal_waits_for_the_program():
    """The workers, the timer and the sweeper start before the signal is blocked. It would end the process."""
    code = """
        A @ x
        assert not signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        A @ x, time.sleep(0.05)
        print(signal.sigwait([signal.SIGUSR1]).name)
    """
    assert python(OPERANDS + code, SPARSA_NUM_THREADS=3, OPENBLAS_NUM_THREADS=1) == ["SIGUSR1"]


@needs_torch
def test_workers_follow_the_callers_flushing_of_subnormals():
    code = """
        import torch
        tiny = np.full(500_000, 1e-310)
        for flushes in (True, False, True):
            torch.set_flush_denormal(flushes)
            print(*{np.count_nonzero((A @ tiny).view("i8")) for _ in range(30)})
    """
    assert python(OPERANDS + code, SPARSA_NUM_THREADS=4) == ["0", "500000", "0"]


@needs_torch
@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(("count", "is_used_first"), [(2, False), (2, True), (1, False)])
def test_openmp_binding_does_not_confine_the_pool(count, is_used_first):
    """The process narrows its own affinity first, as `taskset` would."""
    cores = sorted(os.sched_getaffinity(0))[-count:]
    code = f"""
        os.sched_setaffinity(0, {cores})
        if {is_used_first}:
            band(3) @ np.ones(3)
        import torch
        print(len(os.sched_getaffinity(0)), sa.get_num_threads())
        sa.set_num_threads(2)
        A, x = band(500_000), np.ones(500_000)
        A @ x, time.sleep(0.2)
        masks = [os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")]
        print(*sorted(set().union(*masks)), len(os.sched_getaffinity(0)))
    """
    settings = {"OMP_PROC_BIND": "true", "OPENBLAS_NUM_THREADS": 1, "OMP_NUM_THREADS": 2, "SPARSA_NUM_THREADS": ""}
    assert python(code, **settings) == ["1", str(count), *map(str, cores), "1"]


SQUARES = """
func.func @square(%t: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%t : tensor<?xf32>) {
    ^bb0(%x: f32): %y = arith.mulf %x, %x : f32  linalg.yield %y : f32 } -> tensor<?xf32>
  return %r : tensor<?xf32> }
"""
CALLER = """
#include <stdio.h>
#include <stdlib.h>
#include "squares.h"
enum { COUNT = 1 << 20, FLUSH_TO_ZERO = 1 << 24 };
static float values[COUNT];
int main(void) {
  for (int i = 0; i < COUNT; i++) values[i] = 1e-20f;
  for (int round = 0; round < 4; round++) {
    sparsa_memref_1d_f32 x = {values, values, 0, {COUNT}, {1}}, y;
    int nonzeros = 0;
    __builtin_aarch64_set_fpcr(round % 2 * FLUSH_TO_ZERO);
    _mlir_ciface_square(&y, &x);
    __builtin_aarch64_set_fpcr(0);
    for (int i = 0; i < COUNT; i++) nonzeros += y.aligned[i] != 0;
    printf("%d ", nonzeros);
    free(y.allocated);
  }
}
"""


@pytest.mark.skipif(not all(map(shutil.which, ("aarch64-linux-gnu-gcc", "qemu-aarch64"))), reason="needs the Arm tools")
def test_workers_follow_the_callers_flushing_on_aarch64(tmp_path):
    def output(*command):
        environment = os.environ | {"SPARSA_NUM_THREADS": "4"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=120)

    (tmp_path / "squares.mlir").write_text(SQUARES)
    (tmp_path / "main.c").write_text(CALLER)
    output(sys.executable, "-m", "sparsa", "build", "squares.mlir", "--target=aarch64-linux-gnu")
    assert "fpcr" in output("aarch64-linux-gnu-objdump", "-d", "squares.o")
    output("aarch64-linux-gnu-gcc", "-static", "main.c", "squares.o", "-lm", "-pthread", "-o", "main")
    assert output("qemu-aarch64", "./main").split() == [str(1 << 20), "0"] * 2
