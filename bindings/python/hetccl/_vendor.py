"""The c10d backend of a device's vendor, which is the native library of a cluster of generic devices."""

from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from . import NAME


def backend_name(device: torch.device) -> str:
    """Empty if there is none."""
    name = dist.Backend.default_device_backend_map.get(device.type, "")
    return "" if name in (NAME, "fake") else name


def create(name: str, store: dist.Store, rank: int, size: int, timeout: timedelta) -> Any:
    built_in = getattr(dist, {"gloo": "ProcessGroupGloo"}.get(name, f"ProcessGroup{name.upper()}"), None)
    if built_in is not None:
        return built_in(store, rank, size) if name == "xccl" else built_in(store, rank, size, timeout)
    plugin = dist.Backend._plugins[name.upper()]
    if not plugin.extended_api:
        return plugin.creator_fn(store, rank, size, timeout)
    options = torch._C._distributed_c10d._DistributedBackendOptions()
    options.store = store
    options.group_rank = rank
    options.group_size = size
    options.timeout = timeout
    return plugin.creator_fn(options, None)
