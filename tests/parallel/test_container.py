import os

import pytest

from hopstack import cli
from hopstack.runtime.parallel import container, threads
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.store.memory import available_memory

MB = 10**6
USED = "{0}active_anon 60000000\n{0}inactive_anon 40000000\n{0}active_file 450000000\n"
V1 = {
    "memory/memory.limit_in_bytes": 600 * MB,
    "memory/memory.stat": "active_anon 0\n" + USED.format("total_"),
    "cpu/cpu.cfs_quota_us": 50_000,
    "cpu/cpu.cfs_period_us": 100_000,
}
V2 = {"memory.max": 600 * MB, "memory.stat": USED.format(""), "cpu.max": "50000 100000"}
UNLIMITED = {"job/step/memory.max": "max", "job/step/cpu.max": "max 100000"}
# What /proc/self/cgroup says, and the files under the mount.
LIMITED = {
    "version 1": ("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n", V1),
    "version 2": ("0::/\n", V2),
    "a batch job": ("0::/job/step\n", {f"job/{name}": V2[name] for name in V2} | UNLIMITED),
}


@pytest.fixture
def within(tmp_path, monkeypatch):
    def within(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))
        monkeypatch.setattr(container, "_MOUNT", tmp_path)
        monkeypatch.setattr(container, "_MEMBERSHIP", tmp_path / "membership")

    return within


@pytest.mark.parametrize("kind", LIMITED)
def test_a_containers_limits_hold_and_its_mapped_pages_count_as_free(within, kind, monkeypatch):
    within(*LIMITED[kind])
    assert available_memory() == 500 * MB
    assert MemoryBudget().budget() == 300 * MB
    monkeypatch.setattr(threads, "threadpool_info", lambda: [{"num_threads": 64}])
    assert threads.thread_count.__wrapped__() == 1

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "environ", {})
    cli._keep_to_the_quota(["fit", "--ray=local"])
    assert not os.environ
    cli._keep_to_the_quota(["fit"])
    assert os.environ == {"OMP_NUM_THREADS": "1"}


def test_a_group_may_have_no_limit(within):
    within("2:cpu:/\n0::/job/step\n", UNLIMITED | V1 | {"cpu/cpu.cfs_quota_us": -1})
    assert container.cpu_quota() is None
    assert not list(container.memory_limits())
