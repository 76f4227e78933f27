import os
import threading
import time
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import CUDA_AND_HOST, run


def test_a_work_is_pending_until_every_rank_has_come():
    def body(me):
        if me.rank == 1:
            me.wait_for("issued")
        work = dist.all_reduce(torch.ones(2), async_op=True)
        future = work.get_future()
        if me.rank == 0:
            assert not work.is_completed() and not future.done()
            with pytest.raises(dist.DistBackendError, match="timeout of 20 ms"):
                work.wait(timedelta(milliseconds=20))
            me.signal("issued")
        work.wait()
        assert work.is_completed() and future.value()[0].tolist() == work.result()[0].tolist() == [2, 2]

    run(body)


def without_a_spare_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_with_no_core_to_spare_a_large_collective_runs_on_the_last_rank_to_come():
    def body(me):
        without_a_spare_core()
        ring = [dist.P2POp(call, torch.ones(1), 1 - me.rank) for call in (dist.isend, dist.irecv)]
        # Only one rank batches its messages, which must not upset the count of collectives.
        for work in dist.batch_isend_irecv(ring) if me.rank == 0 else [op.op(op.tensor, op.peer) for op in ring]:
            work.wait()
        if me.rank == 1:
            me.wait_for("issued")
        work = dist.all_reduce(torch.ones(1 << 22), async_op=True)
        assert work.is_completed() == (me.rank == 1)
        me.signal("issued")
        assert work.get_future().wait()[0].unique().tolist() == [2]

    run(body)


def test_large_collectives_of_two_groups_may_be_issued_in_any_order():
    def body(me):
        without_a_spare_core()
        groups = [dist.group.WORLD, dist.new_group()]
        for _ in range(5):
            tensors = [torch.full((100_000,), index + 1.0) for index in range(2)]
            works = [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in (me.rank, 1 - me.rank)]
            for work in works:
                work.wait()
            assert [tensor.unique().tolist() for tensor in tensors] == [[2], [4]]

    run(body)


def test_a_callback_may_wait_for_a_collective_of_its_own(layout):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    def body(me):
        time.sleep(0.05 * me.rank)
        return dist.all_reduce(me.full((1,), 1.0), async_op=True).get_future().then(again).wait().item()

    assert set(run(body, layout)) == {len(layout) ** 2}


def test_many_collectives_in_flight_keep_their_order(layout):
    def body(me):
        tensors = [me.full((1 + 997 * (index % 9),), index) for index in range(200)]
        for work in reversed([dist.all_reduce(tensor, async_op=True) for tensor in tensors]):
            work.wait()
        assert all((tensor == index * me.size).all() for index, tensor in enumerate(tensors))

    run(body, layout)


def test_a_barrier_completes_collectives_that_nobody_waited_for():
    def body(me):
        parts = [torch.zeros(1), torch.zeros(1)]
        dist.all_gather(parts, torch.ones(1), async_op=True)
        dist.barrier()
        assert torch.cat(parts).tolist() == [1, 1]

    run(body)


def test_a_finished_work_does_not_keep_its_tensors():
    def body(me):
        tensor = torch.ones(4)
        alive = weakref.ref(tensor.untyped_storage())
        dist.all_reduce(tensor, async_op=True).wait()
        del tensor
        assert alive() is None

    run(body)


def test_threads_may_share_a_group():
    def body(me):
        def exchange():
            for number in range(200):
                work = dist.irecv(inbox := torch.zeros(1), 1 - me.rank)
                dist.send(torch.tensor([float(number)]), 1 - me.rank)
                work.wait()
                received.append(inbox.item())

        received = []
        thread = threading.Thread(target=exchange)
        thread.start()
        for number in range(200):
            dist.all_reduce(total := torch.tensor([number]))
            assert total == 2 * number
        thread.join()
        assert received == list(range(200))

    run(body)


@pytest.mark.parametrize("layout", [CUDA_AND_HOST])
def test_gpu_calls_follow_the_callers_stream_and_do_not_block_the_host(layout):
    def body(me):
        if me.rank == 1:
            me.wait_for("enqueued")
            for _ in range(3):
                dist.all_reduce(torch.ones(1000))
            return
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = me.full((1000,), 0.0).mul_(2).add_(0)  # Loading a kernel may wait for a held stream.
            torch.cuda._sleep(100_000_000)
            tensor.add_(1)
            dist.all_reduce(tensor)
            dist.all_reduce(tensor.mul_(2), async_op=True).wait()
            future = dist.all_reduce(tensor.mul_(2), async_op=True).get_future()
        me.signal("enqueued")
        assert set(future.wait()[0].tolist()) == {11}

    run(body, layout)
