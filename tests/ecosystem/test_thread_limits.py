import os
import subprocess
import sys

import pytest
import threadpoolctl

import sparsa as sa
from sparsa.runtime.threads import cgroup_quotas


def printed(code, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    environment = inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


def test_threadpoolctl_sees_and_limits_the_pool(threads):
    threads(3)
    assert [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "sparsa"] == [3]
    with threadpoolctl.threadpool_limits(1):
        assert sa.get_num_threads() == 1
    assert sa.get_num_threads() == 3


@pytest.mark.parametrize("imports", ["threadpoolctl, sparsa", "sparsa, threadpoolctl"])
def test_registration_in_either_order(imports):
    limit = "threadpoolctl.threadpool_limits(3, user_api='sparsa')"
    assert printed(f"import {imports}; {limit}; print(sparsa.get_num_threads())", SPARSA_NUM_THREADS="5") == "3"


@pytest.mark.parametrize("stand_in", ["None", "type(sys)('threadpoolctl')"])
def test_import_without_a_threadpoolctl_that_takes_controllers(stand_in):
    assert printed(f"import sys; sys.modules['threadpoolctl'] = {stand_in}; import sparsa; print('done')") == "done"


def test_import_leaves_the_import_system_and_other_libraries_alone():
    others = {"dask", "scipy", "torch", "networkx", "matplotlib", "xdsl", "orjson", "sparsa.graph.optimizer"}
    show = f"print(hooks == sys.meta_path, {others} & set(sys.modules))"
    assert printed(f"import sys; hooks = list(sys.meta_path); import sparsa; {show}") == "True set()"


@pytest.mark.parametrize("setup", ["os.environ.pop(name, None)", "os.environ[name] = 'False'"])
def test_import_leaves_the_environment_alone(setup):
    before = f"import os; name = 'KMP_DUPLICATE_LIB_OK'; {setup}; before = dict(os.environ)"
    assert printed(f"{before}; import sparsa; print(before == os.environ)") == "True"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_count():
    show = "import sparsa; print(sparsa.get_num_threads())"
    assert printed(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {show}") == "1"
    assert printed(show, OMP_NUM_THREADS="1") == "1"
    assert printed(show, OMP_NUM_THREADS="1", SPARSA_NUM_THREADS="5") == "5"


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000", "cpu.max": "50000 100000"}, [3, 1]),
        (
            "3:cpu,cpuacct:/host/x\n2:cpuset:/",
            {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"},
            [2],
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_container_quotas(tmp_path, groups, files, quotas):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{x}": y for x, y in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_quotas(tmp_path)) == quotas
