import pytest

from rlrun.system import machine
from tests.helpers import write

JOB = "slurm/uid_1/job_7"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (f"0::/{JOB}/step_0", {f"{JOB}/memory.max": "1000000", f"{JOB}/cpu.max": "200000 100000"}),
        (
            f"5:memory:/{JOB}/step_0\n3:cpu,cpuacct:/{JOB}\n0::/",
            {
                f"memory/{JOB}/memory.limit_in_bytes": "1000000",
                f"memory/{JOB}/step_0/memory.limit_in_bytes": "9223372036854771712",
                f"cpu,cpuacct/{JOB}/cpu.cfs_quota_us": "200000",
                f"cpu,cpuacct/{JOB}/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_jobs_limits_are_read_from_its_control_groups(tmp_path, monkeypatch, membership, files):
    for name, content in {"membership": membership, **files}.items():
        write(name, content + "\n")
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert (machine.usable_cores(), machine.usable_memory()) == (2, 1_000_000)
