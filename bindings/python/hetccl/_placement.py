"""Chooses a rank's device. A communicator is made inside init_process_group, before any tensor can tell."""

import os
from dataclasses import dataclass

import torch

from ._build import PACKAGE

GENERIC = "torch-"


@dataclass(frozen=True)
class Placement:
    setting: str
    """The library's name for the device, as in HETCCL_DEVICE."""
    device: torch.device | None = None
    """Where the rank's tensors lie. None if that is host memory, and the rank's device is not driven by PyTorch."""

    @property
    def is_generic(self) -> bool:
        return self.setting.startswith(GENERIC)


def choose(device_id: torch.device | None, global_rank: int) -> Placement:
    if setting := os.environ.get("HETCCL_DEVICE", "").strip().lower():
        return _named(setting, device_id, global_rank)
    device = device_id or _likely_device(global_rank)
    if device.type == "cpu":
        return Placement("host")
    has_plugin = device.type == "cuda" and (PACKAGE / "lib" / "hetccl" / f"libhetccl-{_gpu_plugin()}.so").exists()
    return Placement(f"{_gpu_plugin() if has_plugin else GENERIC + device.type}:{device.index}", device)


def _gpu_plugin() -> str:
    """The plugin behind what this PyTorch calls `cuda`."""
    return "hip" if torch.version.hip else "cuda"


def _accelerator() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


def _named(setting: str, device_id: torch.device | None, global_rank: int) -> Placement:
    name, colon, number = setting.partition(":")
    if name in ("host", "cpu"):
        return Placement("host")
    if name == GENERIC + "cpu":
        return Placement(setting, torch.device("cpu"))
    if name != _gpu_plugin() and not name.startswith(GENERIC):
        return Placement(setting)
    kind = name.removeprefix(GENERIC) if name.startswith(GENERIC) else "cuda"
    accelerator = _accelerator()
    if accelerator is None or accelerator.type != kind:
        raise ValueError(f"hetccl: HETCCL_DEVICE is {setting}, but PyTorch finds no {kind} device")
    if colon and not number.strip().isdecimal():
        raise ValueError(f"hetccl: HETCCL_DEVICE is {setting}, but needs a number after its colon")
    index = int(number) if colon else (device_id or _likely_device(global_rank)).index or 0
    return Placement(f"{name}:{index}", torch.device(kind, index))


def _likely_device(global_rank: int) -> torch.device:
    """The device that the script has selected, or else the one that scripts select right after init_process_group."""
    accelerator = _accelerator()
    if accelerator is None:
        return torch.device("cpu")
    count = torch.accelerator.device_count()
    usual = int(os.environ.get("LOCAL_RANK", global_rank % count))
    module = torch.get_device_module(accelerator)
    if not getattr(module, "is_initialized", lambda: False)():
        return torch.device(accelerator.type, usual) if usual < count else torch.device("cpu")
    # Device 0 is also current in a script that has moved its model to another without ever selecting that.
    current = torch.accelerator.current_device_index()
    reserved = torch.accelerator.memory_reserved
    moved = current == 0 and usual < count and reserved(usual) > reserved(0)
    return torch.device(accelerator.type, usual if moved else current)
