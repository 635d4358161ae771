"""How a report's time grows, and a sweep on a real Slurm."""

import contextlib
import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.processes import NO_EXTRAS, rlrun_command, rlrun_train
from rlrun.config.dicts import with_values
from rlrun.config.parsing.yaml_files import to_yaml
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import last_logged_step
from tests.helpers import differences

# The daemons and their clients talk over loopback alone.
_SLURM_CONF = """
ClusterName=trial
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def report_scaling() -> dict[str, Any]:
    """Seconds for `rlrun report` on 100 and on 1,000 copies of one run, in groups of 5 seeds."""
    seconds = {}
    with rlrun_train("env=cartpole") as original:
        original.finish()
        for count in (100, 1000):
            folder = original.folder.with_name(str(count))
            for number in range(count):
                run = RunFolder(
                    shutil.copytree(
                        original.folder, folder / str(number), ignore=shutil.ignore_patterns("checkpoints")
                    )
                )
                values = {"seed": number % 5, "runner.epochs": 1 + number // 5}
                run.config_path.write_text(to_yaml(with_values(run.read_config().unchecked, values)))
            seconds[count] = [_seconds_of("report", str(folder)) for _ in range(3)]
    return {"ratio": round(median(seconds[1000]) / median(seconds[100]), 1), "seconds": seconds}


def _seconds_of(*words: str) -> float:
    start = time.monotonic()
    subprocess.run(rlrun_command(*words), check=True, capture_output=True)
    return round(time.monotonic() - start, 1)


def slurm_requeue() -> dict[str, Any]:
    """Two jobs on a one-node Slurm, each requeued in mid-run. It needs root, slurm-wlm and munge."""
    words = "env=take_cover", "wrapper=rnd", "num_envs=4", "steps=8192", "threads=1", *NO_EXTRAS
    # The warning that Slurm gives before a time limit or a pre-emption, and a requeue by the operator.
    blows = {"seed=0": ["scancel", "--signal=USR2"], "seed=1": ["scontrol", "requeue"]}
    launcher = "hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1"
    with tempfile.TemporaryDirectory() as name, _one_node_slurm(Path(name)):
        sweep, jobs = Path(name, "sweep"), {}
        command = rlrun_command("train", "-m", *words, "seed=0,1", *launcher, f"run_dir={sweep}", "--json")
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        try:
            _wait_until(lambda: all(last_logged_step(RunFolder(sweep / job)) >= 1024 for job in blows))
            ids = sorted(_output("squeue", "-h", "-o", "%i").split())
            for blow, job_id in zip(blows.values(), ids, strict=True):
                _output(*blow, job_id)
            answer = json.loads(process.communicate(timeout=900)[0])
        finally:
            process.kill()
        for (job, blow), job_id, row in zip(blows.items(), ids, answer["runs"], strict=True):
            facts = dict(
                each.partition("=")[::2] for each in _output("scontrol", "show", "job", job_id).split()
            )
            with rlrun_train(*words, job) as whole:
                whole.finish()
                jobs[job] = {
                    "struck_by": " ".join(blow),
                    "status": row["status"],
                    "restarts": int(facts["Restarts"]),
                    "checkpoints": RunFolder(sweep / job).checkpoints.steps(),
                    "equal": not differences(whole.folder, sweep / job),
                }
        return {"slurm": _output("sinfo", "--version").strip(), "jobs": jobs}


def _output(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.1)


@contextlib.contextmanager
def _one_node_slurm(folder: Path) -> Iterator[None]:
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(_SLURM_CONF.format(host=host, user=getpass.getuser(), folder=folder))
    _output("mungekey", "--create", f"--keyfile={folder}/munge.key")
    munge = (
        f"--{option}={folder}/munge.{option.removesuffix('-file')}"
        for option in ("socket", "key-file", "pid-file", "seed-file")
    )
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    with contextlib.ExitStack() as stack:
        stack.callback(os.environ.pop, "SLURM_CONF")
        for command in (["munged", "--foreground", "--force", *munge], ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)
            _wait_until((folder / "munge.socket").exists)
        _wait_until(lambda: _output("sinfo", "-h", "-o", "%t").strip() == "idle")
        yield


ROWS = {row.__name__: row for row in (report_scaling, slurm_requeue)}
