#!/usr/bin/env python3
"""Times large collectives over two clusters with shaped links, against the bound of the busiest link. Needs root.

The bound holds for any algorithm that keeps a cluster's own traffic on its own network: the least bytes that must cross
between the clusters or move inside one, spread perfectly over the NICs. It counts what the links count: 1,514 bytes for
each 1,448 of payload, and 66 in the other direction for every second packet. The strict bound leaves those
acknowledgements out, since they may ride on data. `Own` is the same call in the slower cluster alone.
"""

import argparse
import json
import signal
import sys
import tempfile
from collections.abc import Sequence
from statistics import median

from cluster_lab import Cluster, cluster_lab, topology
from contenders import ELEMENT, Host, Race, Times, add_common_arguments, wire_seconds

COLLECTIVES = ["allreduce", "reducescatter", "allgather"]
CONTENDERS = ["hetccl", "unpipelined", "own", "openmpi", "gloo"]

# The inside of each cluster takes 80 to 90% of the time of the stage between them.
LAYOUTS = {
    "equal": [Cluster(4, 70, (10, 10, 10, 10)), Cluster(4, 70, (10, 10, 10, 10))],
    "unequal-ranks": [Cluster(4, 70, (10, 10, 10, 10)), Cluster(2, 45, (20, 20))],
    "unequal-nics": [Cluster(4, 70, (30, 10)), Cluster(3, 60, (20, 10, 10))],
}


def bound(clusters: Sequence[Cluster], collective: str, size: int, acknowledged: bool) -> float:
    def link(one_way: float, other_way: float, mbit: int) -> float:
        return wire_seconds(max(one_way, other_way), min(one_way, other_way) * acknowledged, mbit)

    seconds = []
    for cluster in clusters:
        own = size * cluster.ranks / sum(each.ranks for each in clusters)
        outward, inward = (size, size) if collective == "allreduce" else (own, size - own)
        inside = size * (cluster.ranks - 1) / cluster.ranks * (2 if collective == "allreduce" else 1)
        seconds += [link(outward, inward, sum(cluster.borders)), link(inside, inside, cluster.inside)]
    return max(seconds)


def race(hosts: Sequence[Host], options: argparse.Namespace) -> Race:
    counts = {name: options.size // ELEMENT // (1 if name == "allreduce" else len(hosts)) for name in options.calls}
    return Race(hosts, [f"{name}={count}" for name, count in counts.items()], options)


def time_contender(name: str, clusters: Sequence[Cluster], hosts: list[Host], options: argparse.Namespace) -> Times:
    if name == "openmpi":
        return race(hosts, options).open_mpi()
    if name == "gloo":
        return race(hosts, options).gloo()
    if name == "own":
        parts = [hosts[: clusters[0].ranks], hosts[clusters[0].ranks :]]
        alone = [race(part, options).hetccl(HETCCL_IFNAME="eth0") for part in parts]
        return [max(times, key=median) for times in zip(*alone, strict=True)]
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(topology(clusters), file)
        file.flush()
        return race(hosts, options).hetccl(HETCCL_TOPOLOGY=file.name, HETCCL_PIPELINE=str(int(name == "hetccl")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS), help="default: all")
    parser.add_argument("--calls", nargs="+", choices=COLLECTIVES, default=COLLECTIVES, help="default: all")
    parser.add_argument("--size", type=int, default=6 << 20, help="bytes of the whole vector; default: 6 MiB")
    parser.add_argument("--topology", action="store_true", help="print the first layout's file for hetccl plan")
    add_common_arguments(parser, CONTENDERS, repeats=3)
    options = parser.parse_args()
    if options.topology:
        return print(json.dumps(topology(LAYOUTS[options.layouts[0]])))

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # So that the lab is taken down.
    print("| layout | collective | contender | median, s | of the bound | of the strict bound |\n" + "|---" * 6 + "|")
    for layout in options.layouts:
        clusters = LAYOUTS[layout]
        with cluster_lab(clusters) as hosts:
            medians = {name: list(map(median, time_contender(name, clusters, hosts, options))) for name in options.only}
        for index, collective in enumerate(options.calls):
            for name, seconds in medians.items():
                bounds = [bound(clusters, collective, options.size, acknowledged) for acknowledged in (True, False)]
                shares = [f"{least / seconds[index]:.1%}" for least in bounds]
                if name == "own":
                    mixed = medians.get("hetccl")
                    shares = [f"hetccl has {seconds[index] / mixed[index]:.1%} of it" if mixed else "", ""]
                print(f"| {layout} | {collective} | {name} | {seconds[index]:.3f} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
