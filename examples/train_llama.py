"""Trains a Llama model on ranks with different devices.

torchrun --nproc-per-node 2 examples/train_llama.py
torchrun --nproc-per-node 2 examples/train_llama.py --parallel fsdp --devices cuda:0,cpu --batch-sizes 6,2
"""

import argparse
import os
from collections.abc import Callable, Iterator

import llama
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

Backward = Callable[[Tensor, Tensor], Tensor]
"""Computes this rank's gradients for the whole job's batch. Returns its share of the loss: the shares add up."""


def on_own_rows(model: nn.Module, sizes: list[int]) -> Backward:
    rank = dist.get_rank()

    def backward(inputs: Tensor, targets: Tensor) -> Tensor:
        share = llama.loss(model(inputs.split(sizes)[rank]), targets.split(sizes)[rank]) * sizes[rank] / sum(sizes)
        # Gradients are averaged over ranks, so this gives each sequence the same weight, whichever rank has it.
        (share * len(sizes)).backward()
        return share

    return backward


def ddp(model: nn.Sequential, device: torch.device, sizes: list[int]) -> tuple[nn.Module, Backward]:
    replica = nn.parallel.DistributedDataParallel(model.to(device), gradient_as_bucket_view=True)
    return replica, on_own_rows(replica, sizes)


def fsdp(model: nn.Sequential, device: torch.device, sizes: list[int]) -> tuple[nn.Module, Backward]:
    mesh = init_device_mesh(device.type, (len(sizes),))
    for part in [*(layer for layer in model if isinstance(layer, llama.Block)), model]:
        fully_shard(part, mesh=mesh)
    return model, on_own_rows(model, sizes)


def tensor(model: nn.Sequential, device: torch.device, sizes: list[int]) -> tuple[nn.Module, Backward]:
    mesh = init_device_mesh(device.type, (len(sizes),))
    plan = {name: ColwiseParallel() for name in ("query", "key", "value", "gate", "up")}
    plan |= {name: RowwiseParallel() for name in ("mix", "down")}
    for layer in model.to(device):
        if isinstance(layer, llama.Block):
            parallelize_module(layer, mesh, plan)

    def backward(inputs: Tensor, targets: Tensor) -> Tensor:
        loss = llama.loss(model(inputs), targets)
        loss.backward()
        return loss / len(sizes)

    return model, backward


def pipeline(model: nn.Sequential, device: torch.device, sizes: list[int]) -> tuple[nn.Module, Backward]:
    """A rank's share of the layers is its share of the batch sizes. Each sequence is a microbatch."""
    rank, last, layers = dist.get_rank(), len(sizes) - 1, len(model) - 3
    cuts = [0, *(1 + round(layers * sum(sizes[:stage]) / sum(sizes)) for stage in range(1, last + 1)), len(model)]
    if len(set(cuts)) < len(cuts):
        raise SystemExit(f"{layers} layers leave a stage empty with the shares {sizes}")
    part = model[cuts[rank] : cuts[rank + 1]].to(device)
    schedule = Schedule1F1B(PipelineStage(part, rank, len(sizes), device), sum(sizes), loss_fn=llama.loss)

    def backward(inputs: Tensor, targets: Tensor) -> Tensor:
        losses: list[Tensor] = []
        schedule.step(*([inputs] if rank == 0 else []), target=targets if rank == last else None, losses=losses)
        return torch.stack(losses).mean() if losses else torch.zeros((), device=device)

    return part, backward


WAYS = {way.__name__: way for way in (ddp, fsdp, tensor, pipeline)}


def train(
    model: nn.Module, backward: Backward, device: torch.device, batches: Iterator[tuple[Tensor, Tensor]]
) -> Iterator[float]:
    """Yields each step's loss."""
    # Tensor parallelism leaves plain and distributed parameters side by side, which no fused update accepts.
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, foreach=False)
    for inputs, targets in batches:
        loss = backward(inputs.to(device), targets.to(device)).detach()
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(loss)
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parallel", choices=WAYS, default="ddp")
    parser.add_argument("--devices", default="cpu", help="of this machine's ranks, such as cuda:0,cpu, or one for all")
    parser.add_argument("--batch-sizes", default="4", help="of all ranks, such as 6,2, or one for all")
    parser.add_argument("--model", choices=llama.SHAPES, default="tiny")
    parser.add_argument("--tokens", type=int, default=32, help="in a sequence")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--backend", default="hetccl")
    options = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start it with torchrun")

    def per_rank(text: str, variable: str) -> list[str]:
        entries, count = [entry.strip() for entry in text.lower().split(",")], int(os.environ[variable])
        if len(entries) not in (1, count):
            parser.error(f"'{text}' needs one entry or {count}")
        return entries * (count // len(entries))

    sizes = [int(size) if size.isdecimal() else 0 for size in per_rank(options.batch_sizes, "WORLD_SIZE")]
    if min(sizes) < 1:
        parser.error("batch sizes must be positive whole numbers")
    local_rank = int(os.environ["LOCAL_RANK"])
    device = torch.device(per_rank(options.devices, "LOCAL_WORLD_SIZE")[local_rank])
    if device.type == "cpu":
        os.environ.setdefault("HETCCL_DEVICE", "host")  # Even on a machine that has a card for this rank.
    else:
        device = torch.device(device.type, local_rank if device.index is None else device.index)
        torch.accelerator.set_device_index(device.index)
    dist.init_process_group(options.backend, device_id=None if device.type == "cpu" else device)

    shape = llama.SHAPES[options.model]
    torch.manual_seed(0)  # Weights are drawn on the CPU, so that all ranks start from the same ones.
    model, backward = WAYS[options.parallel](llama.llama(shape), device, sizes)
    batches = (llama.batch(shape, step, sum(sizes), options.tokens) for step in range(options.steps))
    for step, loss in enumerate(train(model, backward, device, batches), start=1):
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss:.4f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
