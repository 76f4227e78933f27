"""What both benchmarks do first."""

import os

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg  # noqa: F401  Registers a backend that does nothing.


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
