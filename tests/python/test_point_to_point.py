import time

import pytest
import torch
import torch.distributed as dist
from ranks import HOST, launch, run, values

LARGE = 3_000_000


def test_a_ring_of_large_messages_works_batched_or_not_in_any_order(layout):
    def body(me):
        ahead, behind = (me.rank + 1) % me.size, (me.rank - 1) % me.size
        for round in range(6):
            inbox = me.full((LARGE, 2), -1.0)[:, 0] if round == 5 else me.full((LARGE,), -1.0)
            calls = [(dist.isend, me.full((LARGE,), 10.0 * round + me.rank), ahead), (dist.irecv, inbox, behind)]
            if (round + me.rank) % 2:
                calls.reverse()
            if (round + me.rank) % 3:
                works = dist.batch_isend_irecv([dist.P2POp(*call) for call in calls])
            else:
                works = [function(tensor, peer) for function, tensor, peer in calls]
            for work in works:
                work.wait()
            assert (inbox == 10 * round + behind).all()

    run(body, layout)


def test_a_first_call_may_be_a_send_that_other_ranks_take_no_part_in():
    def body(me):
        tensor = torch.tensor([me.rank])
        if me.rank == 0:
            dist.send(tensor, 1)
        elif me.rank == 1:
            dist.recv(tensor, 0)
            me.signal("received")
        me.wait_for("received")
        return tensor.item()

    assert run(body, [HOST] * 3) == [0, 0, 2]


def test_a_pending_receive_holds_up_neither_collectives_nor_their_futures():
    def body(me):
        inbox = torch.zeros(1)
        received = dist.irecv(inbox, 1 - me.rank).get_future()
        total = dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()[0]
        assert not received.done()
        dist.barrier()
        dist.send(total, 1 - me.rank)
        return received.wait()[0].item()

    assert run(body) == [2, 2]


def test_tensors_stay_alive_when_the_caller_drops_them_and_their_work(layout):
    def body(me):
        if me.rank == 0:
            for value in range(4):
                dist.isend(me.full((LARGE,), float(value)), 1)
            litter = [me.full((LARGE,), -1.0) for _ in range(4)]
            me.signal("dropped")
            del litter
        elif me.rank == 1:
            me.wait_for("dropped")
            inbox = me.full((LARGE,), -1.0)
            for value in range(4):
                dist.recv(inbox, 0)
                assert (inbox == value).all()

    run(body, layout)


def test_tags_that_match_are_delivered(layout):
    def body(me):
        for tag in (7, 0, -1):
            tensor = me.full((3,), me.rank + tag)
            if me.rank == 0:
                dist.send(tensor, me.size - 1, tag=tag)
            elif me.rank == me.size - 1:
                dist.recv(tensor, 0, tag=tag)
                assert tensor.tolist() == [tag] * 3

    run(body, layout)


def test_receiving_tags_in_another_order_is_an_error_and_not_a_swap():
    def body(me):
        if me.rank == 0:
            for work in [dist.isend(torch.ones(1), 1, tag=tag) for tag in (1, 2)]:
                work.wait()
            return
        for tag in (2, 1):
            with pytest.raises(RuntimeError, match=f"from rank 0 does not have the tag {tag}"):
                dist.recv(torch.ones(1), 0, tag=tag)

    run(body)


def test_receives_from_any_rank_get_each_message_once_and_in_order():
    def body(me):
        if me.rank > 0:
            for number in range(5):
                dist.send(torch.tensor([me.rank, number]), 0)
            return
        inbox, seen = torch.zeros(2, dtype=torch.int64), []
        for source in [2, *[None] * 9]:
            assert dist.recv(inbox, source) == inbox[0]
            seen.append(inbox.tolist())
        assert sorted(seen, key=lambda message: message[0]) == [[rank, n] for rank in (1, 2) for n in range(5)]

    run(body, [HOST] * 3)


def test_a_receive_from_any_rank_progresses_while_its_rank_sends():
    def body(me):
        inbox = torch.zeros(LARGE)
        work = dist.irecv(inbox)
        dist.send(torch.ones(LARGE), 1 - me.rank)
        work.wait()
        assert (inbox == 1).all()

    run(body)


def test_a_receive_from_any_rank_progresses_while_its_rank_waits_in_a_collective():
    def body(me):
        tensor = torch.full((LARGE,), me.rank)
        work = dist.irecv(tensor) if me.rank == 0 else dist.send(tensor, 0)
        dist.barrier()
        assert (work is None or work.wait()) and (tensor == 1).all()

    run(body)


def test_a_sender_that_outlives_the_store_leaves_quietly(capfd):
    def body(me):
        store = me.tcp_store()
        dist.init_process_group("hetccl", store=store, rank=me.rank, world_size=2)
        for _ in range(2):
            (dist.recv if me.rank == 0 else dist.send)(torch.ones(1), 1 - me.rank)
            dist.barrier()
            time.sleep(0.05)
        time.sleep(0.3 * me.rank)
        dist.destroy_process_group()

    values(launch(body, [HOST] * 2))
    assert "TCPStore.cpp" not in capfd.readouterr().err


def test_a_mistake_in_a_batch_does_not_swallow_later_calls():
    def body(me):
        group, tensor = dist.group.WORLD, torch.ones(1)
        group._start_coalescing(me.device)
        with pytest.raises(ValueError, match="no rank 5"):
            group.send([tensor], 5, 0)
        dist.all_reduce(tensor)
        return tensor.item()

    assert run(body) == [2, 2]
