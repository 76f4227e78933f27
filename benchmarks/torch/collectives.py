"""Times hetccl's collectives beside Gloo's, through Python, in alternating rounds of the same processes.

torchrun --nproc-per-node 2 benchmarks/torch/collectives.py
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from setup_rank import join

Call = Callable[..., object]


def ping_pong(tensor: torch.Tensor, group: dist.ProcessGroup) -> None:
    if (rank := dist.get_rank()) < 2:
        for transfer in (dist.send, dist.recv) if rank == 0 else (dist.recv, dist.send):
            transfer(tensor, 1 - rank, group)


def calls_for(size: int, device: torch.device) -> dict[str, Call]:
    """`size` is that of the larger side, in bytes of float32, as in nccl-tests."""
    ranks, is_root = dist.get_world_size(), dist.get_rank() == 0
    count = max(size // 4 // ranks, 1)
    whole, other, share = (torch.zeros(n, device=device) for n in (count * ranks, count * ranks, count))
    parts = [torch.zeros(count, device=device) for _ in range(ranks)]
    gather_single = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
    scatter_single = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)
    return {
        "all_reduce": partial(dist.all_reduce, whole),
        "all_reduce async": lambda group: dist.all_reduce(whole, group=group, async_op=True).wait(),
        "broadcast": partial(dist.broadcast, whole, 0),
        "reduce": partial(dist.reduce, whole, 0),
        "all_gather tensor": partial(gather_single, whole, share),
        "all_gather list": partial(dist.all_gather, parts, share),
        "reduce_scatter tensor": partial(scatter_single, share, whole),
        "reduce_scatter list": partial(dist.reduce_scatter, share, parts),
        "all_to_all": partial(dist.all_to_all_single, other, whole),
        "gather": partial(dist.gather, share, parts if is_root else None, 0),
        "scatter": partial(dist.scatter, share, parts if is_root else None, 0),
        "send and recv": partial(ping_pong, whole),
    }


def microseconds(call: Call, group: dist.ProcessGroup, repeats: int, device: torch.device) -> float:
    """For one call, on the slowest rank."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        call(group=group)
    torch.get_device_module(device).synchronize()
    elapsed = torch.tensor([time.perf_counter() - start], dtype=torch.float64)
    dist.all_reduce(elapsed, dist.ReduceOp.MAX)
    return float(elapsed.item() * 1e6 / repeats)


def compare(call: Call, groups: dict[str, dist.ProcessGroup], rounds: int, device: torch.device) -> dict[str, float]:
    """Each group's median over rounds of about 10 ms."""
    repeats = {}
    for name, group in groups.items():
        call(group=group)
        repeats[name] = max(1, int(10_000 / microseconds(call, group, 2, device)))
    times = [{name: microseconds(call, groups[name], repeats[name], device) for name in groups} for _ in range(rounds)]
    return {name: statistics.median(row[name] for row in times) for name in groups}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[8, 4 << 10, 256 << 10, 4 << 20, 64 << 20])
    parser.add_argument("--only", nargs="+", help="collectives, by the names in the output")
    parser.add_argument("--devices", nargs="+", default=["cpu"], help="one for each rank, or one for all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    device, groups = join(options.devices)
    nothing = groups.pop("fake")

    def report(line: str) -> None:
        if dist.get_rank() == 0:
            print(line, flush=True)

    cells = []
    report(f"{'collective':<22}{'bytes':>10}{'hetccl us':>12}{'Gloo us':>12}{'ratio':>8}")
    for size in options.sizes:
        for name, call in calls_for(size, device).items():
            if options.only is None or name in options.only:
                times = compare(call, groups, options.rounds, device)
                ratio = times["gloo"] / times["hetccl"]
                cells.append(({"collective": name, "bytes": size, **times}, ratio))
                report(f"{name:<22}{size:>10}{times['hetccl']:>12.1f}{times['gloo']:>12.1f}{ratio:>8.1f}")
    ratios = [ratio for _, ratio in cells]
    report(f"geometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")

    small = compare(calls_for(8, device)["all_reduce"], {"hetccl": groups["hetccl"], "fake": nothing}, 21, device)
    report(
        f"an 8-byte all_reduce takes {small['hetccl']:.2f} us; on a backend that does nothing, {small['fake']:.2f} us"
    )
    if options.json and dist.get_rank() == 0:
        results = {"version": 1, "cells_us": [cell for cell, _ in cells], "small_call_us": small}
        options.json.write_text(json.dumps(results, indent=1))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
