"""Clusters of network namespaces with shaped links, one rank in each. Needs root.

Each cluster has a switch of its own, at eth0 of its ranks. Some ranks also have eth1, on the switch between the
clusters. Routes join every eth0 to every other over those same links, so a library that knows nothing of clusters has
the use of them all. Nothing leads out of the lab.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from contenders import Host


@dataclass(frozen=True)
class Cluster:
    ranks: int
    inside: int  # Mbit/s of each rank's eth0.
    borders: tuple[int, ...]  # Mbit/s of eth1, for the first ranks.

    def nics(self, seat: int) -> dict[str, int]:
        return {"eth0": self.inside} | ({"eth1": self.borders[seat]} if seat < len(self.borders) else {})


def seats(clusters: Sequence[Cluster]) -> list[tuple[int, int]]:
    """By rank: its cluster, and its place in it."""
    return [(index, seat) for index, cluster in enumerate(clusters) for seat in range(cluster.ranks)]


def topology(clusters: Sequence[Cluster]) -> dict[str, object]:
    """For HETCCL_TOPOLOGY and hetccl plan. A shaped interface does not tell its speed."""
    hosts = []
    for index, seat in seats(clusters):
        networks = {"eth0": f"inside{index}", "eth1": "between"}
        nics = clusters[index].nics(seat).items()
        hosts.append({"nics": [{"name": name, "network": networks[name], "gbps": mbit / 1000} for name, mbit in nics]})
    return {
        "version": 1,
        "clusters": [{"vendor": "host", "label": f"cluster{index}"} for index in range(len(clusters))],
        "hosts": hosts,
        "ranks": [{"host": rank, "cluster": index} for rank, (index, _) in enumerate(seats(clusters))],
    }


def _run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def _address(nic: str, cluster: int, seat: int) -> str:
    return f"10.{cluster + 1}.0.{seat + 1}" if nic == "eth0" else f"10.0.{cluster + 1}.{seat + 1}"


def _connect(host: str, switch: str, nic: str, mbit: int, cluster: int, seat: int) -> None:
    bridge = f"inside{cluster}" if nic == "eth0" else "between"
    port = f"{nic}-{cluster}-{seat}"
    address = _address(nic, cluster, seat)
    _run(f"ip -n {switch} link add {port} up master {bridge} type veth peer name {nic} netns {host}")
    _run(f"ip -n {host} addr add {address}/16 dev {nic}")
    _run(f"ip -n {host} link set {nic} gso_max_segs 1 up")  # Packets of 1,500 bytes, as on a wire.
    _run(f"ip -n {host} route replace {address.rsplit('.', 2)[0]}.0.0/16 dev {nic} congctl cubic")
    burst = max(4096, 160 * mbit)  # About a millisecond, which a late timer would otherwise lose.
    for namespace, device in ((host, nic), (switch, port)):
        _run(f"tc -n {namespace} qdisc add dev {device} root tbf rate {mbit}mbit burst {burst} limit 4m")


def _route(host: str, clusters: Sequence[Cluster], cluster: int, seat: int) -> None:
    """A rank without eth1 sends and receives through one that has it."""
    _run(f"ip netns exec {host} sysctl -qw net.ipv4.ip_forward=1")
    borders = len(clusters[cluster].borders)
    for other, their_seat in seats(clusters):
        if other == cluster:
            continue
        theirs = _address("eth1", other, their_seat % len(clusters[other].borders))
        gateway = theirs if seat < borders else _address("eth0", cluster, seat % borders)
        source, target = _address("eth0", cluster, seat), _address("eth0", other, their_seat)
        _run(f"ip -n {host} route add {target} via {gateway} src {source} congctl cubic")


@contextmanager
def cluster_lab(clusters: Sequence[Cluster]) -> Iterator[list[Host]]:
    with ExitStack() as cleanup:

        def add_namespace(suffix: str) -> str:
            name = f"clusterlab{os.getpid()}{suffix}"
            if os.system(f"ip netns add {name}") != 0:
                print("skipped: making network namespaces needs root and iproute2", file=sys.stderr)
                sys.exit(77)
            cleanup.callback(_run, f"ip netns del {name}")
            return name

        switch = add_namespace("sw")
        for bridge in ["between", *(f"inside{index}" for index in range(len(clusters)))]:
            _run(f"ip -n {switch} link add {bridge} up type bridge")
        hosts = []
        for rank, (cluster, seat) in enumerate(seats(clusters)):
            host = add_namespace(f"h{rank}")
            _run(f"ip -n {host} link set lo up")
            for nic, mbit in clusters[cluster].nics(seat).items():
                _connect(host, switch, nic, mbit, cluster, seat)
            _route(host, clusters, cluster, seat)
            hosts.append(Host(host, _address("eth0", cluster, seat), {"HETCCL_CLUSTER": f"cluster{cluster}"}))
        yield hosts
