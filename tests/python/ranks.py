"""Runs a function on several ranks. They are forked from this process, so that PyTorch is imported only once."""

import faulthandler
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Any other check would leave CUDA unusable after a fork.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import torch
import torch.distributed as dist

PATIENCE = 120

HOST = {"HETCCL_DEVICE": "host"}
GENERIC = {"HETCCL_DEVICE": "torch-cpu"}
CUDA = {"HETCCL_DEVICE": "hip:0" if torch.version.hip else "cuda:0"}
GENERIC_CUDA = {"HETCCL_DEVICE": "torch-cuda:0", "NCCL_SOCKET_IFNAME": "lo"}

needs_cuda = [pytest.mark.cuda, pytest.mark.skipif(torch.cuda.device_count() == 0, reason="there is no GPU")]

CUDA_AND_HOST = pytest.param([CUDA, HOST], id="cuda+host", marks=needs_cuda)
GENERIC_AND_HOST = pytest.param([GENERIC, GENERIC, HOST], id="generic+host")
LAYOUTS = [
    pytest.param([HOST] * 3, id="host"),
    pytest.param([HOST | {"HETCCL_HOSTID": name} for name in "aab"], id="two-machines"),
    GENERIC_AND_HOST,
    CUDA_AND_HOST,
    pytest.param([CUDA | {"HETCCL_CLUSTER": name} for name in "ab"], id="cuda-clusters", marks=needs_cuda),
    # NCCL lets ranks share a card only if it believes them to be on different machines.
    pytest.param([*(GENERIC_CUDA | {"NCCL_HOSTID": name} for name in "ab"), HOST], id="generic-cuda", marks=needs_cuda),
]


@dataclass
class Outcome:
    exit_code: int
    value: object = None
    error: str = ""


@dataclass
class Rank:
    rank: int
    size: int
    device: torch.device
    folder: Path

    def join(self, backend="hetccl", timeout=PATIENCE, **options):
        dist.init_process_group(
            backend,
            init_method=f"file://{self.folder}/store",
            rank=self.rank,
            world_size=self.size,
            **({"timeout": timedelta(seconds=timeout)} if timeout else {}),
            **options,
        )

    def tcp_store(self):
        """A store that rank 0 hosts, and that ends with it."""
        if self.rank != 0:
            self.wait_for("listening")
            return dist.TCPStore("127.0.0.1", int((self.folder / "port").read_text()))
        store = dist.TCPStore("127.0.0.1", 0, is_master=True)
        (self.folder / "port").write_text(str(store.port))
        self.signal("listening")
        return store

    def signal(self, name):
        (self.folder / name).touch()

    def wait_for(self, name):
        """Orders ranks without the backend."""
        while not (self.folder / name).exists():
            time.sleep(0.005)

    def full(self, shape, value, **options):
        return torch.full(shape, value, device=self.device, **options)


def _main(body, rank, layout, folder):
    os.environ.update(layout[rank])
    faulthandler.dump_traceback_later(PATIENCE - 5, file=sys.__stderr__)
    on_gpu = layout[rank].get("HETCCL_DEVICE") in (CUDA["HETCCL_DEVICE"], GENERIC_CUDA["HETCCL_DEVICE"])
    try:
        outcome = Outcome(0, body(Rank(rank, len(layout), torch.device("cuda:0" if on_gpu else "cpu"), folder)))
    except BaseException:
        outcome = Outcome(1, error=traceback.format_exc())
    (folder / f"outcome{rank}").write_bytes(pickle.dumps(outcome))
    os._exit(outcome.exit_code)


def launch(body, layout):
    """Returns each rank's Outcome. `layout` has each rank's environment, and `body` joins the group by itself."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        context = multiprocessing.get_context("fork")
        processes = [context.Process(target=_main, args=(body, rank, layout, folder)) for rank in range(len(layout))]
        for process in processes:
            process.start()
        deadline = time.monotonic() + PATIENCE
        while any(process.is_alive() for process in processes) and time.monotonic() < deadline:
            if any(process.exitcode == 1 for process in processes):
                deadline = min(deadline, time.monotonic() + 10)
            time.sleep(0.005)
        outcomes = []
        for rank, process in enumerate(processes):
            process.kill()
            process.join()
            file = folder / f"outcome{rank}"
            ended = Outcome(process.exitcode, error=f"ended with status {process.exitcode}")
            outcomes.append(pickle.loads(file.read_bytes()) if file.exists() else ended)
        return outcomes


def values(outcomes):
    errors = [f"rank {rank}: {outcome.error}" for rank, outcome in enumerate(outcomes) if outcome.error]
    if errors:
        pytest.fail("\n".join(errors), pytrace=False)
    return [outcome.value for outcome in outcomes]


def run(body, layout=(HOST, HOST), **options):
    """Runs `body` inside a process group, and returns each rank's result."""

    def joined(me):
        me.join(**options)
        result = body(me)
        if dist.is_initialized():
            dist.destroy_process_group()
        return result

    return values(launch(joined, layout))
