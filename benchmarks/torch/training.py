"""Times a Llama training step on hetccl, on Gloo and with no communication at all, in alternating rounds.

    torchrun --nproc-per-node 2 benchmarks/torch/training.py

The batch is one short sequence for each rank, so that the step is heavy in communication.
"""

import argparse
import gc
import json
import os
import statistics
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg  # noqa: F401  Registers a backend that does nothing.
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import llama


def join(devices: list[str]) -> tuple[torch.device, dict[str, dist.ProcessGroup]]:
    """Returns this rank's device, and a group of all ranks for each backend."""
    rank = int(os.environ["LOCAL_RANK"])
    device = torch.device(devices[rank % len(devices)])
    if device.type == "cpu":
        os.environ.setdefault("HETCCL_DEVICE", "host")
    else:
        torch.accelerator.set_device_index(device.index or 0)
        torch.zeros(1, device=device)
        os.environ.setdefault("HETCCL_CLUSTER", str(rank))  # As if each card were another vendor's.
    dist.init_process_group("hetccl")
    return device, {"hetccl": dist.group.WORLD, **{name: dist.new_group(backend=name) for name in ("gloo", "fake")}}


def step_times(options: argparse.Namespace, group: dist.ProcessGroup, device: torch.device) -> list[float]:
    shape = llama.SHAPES[options.model]
    torch.set_default_dtype(getattr(torch, options.dtype))
    with device:
        model = llama.llama(shape)
    torch.set_default_dtype(torch.float32)
    if options.parallel == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(
            model, process_group=group, gradient_as_bucket_view=True, init_sync=False
        )
        if dist.get_backend(group) == "fake":  # Its Futures hold nothing that DDP could use.
            model.register_comm_hook(None, noop_hook)
    else:
        mesh = DeviceMesh.from_group(group, device.type)
        for part in [*(layer for layer in model if isinstance(layer, llama.Block)), model]:
            fully_shard(part, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    inputs, targets = (part.to(device) for part in llama.batch(shape, dist.get_rank(), 1, options.tokens))

    times = []
    for _ in range(options.steps + 2):
        dist.barrier()
        start = time.perf_counter()
        llama.loss(model(inputs), targets).backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.get_device_module(device).synchronize()
        dist.barrier()
        times.append(time.perf_counter() - start)
    return times[2:]  # DDP rebuilds its buckets in the second step.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=llama.SHAPES, default="small")
    parser.add_argument("--parallel", choices=["ddp", "fsdp"], default="ddp")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--tokens", type=int, default=16)
    parser.add_argument("--devices", nargs="+", default=["cpu"], help="one for each rank, or one for all")
    parser.add_argument("--steps", type=int, default=6, help="in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    device, groups = join(options.devices)

    times: dict[str, list[float]] = {name: [] for name in groups}
    for _ in range(options.rounds):
        for name, group in groups.items():
            times[name] += step_times(options, group, device)
            gc.collect()
            if device.type != "cpu":
                torch.accelerator.empty_cache()
    step = {name: statistics.median(values) for name, values in times.items()}

    if dist.get_rank() == 0:
        print(f"{options.model}, {options.parallel}, {options.dtype}, {options.tokens} tokens on each rank")
        for name in ("hetccl", "gloo"):
            print(f"{name}: {step[name] * 1e3:.1f} ms, {1 - step['fake'] / step[name]:.0%} exposed communication")
        print(f"no communication: {step['fake'] * 1e3:.1f} ms")
        print(f"hetccl's step is {1 - step['hetccl'] / step['gloo']:.0%} shorter than Gloo's")
        if options.json:
            results = {"version": 1, "options": vars(options), "step_seconds": step}
            options.json.write_text(json.dumps(results, indent=1, default=str))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
