#!/usr/bin/env python3
"""Times all-to-all behind a switch with shallow queues (lab/netlab), against the bandwidth bound. Needs root.

hetccl has its default settings and is not told the link's rate. In hot-spot traffic host 0 receives four times as much
from each sender as the others do. The bound is the time of the busiest link at 1,514 bytes for each 1,448 of payload;
acknowledgements are not counted, though they cost up to 2.3% more.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from contenders import ELEMENT, ROOT, Host, Race, Times, add_common_arguments, percentile, wire_seconds

HOT_FACTOR = 4
TRAFFIC = ["uniform", "hot-spot"]


def tuned_mpi(alltoall: str, alltoallv: str, **more: str) -> Callable[[Race], Times]:
    choices = {"use_dynamic_rules": "1", "alltoall_algorithm": alltoall, "alltoallv_algorithm": alltoallv} | more
    return lambda race: race.open_mpi(**{f"coll_tuned_{name}": value for name, value in choices.items()})


CONTENDERS: dict[str, Callable[[Race], Times]] = {
    "hetccl": Race.hetccl,
    "unpaced": lambda race: race.hetccl(HETCCL_PACING="off"),
    "openmpi-linear": tuned_mpi("linear", "basic_linear"),
    "openmpi-pairwise": tuned_mpi("pairwise", "pairwise"),
    # MPI_Alltoallv has no such algorithm, so hot-spot traffic gets Open MPI's own choice.
    "openmpi-sync2": tuned_mpi("linear_sync", "ignore", alltoall_algorithm_max_requests="2"),
    "gloo": Race.gloo,
}


@dataclass(frozen=True)
class Lab:
    hosts: int
    mbit: int
    queue: str

    @staticmethod
    def parse(text: str) -> "Lab":
        if not (match := re.fullmatch(r"(\d+):(\d+):(\d+[km])", text.lower())):
            raise argparse.ArgumentTypeError(f"'{text}' is not HOSTS:MBIT:QUEUE, such as 8:100:32k")
        return Lab(int(match[1]), int(match[2]), match[3])

    @contextmanager
    def running(self) -> Iterator[str]:
        """Gives the namespaces' prefix. They last until netlab's input is closed."""
        shape = {"HOSTS": str(self.hosts), "MBIT": str(self.mbit), "QUEUE": self.queue}
        command = [str(ROOT / "lab/netlab"), "sh", "-c", "echo $NETLAB && exec cat"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=os.environ | shape, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as lab:
            assert lab.stdout and lab.stderr
            if not (prefix := lab.stdout.readline().strip()):
                sys.stderr.write(lab.stderr.read())
                sys.exit(lab.wait())
            yield prefix
            lab.communicate()


DEFAULT_LABS = ["8:100:32k", "4:100:32k", "12:50:32k", "8:25:32k", "8:100:16k", "8:100:128k", "8:100:4m"]


def switch_drops(prefix: str) -> int:
    command = ["tc", "-n", prefix.removesuffix("h") + "sw", "-s", "-json", "qdisc"]
    return sum(queue["drops"] for queue in json.loads(subprocess.check_output(command)))


def call_and_bound(lab: Lab, traffic: str, block: int) -> tuple[str, float]:
    count = block // ELEMENT
    busiest = wire_seconds((lab.hosts - 1) * block, 0, lab.mbit)
    if traffic == "uniform":
        return f"alltoall={count}", busiest
    row = [HOT_FACTOR * count] + [count] * (lab.hosts - 1)
    return f"alltoallv={','.join(map(str, row * lab.hosts))}", HOT_FACTOR * busiest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    labs = [Lab.parse(text) for text in DEFAULT_LABS]
    parser.add_argument("--labs", nargs="+", type=Lab.parse, default=labs, help=f"default: {' '.join(DEFAULT_LABS)}")
    parser.add_argument("--traffic", nargs="+", choices=TRAFFIC, default=TRAFFIC, help="default: both")
    parser.add_argument("--block", type=int, default=256 << 10, help="bytes for each pair; default: 256 KiB")
    add_common_arguments(parser, list(CONTENDERS), repeats=20)
    options = parser.parse_args()

    print("| hosts | Mbit/s | queue | traffic | contender | median, ms | median / bound | P95 / bound | drops a call |")
    print("|---" * 9 + "|")
    for lab in options.labs:
        with lab.running() as prefix:
            hosts = [Host(f"{prefix}{index}", f"192.0.2.{index + 1}") for index in range(lab.hosts)]
            for traffic in options.traffic:
                call, bound = call_and_bound(lab, traffic, options.block)
                for name in options.only:
                    before = switch_drops(prefix)
                    (seconds,) = CONTENDERS[name](Race(hosts, [call], options))
                    drops = (switch_drops(prefix) - before) / (options.repeats + 1)
                    cells = [lab.hosts, lab.mbit, lab.queue, traffic, name, f"{median(seconds) * 1e3:.1f}"]
                    cells += [f"{median(seconds) / bound:.3f}", f"{percentile(seconds, 95) / bound:.3f}", round(drops)]
                    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
