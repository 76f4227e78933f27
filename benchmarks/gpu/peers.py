"""Peers and ceilings for run.py. Each prints one line of JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist

MIB = 1 << 20


def median_us(call: Callable[[], object], rounds: int, on_card: bool = True) -> float:
    times = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        call()
        if on_card:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e6


def pcie() -> None:
    """GB/s in each direction while both are busy."""
    size = 256 * MIB
    host = torch.empty(2, size, dtype=torch.uint8, pin_memory=True)
    card = torch.empty(2, size, dtype=torch.uint8, device="cuda")
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]

    def both_ways() -> None:
        for stream, (to, source) in zip(streams, [(host[0], card[0]), (card[1], host[1])], strict=True):
            with torch.cuda.stream(stream):
                to.copy_(source, non_blocking=True)

    print(json.dumps({"gbs": size / median_us(both_ways, 15) / 1e3}))


def ping_pong(tensor: torch.Tensor) -> None:
    """Gloo sends only host memory, so the data is forwarded through it."""
    peer = 1 - dist.get_rank()
    for sends in (peer == 1, peer == 0):
        if sends:
            dist.send(tensor.cpu(), peer)
        else:
            staged = torch.empty(tensor.shape)
            dist.recv(staged, peer)
            tensor.copy_(staged)


def gloo(collective: str, *sizes: str) -> None:
    """Microseconds by size: a send between CUDA ranks, or an AllReduce between a CUDA rank and a host rank."""
    dist.init_process_group("gloo")
    on_card = collective == "send" or dist.get_rank() == 0
    call, trips = (ping_pong, 2) if collective == "send" else (dist.all_reduce, 1)
    times = {}
    for size in map(int, sizes):
        tensor = torch.zeros(size // 4, device="cuda" if on_card else "cpu")
        dist.barrier()
        times[size] = median_us(partial(call, tensor), 3 if size > 16 * MIB else 21, on_card) / trips
    if dist.get_rank() == 0:
        print(json.dumps(times))
    dist.destroy_process_group()


def cupy_calls() -> None:
    """CuPy's own NCCL calls, checked. Gloo only carries the id."""
    import cupy  # type: ignore[import-not-found]
    from cupy.cuda import nccl  # type: ignore[import-not-found]

    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    values = cupy.full(1 << 20, rank + 1, dtype=cupy.float32)
    gathered = cupy.empty((size, values.size), dtype=cupy.float32)
    ids = [nccl.get_unique_id() if rank == 0 else None]
    dist.broadcast_object_list(ids)
    comm = nccl.NcclCommunicator(size, ids[0], rank)
    comm.allGather(values.data.ptr, gathered.data.ptr, values.size, nccl.NCCL_FLOAT32, 0)
    comm.allReduce(values.data.ptr, values.data.ptr, values.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, 0)
    right = bool((values == size * (size + 1) // 2).all() and (cupy.arange(1, size + 1) == gathered.T).all())
    comm.destroy()
    print(json.dumps({"right": right}))
    dist.destroy_process_group()


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"pcie": pcie, "gloo": gloo, "cupy": cupy_calls}
    commands[sys.argv[1]](*sys.argv[2:])
