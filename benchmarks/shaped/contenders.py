"""Times the same calls with hetccl, Open MPI and Gloo, on one rank in each of some network namespaces.

Every call follows a barrier, is checked, and takes the time of its slowest rank. The first of each kind is left out.
"""

import argparse
import json
import math
import secrets
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
ELEMENT = 4  # float32

# What a shaped link counts: a full TCP segment with timestamps, its Ethernet frame, and a bare acknowledgement.
SEGMENT, FRAME, ACKNOWLEDGEMENT = 1448, 1514, 66

Times = list[list[float]]  # Seconds, by call and repeat.


def wire_seconds(payload: float, opposite: float, mbit: float) -> float:
    """The time of one direction of a link, which also acknowledges every second segment of the `opposite` bytes."""
    return (payload * FRAME + opposite * ACKNOWLEDGEMENT / 2) / SEGMENT * 8 / (mbit * 1e6)


def percentile(seconds: Sequence[float], percent: int) -> float:
    return sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]


def add_common_arguments(parser: argparse.ArgumentParser, contenders: Sequence[str], repeats: int) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=contenders, default=contenders, help="default: all")
    add("--repeats", type=int, default=repeats, help=f"timed calls of each kind; default: {repeats}")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add("--python", type=Path, default=Path.home() / ".cache/hetccl/venv/bin/python", help="one that has PyTorch")


@dataclass(frozen=True)
class Host:
    """A namespace, which all the others reach at the address of its eth0."""

    namespace: str
    address: str
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Race:
    hosts: Sequence[Host]
    calls: Sequence[str]  # Each is COLLECTIVE=COUNT, or alltoallv= with every sender's row of counts.
    options: argparse.Namespace

    def hetccl(self, **settings: str) -> Times:
        job = {"HETCCL_ROOT": self.hosts[0].address, "HETCCL_TOKEN": secrets.token_hex(), "HETCCL_IFNAME": "eth*"}
        job |= {"HETCCL_TIMEOUT": "30", "WORLD_SIZE": str(len(self.hosts))} | settings
        commands = []
        for rank, host in enumerate(self.hosts):
            own = job | {"RANK": str(rank), "HETCCL_HOSTID": f"host{rank}", **host.settings}
            variables = [f"{name}={value}" for name, value in own.items()]
            commands.append(["ip", "netns", "exec", host.namespace, "env", *variables, self._program(), "hetccl"])
        return self._run(commands)

    def open_mpi(self, **parameters: str) -> Times:
        names = [host.namespace for host in self.hosts]
        mca = {"plm_rsh_agent": str(HERE / "enter_namespace"), "plm_rsh_no_tree_spawn": "1", "routed": "direct"}
        mca |= {"if_base_do_not_resolve": "1", "oob_tcp_if_include": "eth0", "btl_tcp_if_include": "eth0"}
        mca |= {"pml": "ob1", "btl": "self,tcp", "mpi_yield_when_idle": "1", "rtc": "^hwloc"} | parameters
        command = ["ip", "netns", "exec", names[0], "mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none"]
        command += [word for parameter in mca.items() for word in ("--mca", *parameter)]
        return self._run([[*command, "--host", ",".join(names), "-n", str(len(names)), self._program(), "mpi"]])

    def gloo(self) -> Times:
        names = ",".join(host.namespace for host in self.hosts)
        return self._run([[str(self.options.python), "-W", "ignore", str(HERE / "gloo_calls.py"), names]])

    def _program(self) -> str:
        return str(self.options.build.absolute() / "bin/shaped-calls")

    def _run(self, commands: list[list[str]]) -> Times:
        arguments = [str(self.options.repeats + 1), *self.calls]
        started = [
            subprocess.Popen(command + arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
            for command in commands
        ]
        try:
            ranks = [json.loads(line) for process in started for line in process.communicate()[0].splitlines()]
        finally:
            for process in started:
                process.terminate()
        if len(ranks) != len(self.hosts) or any(process.returncode for process in started):
            raise SystemExit("a rank failed")
        return [[max(repeat) for repeat in zip(*call, strict=True)][1:] for call in zip(*ranks, strict=True)]
