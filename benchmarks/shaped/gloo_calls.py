"""usage: gloo_calls.py NAMESPACE,... REPEATS COLLECTIVE=COUNT[,COUNT...]...

What shaped-calls does, for PyTorch's Gloo. It forks a rank for each network namespace, so PyTorch is loaded only once.
"""

import ctypes
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable

import torch
import torch.distributed as dist


def prepare(text: str, rank: int, ranks: int) -> tuple[Callable[[], object], torch.Tensor, torch.Tensor]:
    """The call, its output, and what that must hold afterwards. Each rank gives its own number."""
    name, _, numbers = text.partition("=")
    counts = [int(number) for number in numbers.split(",")]

    def own(count: int) -> torch.Tensor:
        return torch.full((count,), float(rank))

    if name in ("allreduce", "reducescatter"):
        output, whole = own(counts[0]), own(counts[0] * ranks if name == "reducescatter" else 0)
        total = torch.full_like(output, sum(range(ranks)))
        if name == "allreduce":
            return lambda: dist.all_reduce(output), output, total
        return lambda: dist.reduce_scatter_tensor(output, whole), output, total

    matrix = counts if name == "alltoallv" else counts * ranks**2
    sends, receives = matrix[rank * ranks : (rank + 1) * ranks], matrix[rank::ranks]
    source, output = own(counts[0] if name == "allgather" else sum(sends)), own(sum(receives))
    senders = torch.arange(float(ranks)).repeat_interleave(torch.tensor(receives))
    if name == "allgather":
        return lambda: dist.all_gather_into_tensor(output, source), output, senders
    return lambda: dist.all_to_all_single(output, source, receives, sends), output, senders


def time_call(text: str, repeats: int) -> list[float]:
    seconds = []
    for _ in range(repeats):
        issue, output, expected = prepare(text, dist.get_rank(), dist.get_world_size())
        dist.barrier()
        start = time.perf_counter()
        issue()
        seconds.append(time.perf_counter() - start)
        dist.barrier()
        if not torch.equal(output, expected):
            raise RuntimeError(f"wrong result of {text}")
    return seconds


def run_rank(namespaces: list[str], rank: int, store: str) -> None:
    with open(f"/run/netns/{namespaces[rank]}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
            raise OSError(ctypes.get_errno(), f"cannot enter {namespaces[rank]}")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", world_size=len(namespaces), rank=rank)
    times = [time_call(text, int(sys.argv[2])) for text in sys.argv[3:]]
    os.write(sys.stdout.fileno(), f"{json.dumps(times)}\n".encode())
    dist.destroy_process_group()


def main() -> int:
    namespaces = sys.argv[1].split(",")
    os.environ["GLOO_SOCKET_IFNAME"] = "eth0"
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        ranks = [fork.Process(target=run_rank, args=(namespaces, i, f"{folder}/store")) for i in range(len(namespaces))]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
    return any(rank.exitcode for rank in ranks)


if __name__ == "__main__":
    sys.exit(main())
