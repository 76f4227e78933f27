"""Each collective as a PyTorch script writes it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.distributed as dist

IN_PLACE = ("allreduce", "reduce", "broadcast")
LIST_INPUTS = ("reducescatter-list", "reducescatterv", "scatter", "alltoall-list")
LIST_OUTPUTS = ("allgather-list", "allgatherv", "gather", "alltoall-list")


@dataclass(frozen=True)
class Tensors:
    """One tensor on each side, or a separate one for each rank where the call takes a list. The root is rank 0."""

    inputs: list[torch.Tensor]
    outputs: list[torch.Tensor]
    sent: list[int]
    """The elements for each rank."""
    received: list[int]


def call_of(form: str, tensors: Tensors, group: dist.ProcessGroup) -> Callable[[], object]:
    inputs, outputs = tensors.inputs, tensors.outputs
    source, target = inputs[0], outputs[0]
    is_root = group.rank() == 0
    if form == "allgatherv" and dist.get_backend(group) == "gloo":  # It takes no uneven list.
        return partial(broadcast_each, outputs, source, group)
    gather_single = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)
    scatter_single = getattr(dist, "reduce_scatter_single", dist.reduce_scatter_tensor)
    calls: dict[str, Callable[..., object]] = {
        "allreduce": partial(dist.all_reduce, target),
        "allreduce-async": lambda group: dist.all_reduce(target, group=group, async_op=True).wait(),
        "reduce": partial(dist.reduce, target, 0),
        "broadcast": partial(dist.broadcast, target, 0),
        "reducescatter": partial(scatter_single, target, source),
        "reducescatter-list": partial(dist.reduce_scatter, target, inputs),
        "reducescatterv": partial(dist.reduce_scatter, target, inputs),
        "allgather": partial(gather_single, target, source),
        "allgather-list": partial(dist.all_gather, outputs, source),
        "allgatherv": partial(dist.all_gather, outputs, source),
        "gather": partial(dist.gather, source, outputs if is_root else None, 0),
        "scatter": partial(dist.scatter, target, inputs if is_root else None, 0),
        "alltoall": partial(dist.all_to_all_single, target, source),
        "alltoall-list": partial(dist.all_to_all, outputs, inputs),
        "alltoallv": partial(dist.all_to_all_single, target, source, tensors.received, tensors.sent),
        "barrier": dist.barrier,
        "sendrecv": partial(shift_on_ring, target, source),
        "send": partial(ping_pong, target, source),
    }
    return partial(calls[form], group=group)


def broadcast_each(outputs: list[torch.Tensor], source: torch.Tensor, group: dist.ProcessGroup) -> None:
    outputs[group.rank()].copy_(source)
    for work in [dist.broadcast(share, root, group, async_op=True) for root, share in enumerate(outputs)]:
        work.wait()


def shift_on_ring(target: torch.Tensor, source: torch.Tensor, group: dist.ProcessGroup) -> None:
    rank, size = group.rank(), group.size()
    receive = dist.P2POp(dist.irecv, target, (rank - 1) % size, group)
    for work in dist.batch_isend_irecv([receive, dist.P2POp(dist.isend, source, (rank + 1) % size, group)]):
        work.wait()


def ping_pong(target: torch.Tensor, source: torch.Tensor, group: dist.ProcessGroup) -> None:
    rank = group.rank()
    if (peer := rank ^ 1) == group.size():
        return
    if rank < peer:
        dist.send(source, peer, group)
    dist.recv(target, peer, group)
    if rank > peer:
        dist.send(source, peer, group)
