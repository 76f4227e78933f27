"""Real training, through the example's code, against the same training on Gloo."""

import functools
import sys
from pathlib import Path

import pytest
import torch
import torch._dynamo  # Optimizers import it, which takes seconds in each rank unless it is done before they fork.
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import CUDA_AND_HOST, GENERIC, HOST, run

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import llama
import train_llama

SHAPE = llama.SHAPES["tiny"]
PAIRS = [pytest.param([HOST, HOST], id="host"), pytest.param([GENERIC, HOST], id="generic+host"), CUDA_AND_HOST]


def train(way, sizes, me):
    torch.manual_seed(0)
    model, backward = train_llama.WAYS[way](llama.llama(SHAPE), me.device, sizes)
    batches = (llama.batch(SHAPE, step, sum(sizes), 16) for step in range(5))
    losses = list(train_llama.train(model, backward, me.device, batches))
    return losses, torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu() if way == "ddp" else None


@functools.cache
def losses_on_gloo(way):
    return run(functools.partial(train, way, [3, 1]), backend="gloo")[0][0]


@pytest.mark.parametrize("layout", PAIRS)
@pytest.mark.parametrize("way", train_llama.WAYS)
def test_losses_match_gloos(way, layout):
    expected = losses_on_gloo(way)
    assert expected[-1] < expected[0] - 0.5
    on_cpus = layout[0] in (HOST, GENERIC)
    for losses, _ in run(functools.partial(train, way, [3, 1]), layout):
        assert losses == pytest.approx(expected, rel=1e-6 if on_cpus else 1e-3)


@pytest.mark.parametrize("way", ["fsdp", "tensor", "pipeline"])
def test_every_way_of_the_example_trains_the_same_model(way):
    assert losses_on_gloo(way) == pytest.approx(losses_on_gloo("ddp"), rel=1e-4)


def test_ddp_replicas_stay_bit_identical_across_vendors():
    results = run(functools.partial(train, "ddp", [1, 2, 1]), [GENERIC, GENERIC, HOST])
    assert results[0][0] == pytest.approx(losses_on_gloo("ddp"), rel=1e-4)
    assert all(weights.view(torch.int32).equal(results[0][1].view(torch.int32)) for _, weights in results)


def test_compiled_functional_collectives_match_gloos():
    def body(me):
        group = dist.group.WORLD

        @torch.compile(backend="aot_eager", fullgraph=True)
        def step(x):
            gathered = functional.all_gather_tensor(x.sin(), 0, group)
            share = functional.reduce_scatter_tensor(gathered * gathered, "sum", 0, group)
            swapped = functional.all_to_all_single(share + 1, None, None, group)
            return functional.all_reduce(swapped, "max", group) + functional.all_reduce_coalesced([x], "sum", group)[0]

        return [step(torch.arange(8.0) * (me.rank + round)).tolist() for round in (1, 2)]

    assert run(body) == run(body, backend="gloo")
