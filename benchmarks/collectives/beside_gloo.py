"""A rank that times hetccl's PyTorch backend beside Gloo. bench.py starts it.

usage: hetccl run ... beside_gloo.py LIBRARY DEVICES TRANSPORTS SECONDS COLLECTIVE TYPE BYTES [COLLECTIVE TYPE BYTES]...
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg  # noqa: F401  Registers a backend that does nothing.
from torch_calls import IN_PLACE, LIST_INPUTS, LIST_OUTPUTS, Tensors, call_of

Step = Callable[[], object]


class Arena:
    """That of beside_gloo.cpp, which takes the turns and checks the results."""

    def __init__(self, library: str, devices: str, transports: str) -> None:
        self.library = ctypes.CDLL(library)
        self.library.arenaOpen.restype = c_void_p
        self.library.arenaPrepare.restype = c_char_p
        self.session = c_void_p(self.library.arenaOpen(devices.encode(), transports.encode()))
        self.callbacks: list[object] = []

    def prepare(self, collective: str, datatype: str, size: int) -> Any:
        task = collective.encode(), datatype.encode(), c_size_t(size), c_bool(collective in IN_PLACE)
        return json.loads(self.library.arenaPrepare(self.session, *task))

    def add(self, name: str, run: Callable[[int], None], *meet_load_unload: Step | None) -> None:
        callbacks = [CFUNCTYPE(None, c_int)(run), *(step and CFUNCTYPE(None)(step) for step in meet_load_unload)]
        self.callbacks += callbacks
        self.library.arenaAdd(self.session, name.encode(), *callbacks)

    def compare(self, seconds: float) -> None:
        self.library.arenaCompare(self.session, c_double(seconds))
        self.callbacks.clear()

    def close(self) -> None:
        self.library.arenaClose(self.session)


def view(address: int, count: int, dtype: torch.dtype) -> torch.Tensor:
    """Of the arena's memory."""
    return torch.frombuffer((ctypes.c_char * ((count + 1) * dtype.itemsize)).from_address(address), dtype=dtype)[:count]


def copy_each(targets: list[torch.Tensor], sources: list[torch.Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


def repeat(call: Step, device: torch.device, calls: int) -> None:
    for _ in range(calls):
        call()
    if device.type != "cpu":
        torch.accelerator.synchronize()


def add_contenders(
    arena: Arena, groups: dict[str, dist.ProcessGroup], device: torch.device, form: str, datatype: str, size: int
) -> None:
    collective = form.partition("-")[0]
    layout = arena.prepare(collective, datatype, size)

    def parts(side: str, shares: list[int] | None) -> list[torch.Tensor]:
        whole = view(layout[side], layout[f"{side}_count"], getattr(torch, datatype))
        return list(whole.split(shares)) if shares and whole.numel() else [whole]

    given = parts("input", layout["sent"] if form in LIST_INPUTS else None)
    results = parts("output", layout["received"] if form in LIST_OUTPUTS else None)
    if collective in IN_PLACE:  # The side that this rank has.
        given = results = [max(given[0], results[0], key=len)]
    outputs = [torch.empty_like(part, device=device) for part in results]
    inputs = outputs if given is results else [torch.empty_like(part, device=device) for part in given]
    tensors = Tensors(inputs, outputs, layout["sent"], layout["received"])
    load, unload = partial(copy_each, outputs + inputs, results + given), partial(copy_each, results, outputs)

    def run_on(backend: str) -> Callable[[int], None]:
        return partial(repeat, call_of(form, tensors, groups[backend]), device)

    arena.add("hetccl", run_on("hetccl"), None, load, unload)
    arena.add("peer", run_on("gloo"), partial(dist.barrier, groups["gloo"]), load, unload)
    if size <= 8 and collective in IN_PLACE:  # For other calls, that backend copies.
        arena.add("PyTorch alone", run_on("fake"), None, None, None)


def join(setting: str, transports: str) -> tuple[torch.device, dict[str, dist.ProcessGroup]]:
    os.environ.update(HETCCL_DEVICE=setting, HETCCL_TRANSPORT=transports, HETCCL_NATIVE="off")
    kind, _, index = setting.partition(":")
    device = torch.device("cuda", int(index or 0)) if kind in ("cuda", "hip") else torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
        os.environ["HETCCL_DEVICE"] = f"{kind}:{device.index}"
    dist.init_process_group("hetccl")
    return device, {"hetccl": dist.group.WORLD, **{name: dist.new_group(backend=name) for name in ("gloo", "fake")}}


def fail(unraisable: Any) -> None:
    """ctypes would carry on after an exception in a callback."""
    sys.__unraisablehook__(unraisable)
    os._exit(1)


def main(library: str, devices: str, transports: str, seconds: str, *cells: str) -> None:
    sys.unraisablehook = fail
    arena = Arena(library, devices, transports)
    settings = devices.split(",")
    device, groups = join(settings[int(os.environ["RANK"]) % len(settings)], transports)
    for form, datatype, size in zip(cells[::3], cells[1::3], cells[2::3], strict=True):
        add_contenders(arena, groups, device, form, datatype, int(size))
        arena.compare(float(seconds))
    dist.destroy_process_group()
    arena.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
