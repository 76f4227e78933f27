"""The C interface, for the modules that need more than a process group offers."""

import ctypes
import functools
import os
from ctypes import POINTER, byref, c_char, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import torch
import torch.distributed as dist

from . import _build, _placement


class _UniqueId(ctypes.Structure):
    _fields_ = (("internal", c_char * 128),)


class _Config(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("settings", POINTER(c_char_p)), ("count", c_size_t))


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(_build.LIBRARY))
    loaded.hetcclGetLastError.restype = c_char_p
    return loaded


def call(function: str, *arguments: Any) -> None:
    """A tensor stands for its address. Any other pointer or size must come as a type of ctypes."""
    passed = [c_void_p(each.data_ptr()) if isinstance(each, torch.Tensor) else each for each in arguments]
    if getattr(library(), function)(*passed) != 0:
        raise dist.DistBackendError(f"hetccl: {library().hetcclGetLastError(None).decode(errors='replace')}")


def unique_id() -> bytes:
    made = _UniqueId()
    call("hetcclGetUniqueId", byref(made))
    return bytes(made)


class Communicator:
    """Its owner closes it."""

    def __init__(self, meeting: bytes, rank: int, size: int, device: torch.device | str | None) -> None:
        if len(meeting) != ctypes.sizeof(_UniqueId):
            raise ValueError(f"hetccl: an invitation has {ctypes.sizeof(_UniqueId)} bytes, not {len(meeting)}")
        wanted = None if device is None else torch.device(device)
        if wanted is not None and wanted.type != "cpu" and wanted.index is None:
            wanted = torch.device(wanted.type, torch.accelerator.current_device_index())
        placement = _placement.choose(wanted, dist.get_rank() if dist.is_initialized() else 0)
        if placement.is_generic:
            raise ValueError(f"hetccl: experts and KV caches need a plugin's device, not {placement.setting}")
        self.device = placement.device or torch.device("cpu")
        self.is_host = placement.setting == "host"
        self._handle = c_void_p()
        config = _Config(ctypes.sizeof(_Config), (c_char_p * 2)(b"HETCCL_DEVICE", placement.setting.encode()), 1)
        identity = _UniqueId.from_buffer_copy(meeting)
        call("hetcclCommInitRankConfig", byref(self._handle), c_int(size), identity, c_int(rank), byref(config))
        self._process = os.getpid()

    def close(self, *, abort: bool) -> bool:
        """Says whether it did: a forked child must leave its parent's communicator alone."""
        handle, self._handle = self._handle, c_void_p()
        if os.getpid() != self._process:
            return False
        (library().hetcclCommAbort if abort else library().hetcclCommDestroy)(handle)
        return True

    @property
    def handle(self) -> c_void_p:
        if not self._handle:
            raise RuntimeError("hetccl: it has been closed")
        return self._handle

    def current_stream(self) -> c_void_p:
        return c_void_p(None if self.device.type == "cpu" else torch.cuda.current_stream(self.device).cuda_stream)

    def synchronize(self, stream: c_void_p) -> None:
        call("hetcclStreamSynchronize", self.handle, stream)

    def check_device(self, tensor: torch.Tensor, name: str) -> None:
        if tensor.device != self.device:
            raise ValueError(f"hetccl: {name} is on {tensor.device}, but this rank's device is {self.device}")
