"""Times dispatch plus combine beside a permute with all_to_all_single, for the same routing, and compares the results.

python benchmarks/moe/beside_permute.py --ranks 2
HOSTS=2 MBIT=1000 QUEUE=1m lab/netlab --each python benchmarks/moe/beside_permute.py --ranks 4
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
from hetccl import moe

Inputs = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def permuted(group: dist.ProcessGroup, experts: int, inputs: Inputs) -> torch.Tensor:
    """As training frameworks do it: sort by expert, exchange, sort by local expert, and all of that backwards."""
    tokens, choices, weights = inputs
    size = dist.get_world_size()

    def exchange(rows: torch.Tensor, sends: list[int], receives: list[int]) -> torch.Tensor:
        arrived = rows.new_empty((sum(receives), *rows.shape[1:]))
        dist.all_to_all_single(arrived, rows, receives, sends, group)
        return arrived

    order = choices.flatten().argsort(stable=True)
    counts = choices.flatten().bincount(minlength=experts * size)
    theirs = exchange(counts, [experts] * size, [experts] * size)
    sends, receives = (each.view(size, experts).sum(1).tolist() for each in (counts, theirs))
    by_expert = torch.arange(experts).repeat(size).repeat_interleave(theirs).argsort(stable=True)
    rows = exchange(tokens.index_select(0, order // choices.shape[1]), sends, receives).index_select(0, by_expert)
    back = exchange(rows.index_select(0, by_expert.argsort()), receives, sends)
    # The quickest weighted sum that PyTorch has: it gathers and adds in one pass.
    places = order.argsort().view_as(choices)
    return torch.nn.functional.embedding_bag(places, back, mode="sum", per_sample_weights=weights.to(back.dtype))


def dispatched(layer: moe.ExpertParallel, inputs: Inputs) -> torch.Tensor:
    rows, _, route = layer.dispatch(*inputs)
    return route.combine(rows)


def milliseconds(work: Callable[[Inputs], torch.Tensor], inputs: Inputs) -> float:
    """On the slowest rank. The experts change nothing and the weights add up to 1, so the tokens must come back."""
    dist.barrier()
    start = time.perf_counter()
    result = work(inputs)
    elapsed = torch.tensor([time.perf_counter() - start])
    dist.all_reduce(elapsed, dist.ReduceOp.MAX)
    if not torch.allclose(result, inputs[0], rtol=0.03):
        raise RuntimeError("a result is wrong")
    return 1e3 * float(elapsed)


def run_rank(rank: int, size: int, meeting: str, options: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    dist.init_process_group("gloo", init_method=meeting, rank=rank, world_size=size)
    experts = options.experts // size
    ways = {"ours": partial(dispatched, moe.ExpertParallel(experts, options.topk, 2 * options.hidden, device="cpu"))}
    ways |= {name: partial(permuted, dist.new_group(backend=name), experts) for name in options.beside}
    for count in options.tokens:
        scores, choices = torch.rand(count, experts * size).topk(options.topk)
        inputs = torch.randn(count, options.hidden).bfloat16(), choices, scores.softmax(1)
        rounds = [{name: milliseconds(ways[name], inputs) for name in ways} for _ in range(options.rounds + 1)]
        ours, *others = (statistics.median(each[name] for each in rounds[1:]) for name in ways)
        beside = (
            f"{name} {each:.1f} ms ({each / ours:.1f}x)" for name, each in zip(options.beside, others, strict=True)
        )
        if rank == 0:
            print(f"{count} tokens: dispatch and combine {ours:.1f} ms; permute on {', '.join(beside)}", flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=2, help="on each host")
    parser.add_argument("--tokens", type=int, nargs="+", default=[128, 512], help="of each rank")
    parser.add_argument("--hidden", type=int, default=7168)
    parser.add_argument("--experts", type=int, default=256)
    parser.add_argument("--topk", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beside", nargs="+", default=["gloo", "hetccl"], help="backends")
    options = parser.parse_args()
    in_lab = "NETLAB" in os.environ
    host, hosts = (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])) if in_lab else (0, 1)
    os.environ |= {"GLOO_SOCKET_IFNAME": "eth0" if in_lab else "lo", "HETCCL_DEVICE": "host"}
    with tempfile.TemporaryDirectory() as folder:
        meeting = f"file://{tempfile.gettempdir()}/{os.environ['HETCCL_TOKEN']}" if in_lab else f"file://{folder}/store"
        ranks = [
            multiprocessing.get_context("fork").Process(
                target=run_rank, args=(host * options.ranks + seat, hosts * options.ranks, meeting, options)
            )
            for seat in range(options.ranks)
        ]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    sys.exit(any(process.exitcode != 0 for process in ranks))


if __name__ == "__main__":
    main()
