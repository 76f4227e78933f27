import pytest
import torch
import torch.distributed as dist
from hetccl import moe
from ranks import CUDA_AND_HOST, HOST, run

HIDDEN, TOP_K = 24, 3
EXPERTS, TOKENS = [2, 0, 3, 1], [9, 5, 0, 7]
OPENCL = {"HETCCL_DEVICE": "opencl"}
TWO_HOSTS = [device | {"HETCCL_HOSTID": name} for device, name in zip([HOST, HOST, OPENCL, HOST], "abab", strict=True)]


def problem(size):
    torch.manual_seed(0)
    experts, tokens = sum(EXPERTS[:size]), sum(TOKENS[:size])
    leaves = [torch.randn(shape) for shape in ((tokens, HIDDEN), (tokens, TOP_K), (experts, HIDDEN, HIDDEN))]
    return leaves, torch.randint(-1, experts, (tokens, TOP_K)), torch.randn(tokens, HIDDEN)


def dense(size):
    leaves, choices, upstream = problem(size)
    tokens, weights, matrices = (leaf.requires_grad_() for leaf in leaves)
    results = torch.einsum("th,tkhg->tkg", tokens, matrices[choices]).tanh()
    output = (results * (weights * (choices >= 0))[..., None]).sum(1)
    output.backward(upstream)
    return output.detach(), tokens.grad, weights.grad, matrices.grad


@pytest.mark.parametrize("sizes", [{}, {"max_tokens": 9, "capacity": 40}], ids=["exact", "fixed"])
@pytest.mark.parametrize("ranks", [pytest.param(TWO_HOSTS, id="two-machines"), CUDA_AND_HOST])
def test_outputs_and_gradients_match_a_dense_layer(ranks, sizes):
    def body(me):
        def own(whole, shares):
            return whole.split(shares[: me.size])[me.rank].to(me.device)

        (tokens, weights, matrices), choices, upstream = problem(me.size)
        tokens, weights = own(tokens, TOKENS).requires_grad_(), own(weights, TOKENS).requires_grad_()
        matrices = own(matrices, EXPERTS).requires_grad_()
        layer = moe.ExpertParallel(len(matrices), TOP_K, 4 * HIDDEN, buffer_bytes=4096, **sizes)
        rows, counts, route = layer.dispatch(tokens, own(choices, TOKENS), weights)
        lengths = torch.full_like(counts, layer.capacity) if sizes else counts
        results = torch.einsum("rh,rhg->rg", rows, matrices.repeat_interleave(lengths, 0)).tanh()
        output = route.combine(results)
        output.backward(own(upstream, TOKENS))
        layer.synchronize()
        return [each.detach().cpu() for each in (output, tokens.grad, weights.grad, matrices.grad)]

    results = run(body, ranks, backend="gloo")
    for parts, expected in zip(zip(*results, strict=True), dense(len(ranks)), strict=True):
        torch.testing.assert_close(torch.cat(parts), expected, rtol=1e-4, atol=1e-4)


def test_fp8_rows_keep_their_scales_and_small_floats_are_added_in_float32():
    def body(me):
        layer = moe.ExpertParallel(2, 4, 256)
        route = layer.route(torch.tensor([[0, 1, 0, 1]] * 2))
        tokens = torch.tensor([[1.0] * 128, [2.0] * 128]).to(torch.float8_e4m3fn)
        rows, scales = route.dispatch(tokens), route.dispatch(torch.tensor([[8.0], [4.0]]))
        assert route.rows == [16, 0][me.rank]
        assert (rows.float() * scales == 8).all()
        for dtype, big in ((torch.bfloat16, 256.0), (torch.float16, 2048.0)):
            terms = torch.tensor([big, 1.0] * 4 + [1.0, 0.0] * 4, dtype=dtype)[: route.rows, None].expand(-1, 35)
            assert (route.combine(terms) == big + 2).all()
        with pytest.raises(ValueError, match="the route needs"):
            route.dispatch(torch.zeros(3, 1))
        dist.barrier()
        with pytest.raises(dist.DistBackendError, match="chose expert 4"):
            layer.dispatch(tokens, torch.full((2, 4), 4))

    run(body, backend="gloo")


def test_routing_can_be_limited_to_a_few_hosts():
    hosts = torch.tensor([0, 0, 1, 1, 2, 2])
    scores = torch.tensor([[9.0, 1, 6, 5, 8, 7], [1, 2, 3, 4, 9, 0]])
    assert moe.limit_hosts(scores, hosts, 3, 2).tolist() == [[4, 5, 2], [4, 3, 2]]
    assert moe.limit_hosts(scores, hosts, 3, 1).tolist() == [[4, 5, -1], [4, 5, -1]]
