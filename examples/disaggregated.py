"""Prefill in one process and decode in another, with each layer's KV cache on its way while the next is computed.

    python examples/disaggregated.py
    python examples/disaggregated.py --devices cuda:0 cuda:1 --shape 7b --prompt 8192

The model has Qwen2's architecture and random weights. It also times a prefill that sends nothing, and one whose cache
is forwarded through host memory with Gloo.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from hetccl import kv
from transformers import AutoModelForCausalLM, DynamicCache, Qwen2Config

BLOCK_TOKENS = 16
FIELDS = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SHAPES = {"small": ((1000, 128, 256, 4, 8), 2), "7b": ((152064, 3584, 18944, 28, 28), 4)}
PREFILL, DECODE = 0, 1


class Worker:
    """The model, and a paged cache of [layer, block, key or value, token, head, channel] with blocks of its own."""

    def __init__(self, role: int, options: argparse.Namespace) -> None:
        self.device = torch.device(options.devices[role])
        sizes, heads = SHAPES[options.shape]
        fields: dict[str, Any] = dict(zip(FIELDS, sizes, strict=True))
        config = Qwen2Config(**fields, num_key_value_heads=heads, initializer_range=0.1)
        small = options.shape == "small"
        torch.manual_seed(0)
        with torch.device("cpu" if small else self.device):  # Each kind of device draws other random numbers.
            factory: Any = AutoModelForCausalLM
            model = factory.from_config(config, dtype=torch.float32 if small else torch.bfloat16)
        self.model = model.to(self.device).eval()
        self.prompt = torch.randint(sizes[0], (1, options.prompt), generator=torch.manual_seed(1)).to(self.device)
        count = -(-options.prompt // BLOCK_TOKENS)
        self.blocks = torch.randperm(2 * count, generator=torch.manual_seed(role))[:count]
        self.device_blocks = self.blocks.to(self.device)
        shape = (sizes[3], 2 * count, 2, BLOCK_TOKENS, heads, sizes[1] // sizes[4])
        self.pages = torch.zeros(shape, dtype=model.dtype, device=self.device)

    def step(self, tokens: torch.Tensor, cache: Any) -> torch.Tensor:
        logits: torch.Tensor = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return logits.argmax(-1)

    def generate(self, first: torch.Tensor, cache: Any, count: int) -> list[int]:
        tokens = [first]
        while len(tokens) < count:
            tokens.append(self.step(tokens[-1], cache))
        return [int(token) for token in tokens]

    def prefill(self, after_layer: Callable[[int], None]) -> torch.Tensor:
        cache: Any = DynamicCache()

        def store(index: int) -> None:
            both = torch.cat([cache.layers[index].keys, cache.layers[index].values]).transpose(1, 2)
            padded = torch.nn.functional.pad(both, (0, 0, 0, 0, 0, -both.shape[1] % BLOCK_TOKENS))
            self.pages[index, self.device_blocks] = padded.unflatten(1, (-1, BLOCK_TOKENS)).transpose(0, 1)
            after_layer(index)

        layers = enumerate(self.model.model.layers)
        hooks = [layer.self_attn.register_forward_hook(lambda *_, i=i: store(i)) for i, layer in layers]
        first = self.step(self.prompt, cache)
        for hook in hooks:
            hook.remove()
        return first.cpu()

    def cache_from_pages(self) -> Any:
        cache = DynamicCache()
        for index, layer in enumerate(self.pages):
            both = layer[self.device_blocks].permute(1, 3, 0, 2, 4).flatten(2, 3)[:, :, : self.prompt.shape[1]]
            cache.update(both[:1], both[1:], index)
        return cache


def hand_over(way: str, role: int, worker: Worker, pair: kv.Pair) -> torch.Tensor:
    """Returns the first token once the decoder has the prompt's cache."""
    first = torch.zeros((1, 1), dtype=torch.int64)
    if role == PREFILL:
        first = worker.prefill(lambda i: pair.send(worker.pages[i], worker.blocks) if way == "hetccl" else None)
        if way == "gloo":
            dist.send(worker.pages[:, worker.device_blocks].cpu(), DECODE)
    elif way == "gloo":
        packed = torch.empty_like(worker.pages[:, : len(worker.blocks)], device="cpu").contiguous()
        dist.recv(packed, PREFILL)
        worker.pages[:, worker.device_blocks] = packed.to(worker.device)
    elif way == "hetccl":
        for layer in worker.pages:
            pair.recv(layer, worker.blocks)
    pair.wait()
    torch.get_device_module(worker.device).synchronize()
    dist.broadcast(first, PREFILL)
    return first.to(worker.device)


def serve(role: int, options: argparse.Namespace, store: str) -> None:
    torch.set_grad_enabled(False)
    worker = Worker(role, options)
    if worker.device.type != "cpu":
        torch.accelerator.set_device_index(worker.device.index or 0)
    # Gloo stands in for a server's own way of passing requests around.
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=role, world_size=2)
    invitation = [kv.invite() if role == DECODE else b""]
    dist.broadcast_object_list(invitation, DECODE)
    pair = kv.Pair(invitation[0], inviter=role == DECODE, device=worker.device)

    times: dict[str, list[float]] = {"none": [], "gloo": [], "hetccl": []}
    for way in [*times] * (options.rounds + 1):
        worker.pages.zero_()
        dist.barrier()
        start = time.perf_counter()
        first = hand_over(way, role, worker, pair)
        times[way].append(time.perf_counter() - start)
    dist.destroy_process_group()
    if role == PREFILL:
        return

    alone, gloo, ours = (1e3 * statistics.median(each[1:]) for each in times.values())
    print(f"prefill alone {alone:.1f} ms; time to first token: hetccl {ours:.1f} ms ({ours / alone - 1:+.1%}),", end="")
    print(f" through the host with Gloo {gloo:.1f} ms ({gloo / alone - 1:+.1%})")
    tokens = worker.generate(first, worker.cache_from_pages(), options.tokens)
    cache = DynamicCache()
    expected = worker.generate(worker.step(worker.prompt, cache), cache, options.tokens)
    if tokens != expected:
        sys.exit(f"generated {tokens}, but one process generates {expected}")
    print(f"generated the same tokens as one process: {tokens}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", nargs=2, default=["cpu", "cpu"], metavar=("PREFILL", "DECODE"))
    parser.add_argument("--shape", choices=SHAPES, default="small")
    parser.add_argument("--prompt", type=int, default=200, help="its length in tokens")
    parser.add_argument("--tokens", type=int, default=16, help="how many to generate")
    parser.add_argument("--rounds", type=int, default=3, help="timed ones")
    options = parser.parse_args()
    if min(options.prompt, options.tokens, options.rounds) < 1:
        parser.error("--prompt, --tokens and --rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        context = multiprocessing.get_context("fork" if options.devices == ["cpu", "cpu"] else "spawn")
        prefill = context.Process(target=serve, args=(PREFILL, options, f"{folder}/store"), daemon=True)  # type: ignore[attr-defined]
        prefill.start()
        serve(DECODE, options, f"{folder}/store")
        prefill.join()


if __name__ == "__main__":
    main()
