"""Creates the backend of one process group."""

import atexit
import functools
import inspect
import os
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist

from . import NAME, _build, _placement, _vendor

_world_device_id: torch.device | None = None
"""What init_process_group was given. Subgroups use it even where `create` has hidden it from PyTorch."""


def create(options: Any) -> Any:
    global _world_device_id
    binding = _binding()
    group, backend_string = _creation_in_progress()
    is_world = not options.global_ranks_in_group
    if is_world:
        _world_device_id = group.bound_device_id
    global_rank = options.group_rank if is_world else options.global_ranks_in_group[options.group_rank]
    placement = _placement.choose(group.bound_device_id or _world_device_id, global_rank)

    vendor = None
    if placement.device is not None and placement.is_generic:
        name = _vendor.backend_name(placement.device)
        vendor = binding.Vendor(name, functools.partial(_vendor.create, name))

    # DeviceMesh makes subgroups with split_group where a device is bound and with new_group elsewhere, and the two
    # would never meet. So unless all ranks would split, none may. Creation is a barrier between `set` and `check`.
    would_split = group.bound_device_id is not None and torch.accelerator.is_available()
    if is_world and not would_split:
        options.store.set("hetccl/unbound", "")
    backend = binding.create(
        store=options.store,
        rank=options.group_rank,
        size=options.group_size,
        timeout=options.timeout,
        setting=placement.setting,
        device=placement.device,
        exit_on_error=os.environ.get("HETCCL_EXIT_ON_ERROR", "").strip().lower() not in ("0", "off", "no", "false"),
        generic=vendor,
    )
    if is_world and would_split and options.store.check(["hetccl/unbound"]):
        group.bound_device_id = None
    # PyTorch must fill the group itself if it has other backends too, or is to wrap ours for debugging.
    alone = backend_string == NAME and dist.get_debug_level() != dist.DebugLevel.DETAIL
    return _under_our_name(group, backend) if alone else backend


@functools.cache
def _binding() -> ModuleType:
    binding = _build.load()
    atexit.register(binding.close_all)
    return binding


def _creation_in_progress() -> tuple[Any, str]:
    """The group that PyTorch is making, and its backend string. Its options lack them, at least in 2.11."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "_new_process_group_helper":
        frame = frame.f_back
    if frame is None:
        raise RuntimeError("hetccl: create groups with init_process_group, new_group or split_group")
    return frame.f_locals["pg"], frame.f_locals["backend"]


def _under_our_name(group: Any, backend: Any) -> Any:
    """A group to take the place of PyTorch's, whose name() would be "custom"."""
    named = _binding().named_group(group.get_group_store(), backend.rank(), backend.size())
    named.bound_device_id = group.bound_device_id
    named._set_default_backend(dist.ProcessGroup.BackendType.CUSTOM)
    for device_type in dist.Backend.backend_capability[NAME]:
        named._register_backend(torch.device(device_type), dist.ProcessGroup.BackendType.CUSTOM, backend)
    return named
