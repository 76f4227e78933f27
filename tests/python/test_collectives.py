"""Every collective against plain PyTorch. Each rank can compute every rank's input, so it knows what to expect."""

import ctypes
import functools
import mmap
import random

import pytest
import torch
import torch.distributed as dist
from ranks import HOST, run
from torch.distributed import ReduceOp

MOVED_TYPES = [torch.float32, torch.bfloat16, torch.int64, torch.int16, torch.bool, torch.complex64]
FOLDS = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}
BITWISE = [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]
REDUCTIONS = [
    *((dtype, op) for dtype in (torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64) for op in FOLDS),
    *(
        (dtype, op)
        for dtype in (torch.half, torch.bfloat16, torch.float, torch.double)
        for op in FOLDS.keys() - BITWISE
    ),
    (torch.complex64, ReduceOp.SUM),
]
REDUCTIONS.sort(key=str)


class Case:
    """One draw of a shape, a memory layout and a way to wait. Only the memory layout differs between ranks."""

    def __init__(self, me, seed, dtype):
        shared, self.own = random.Random(seed), random.Random(f"{seed} {me.rank}")
        self.me, self.seed, self.dtype = me, seed, dtype
        self.rows = shared.choice([0, 1, 5, 5, 700, 30_000, 90_000])
        self.uneven = [shared.choice([0, 1, 2, self.rows]) for _ in range(me.size)]
        self.root = shared.randrange(me.size)

    def data(self, rows, *key):
        generator = torch.Generator().manual_seed(hash((self.seed, *key)) % 2**32)
        numbers = torch.randint(-3, 4, (rows, 3), generator=generator)
        if self.dtype.is_complex:
            return torch.complex(numbers.float(), numbers.flip(1).float())
        return (numbers > 0 if self.dtype == torch.bool else numbers).to(self.dtype)

    def place(self, tensor):
        tensor = tensor.to(self.me.device, copy=True)
        match self.own.randrange(4):
            case 0:
                return tensor.t().contiguous().t()
            case 1:
                return torch.stack([tensor, tensor], dim=-1)[..., 1]
        return tensor

    def blank(self, rows):
        return self.place(self.data(rows, -1))

    def call(self, collective, *arguments, **options):
        match self.own.randrange(3):
            case 0:
                collective(*arguments, **options)
            case 1:
                collective(*arguments, **options, async_op=True).wait()
            case 2:
                collective(*arguments, **options, async_op=True).get_future().wait()

    def check(self, actual, expected):
        if isinstance(actual, list):
            actual, expected = torch.cat(actual), torch.cat(expected)
        assert torch.equal(actual.cpu(), expected), f"seed {self.seed}, {self.dtype}"


def check_moves(case):
    rank, ranks, rows, root = case.me.rank, range(case.me.size), case.rows, case.root
    shares = [case.data(rows, r) for r in ranks]

    tensor = case.place(shares[rank])
    case.call(dist.broadcast, tensor, root)
    case.check(tensor, shares[root])

    whole = case.blank(rows * len(ranks))
    case.call(dist.all_gather_into_tensor, whole, case.place(shares[rank]))
    case.check(whole, torch.cat(shares))

    for counts in ([rows] * len(ranks), case.uneven):
        parts = [case.blank(count) for count in counts]
        case.call(dist.all_gather, parts, case.place(case.data(counts[rank], rank)))
        case.check(parts, [case.data(counts[r], r) for r in ranks])

    parts = [case.blank(rows) for _ in ranks] if rank == root else None
    if not case.dtype.is_complex:  # Not every PyTorch passes a complex gather on.
        case.call(dist.gather, case.place(shares[rank]), parts, root)
        if rank == root:
            case.check(parts, shares)

    tensor = case.blank(rows)
    case.call(dist.scatter, tensor, [case.place(share) for share in shares] if rank == root else None, root)
    case.check(tensor, shares[rank])

    whole = case.blank(rows * len(ranks))
    case.call(dist.all_to_all_single, whole, case.place(torch.cat([case.data(rows, rank, r) for r in ranks])))
    case.check(whole, torch.cat([case.data(rows, r, rank) for r in ranks]))

    sent = [case.data(case.uneven[(rank + 2 * r) % len(ranks)], rank, r) for r in ranks]
    expected = [case.data(case.uneven[(r + 2 * rank) % len(ranks)], r, rank) for r in ranks]
    parts = [case.blank(len(part)) for part in expected]
    case.call(dist.all_to_all, parts, [case.place(part) for part in sent])
    case.check(parts, expected)

    whole = case.blank(sum(map(len, expected)))
    case.call(dist.all_to_all_single, whole, case.place(torch.cat(sent)), [*map(len, expected)], [*map(len, sent)])
    case.check(whole, torch.cat(expected))


def check_reductions(case, op):
    rank, ranks, rows = case.me.rank, range(case.me.size), case.rows

    def reduced(count, *key):
        return functools.reduce(FOLDS[op], [case.data(count, r, *key) for r in ranks])

    tensor = case.place(case.data(rows, rank))
    case.call(dist.all_reduce, tensor, op)
    case.check(tensor, reduced(rows))

    tensor = case.place(case.data(rows, rank))
    case.call(dist.reduce, tensor, case.root, op)
    case.check(tensor, reduced(rows) if rank == case.root else case.data(rows, rank))

    tensor = case.blank(rows)
    case.call(dist.reduce_scatter_tensor, tensor, case.place(torch.cat([case.data(rows, rank, r) for r in ranks])), op)
    case.check(tensor, reduced(rows, rank))

    tensor = case.blank(case.uneven[rank])
    case.call(dist.reduce_scatter, tensor, [case.place(case.data(case.uneven[r], rank, r)) for r in ranks], op)
    case.check(tensor, reduced(case.uneven[rank], rank))


def test_data_of_any_type_and_strides_is_moved(layout):
    def body(me):
        for seed, dtype in enumerate(MOVED_TYPES * 3):
            check_moves(Case(me, seed, dtype))

    run(body, layout)


def test_every_type_is_reduced_with_every_operator(layout):
    def body(me):
        for seed, (dtype, op) in enumerate(REDUCTIONS):
            check_reductions(Case(me, seed, dtype), op)

    run(body, layout)


def test_averages_and_scaled_sums(layout):
    def body(me):
        total = me.size * (me.size + 1) / 2
        factor = me.full((1,), 0.25)
        for dtype in (torch.float32, torch.bfloat16, torch.float64):
            for op, scale in [
                (ReduceOp.AVG, 1 / me.size),
                (dist._make_nccl_premul_sum(0.5), 0.5),
                (dist._make_nccl_premul_sum(factor), 0.25),
            ]:
                whole = me.full((me.size * 100,), me.rank + 1, dtype=dtype)
                share = me.full((100,), 0, dtype=dtype)
                dist.reduce_scatter_tensor(share, whole, op)
                dist.all_reduce(whole, op)
                assert set(share.tolist()) == set(whole.tolist()) == {total * scale}

    run(body, layout)


def test_an_output_may_overlap_its_input_in_any_way(layout):
    def body(me):
        def numbers(rank):
            return torch.arange(me.size * 50_000.0, device=me.device) + rank

        for shift in (0, 1):
            index = (me.rank + shift) % me.size
            whole = numbers(me.rank)
            dist.all_gather_into_tensor(whole, whole.chunk(me.size)[index])
            assert whole.equal(torch.cat([numbers(r).chunk(me.size)[(r + shift) % me.size] for r in range(me.size)]))

            whole = numbers(me.rank)
            dist.reduce_scatter_tensor(whole.chunk(me.size)[index], whole)
            assert whole.chunk(me.size)[index].equal(sum(map(numbers, range(me.size))).chunk(me.size)[me.rank])

        whole = numbers(me.rank)
        dist.all_to_all_single(whole, whole)
        assert whole.equal(torch.cat([numbers(r).chunk(me.size)[me.rank] for r in range(me.size)]))

    run(body, layout)


@pytest.mark.parametrize("count", [10, 200_000])
def test_the_tensors_of_a_list_may_be_their_own_inputs(count):
    def body(me):
        def parts():
            return [torch.full((count,), 10.0 * me.rank + index) for index in range(2)]

        def firsts(tensors):
            assert all((tensor == tensor[0]).all() for tensor in tensors)
            return [tensor[0].item() for tensor in tensors]

        for index in range(2):
            dist.all_gather(mine := parts(), mine[index])
            assert firsts(mine) == [index, 10 + index]
            dist.reduce_scatter((mine := parts())[index], mine)
            assert firsts(mine)[index] == 10 + 2 * me.rank
            dist.gather((mine := parts())[index], mine if me.rank == 0 else None, 0)
            assert firsts(mine) == ([index, 10 + index] if me.rank == 0 else [10, 11])
            dist.scatter((mine := parts())[index], mine if me.rank == 0 else None, 0)
            assert firsts(mine)[index] == me.rank
        dist.all_to_all(mine := parts(), mine[::-1])
        assert firsts(mine) == [1 - me.rank, 11 - me.rank]

    run(body)


@pytest.mark.parametrize("sizes", [(300_000, 0), (1, 400_000), (200_000, 0, 300_001)])
def test_large_uneven_lists_are_gathered_where_they_lie(sizes):
    def body(me):
        expected = [torch.arange(size, dtype=torch.int32) + rank for rank, size in enumerate(sizes)]
        parts = [torch.empty_like(part) for part in expected]
        dist.all_gather(parts, expected[me.rank])
        assert all(map(torch.equal, parts, expected))

    run(body, [HOST] * len(sizes))


def test_the_tensors_of_a_list_may_lie_far_apart():
    def body(me):
        size, mmap_threshold = 1 << 20, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 16 * size)
        parts = [torch.zeros(size, dtype=torch.uint8), torch.frombuffer(mmap.mmap(-1, size), dtype=torch.uint8)]
        dist.gather(torch.full((size,), me.rank + 1, dtype=torch.uint8), parts if me.rank == 0 else None, 0)
        return [part.unique().tolist() for part in parts]

    assert run(body)[0] == [[1], [2]]


def test_coalesced_collectives(layout):
    def body(me):
        total = sum(range(me.size))
        for device in (None, me.device):
            for counts in ([1, 7, 0], [3, 100_000]):
                tensors = [me.full((count, 2), float(me.rank)).t() for count in counts]
                with dist._coalescing_manager(device=device):
                    for tensor in tensors:
                        dist.all_reduce(tensor)
                assert all((tensor == total).all() for tensor in tensors)

                shares = [me.full((count,), me.rank) for count in counts]
                wholes = [me.full((count * me.size,), -1) for count in counts]
                with dist._coalescing_manager(device=device, async_ops=True) as batch:
                    for share, whole in zip(shares, wholes, strict=True):
                        dist.all_gather_into_tensor(whole, share)
                batch.wait()
                with dist._coalescing_manager(device=device):
                    for share, whole in zip(shares, wholes, strict=True):
                        dist.reduce_scatter_tensor(share, whole)
                assert all((share == me.rank * me.size).all() for share in shares)

    run(body, layout)


def test_objects_travel_between_all_kinds_of_ranks(layout):
    def body(me):
        everyone = [None] * me.size
        dist.all_gather_object(everyone, {"rank": "x" * me.rank})
        assert everyone == [{"rank": "x" * rank} for rank in range(me.size)]
        news = ["from the last" if me.rank == me.size - 1 else None]
        dist.broadcast_object_list(news, me.size - 1)
        mine = [None]
        dist.scatter_object_list(mine, [(rank,) for rank in range(me.size)], 0)
        dist.barrier()
        assert (news, mine) == (["from the last"], [(me.rank,)])

    run(body, layout)


def test_sparse_tensors_are_summed(layout):
    def body(me):
        def dense(rank):
            return torch.eye(5, device=me.device)[rank].outer(torch.arange(3.0, device=me.device)) * rank

        tensor = (dense(me.rank) + dense(1) * me.rank).to_sparse(1)
        dist.all_reduce(tensor)
        assert tensor.to_dense().equal(sum(dense(rank) + dense(1) * rank for rank in range(me.size)))

    run(body, layout)


def test_parameters_and_inference_tensors_with_gaps_are_filled():
    def body(me):
        parameter = torch.nn.Parameter(me.full((3, 2), float(me.rank)).t())
        dist.broadcast(parameter, 1)
        with torch.inference_mode():
            tensor = me.full((3, 2), 1.0).t()
            future = dist.all_reduce(tensor, async_op=True).get_future()
        future.wait()
        assert (parameter == 1).all() and (tensor == 2).all()

    run(body)


def test_bad_arguments_name_the_cause_and_leave_the_group_usable():
    def body(me):
        four, three = torch.ones(4), torch.ones(3)
        for cause, mistake in [
            ("3 elements, but needs 2 x 4", lambda: dist.all_gather_into_tensor(three, four)),
            ("types differ: Int and Float", lambda: dist.reduce_scatter_tensor(four[:2].int(), four)),
            ("1 entries, but needs 2", lambda: dist.all_gather([four], four)),
            ("bitwise operators need integers", lambda: dist.all_reduce(four, ReduceOp.BAND)),
            ("bool cannot be averaged", lambda: dist.all_reduce(four.bool(), ReduceOp.AVG)),
            ("3 rows do not divide among 2", lambda: dist.all_to_all_single(three, three)),
            (r"\[5, -1\] do not divide 4 rows", lambda: dist.all_to_all_single(four, four, [5, -1], [2, 2])),
            ("no rank 7 in a group of 2", lambda: dist.group.WORLD.send([four], 7, 0)),
            ("single memory location", lambda: dist.all_reduce(torch.ones(1).expand(4))),
            ("one tensor or list, not 2", lambda: dist.group.WORLD.allreduce([four, four])),
        ]:
            with pytest.raises(Exception, match=cause):
                mistake()
        dist.all_reduce(four)
        assert (four == 2).all()

    run(body)
