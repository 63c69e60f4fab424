"""The default number of threads keeps within every limit that the process is under."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import glmfast as gf
from glmfast.kernel import cores
from glmfast.kernel.threads import thread_pool


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(cores, "_cpu_quota", lambda: None)


def count(n_threads=None):
    with thread_pool(n_threads) as pool:
        return pool.n_threads


@pytest.mark.parametrize("limit", ["1", "1,4", " 1 "])
def test_omp_num_threads_limits_only_the_default(limit, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert (count(), count(3)) == (1, 3)


@pytest.mark.parametrize("limit", ["", "0", "many", "1000"])
def test_affinity_limits_the_default(limit, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert count() == 8


@pytest.mark.parametrize(("quota", "expected"), [(3, 3), (20, 8)])
def test_a_quota_limits_only_the_default(quota, expected, monkeypatch):
    monkeypatch.setattr(cores, "_cpu_quota", lambda: quota)
    assert (count(), count(5)) == (expected, 5)


@pytest.mark.parametrize(
    "arguments", [(2,), (2, "openmp"), ({"openmp": 2},)], ids=["all", "named", "dict"]
)
def test_threadpoolctl_limits_only_the_default(arguments):
    with threadpool_limits(*arguments):
        assert (count(), count(3)) == (2, 3)
        with threadpool_limits(1):
            assert count() == 1
        assert count() == 2
    assert count() == 8


def test_a_limit_on_blas_is_none_on_the_kernel():
    with threadpool_limits(1, "blas"):
        assert count() == 8


def test_threadpoolctl_lists_the_kernel():
    with threadpool_limits(2):
        (own,) = [pool for pool in threadpool_info() if pool["internal_api"] == "glmfast"]
    assert (own["num_threads"], own["version"]) == (2, gf.__version__)


def test_a_limit_takes_the_place_of_the_variable_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with threadpool_limits(2):
        assert count() == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert count() == 5


def test_other_threads_inherit_the_main_threads_limit():
    def limit_for_a_while():
        with threadpool_limits(1):
            return count()

    with ThreadPoolExecutor(1) as pool:
        with threadpool_limits(2):
            assert pool.submit(count).result() == 2
            assert pool.submit(limit_for_a_while).result() == 1
        assert pool.submit(count).result() == 8


def test_limits_that_overlap_in_other_threads_are_their_own():
    kernel, all_inside = ThreadpoolController().select(internal_api="glmfast"), threading.Barrier(3)

    def limited(limit):
        with kernel.limit(limits=limit):
            all_inside.wait(30)
            inside = count()
            all_inside.wait(30)
        return inside, count()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(limited, [1, 2, None])) == [(1, 8), (2, 8), (8, 8)]
    assert count() == 8


def test_joblibs_workers_keep_to_their_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(cores.thread_count)()]) == [1]


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": "100000"}


QUOTAS = {
    "v2 container": ("0::/", {"cpu.max": "200000 100000"}, 2),
    "v2 without a quota": ("0::/", {"cpu.max": "max 100000"}, None),
    "a part of a core": ("0::/", {"cpu.max": "10000 100000"}, 1),
    "rounded up": ("0::/", {"cpu.max": "125000 50000"}, 3),
    "v2 service": ("0::/a.slice/b:c", {"a.slice/b:c/cpu.max": "400000 100000"}, 4),
    "the least above": (
        "0::/a/b/c",
        {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000", "a/b/c/cpu.max": "5000 1000"},
        3,
    ),
    "another group's": ("0::/a", {"b/cpu.max": "100000 100000"}, None),
    "v1 container": ("5:cpuset:/x\n4:cpu,cpuacct:/docker/f00", version_1(".", "200000"), 2),
    "v1 host": ("4:cpuacct,cpu:/job", version_1(".", "-1") | version_1("job", "350000"), 4),
    "v1 without a quota": ("4:cpu:/", version_1(".", "-1"), None),
    "v1 beside v2": ("1:cpu:/job\n0::/other", version_1("job", "100000"), 1),
    "cpuset is not cpu": ("3:cpuset:/job\n1:cpu:/", version_1("job", "100000"), None),
    "an empty file": ("0::/", {"cpu.max": ""}, None),
}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        pytest.param(*case, id=name)
        for name, case in QUOTAS.items()
        if os.name == "posix"  # a colon in a name
    ],
)
def test_the_quota_of_a_control_group(groups, files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.cpu_quota(tmp_path) == expected


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cores.cpu_quota(tmp_path) is None
