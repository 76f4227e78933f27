import os
import signal
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import CUDA, GENERIC, GENERIC_AND_HOST, HOST, launch, needs_cuda, run, values

BLOCKING_LAYOUTS = [pytest.param([HOST] * 2, id="host"), pytest.param([GENERIC] * 2, id="generic"), GENERIC_AND_HOST]
WAYS_TO_WAIT = {
    "call": lambda tensor: dist.all_reduce(tensor),
    "work": lambda tensor: dist.all_reduce(tensor, async_op=True).wait(),
    "future": lambda tensor: dist.all_reduce(tensor, async_op=True).get_future().wait(),
}


@pytest.mark.parametrize("wait", WAYS_TO_WAIT.values(), ids=WAYS_TO_WAIT)
def test_ranks_that_disagree_all_raise_with_the_cause(wait):
    def body(me):
        with pytest.raises(RuntimeError, match="1024.*2048|2048.*1024"):
            wait(torch.ones(1024 << me.rank))
        with pytest.raises(dist.DistBackendError):
            dist.barrier()

    run(body)


@pytest.mark.parametrize("layout", BLOCKING_LAYOUTS)
def test_a_killed_rank_fails_the_others(layout):
    def body(me):
        me.join()
        dist.barrier()
        me.signal(f"ready{me.rank}")
        if me.rank == 1:
            for rank in range(me.size):
                me.wait_for(f"ready{rank}")
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(dist.DistBackendError):
            dist.all_reduce(torch.ones(100_000), async_op=True).wait()
        dist.destroy_process_group()

    killed = (outcomes := launch(body, layout)).pop(1)
    assert killed.exit_code == -signal.SIGKILL
    values(outcomes)


def test_a_killed_rank_is_named_while_its_data_loader_lives():
    def body(me):
        me.join()
        batches = iter(torch.utils.data.DataLoader(range(100), num_workers=1, multiprocessing_context="fork"))
        next(batches)
        dist.barrier()
        me.signal(f"ready{me.rank}")
        if me.rank == 1:
            me.wait_for("ready0")
            os.kill(os.getpid(), signal.SIGKILL)
        with pytest.raises(dist.DistBackendError, match="rank 1"):
            dist.all_reduce(torch.ones(8))
        del batches
        dist.destroy_process_group()

    killed = (outcomes := launch(body, [HOST] * 2)).pop(1)
    assert killed.exit_code == -signal.SIGKILL
    values(outcomes)


def test_a_timeout_names_the_rank_that_skipped_the_call():
    def body(me):
        group = dist.new_group(timeout=timedelta(seconds=3))
        if me.rank != 2:
            with pytest.raises(dist.DistBackendError, match="rank 2 .*has not made that call"):
                dist.all_reduce(torch.ones(8), group=group)
        dist.barrier()

    run(body, [HOST] * 3)


@pytest.mark.parametrize("source", ["group", "environment", "call"])
def test_a_rank_that_never_comes_ends_in_a_timeout(source):
    def body(me):
        limit = timedelta(seconds=2)
        if source == "environment":
            os.environ["HETCCL_TIMEOUT"] = "2000ms"
        group = dist.new_group(timeout=limit if source == "group" else None)
        if me.rank == 0:
            options = dist.BarrierOptions()
            options.asyncOp = False
            if source == "call":
                options.timeout = limit
            with pytest.raises(dist.DistBackendError, match="timeout|timed out"):
                group.barrier(options)
            me.signal("late")
        me.wait_for("late")

    run(body)


@pytest.mark.parametrize("layout", BLOCKING_LAYOUTS)
@pytest.mark.parametrize("wait", WAYS_TO_WAIT.values(), ids=WAYS_TO_WAIT)
def test_abort_from_another_thread_ends_a_wait(layout, wait):
    def body(me):
        if me.rank == 0:
            aborter = threading.Timer(0.1, dist.group.WORLD.abort)
            aborter.start()
            with pytest.raises(RuntimeError, match="abort|revoke"):
                wait(torch.ones(100_000))
            aborter.join()
            me.signal("aborted")
        me.wait_for("aborted")
        with pytest.raises(dist.DistBackendError):
            dist.barrier()

    run(body, layout)


def test_a_job_can_start_afresh_after_an_abort():
    def body(me):
        dist.distributed_c10d._abort_process_group()
        dist.init_process_group("hetccl", f"file://{me.folder}/second", rank=me.rank, world_size=me.size)
        dist.all_reduce(tensor := torch.ones(1))
        return tensor.item()

    assert run(body) == [2, 2]


def test_destroying_a_group_does_not_wait_for_a_receive_that_nobody_answers():
    def body(me):
        works = [dist.irecv(torch.ones(1), 1 - me.rank), dist.irecv(torch.ones(1))]
        dist.barrier()
        dist.destroy_process_group()
        for work in works:
            with pytest.raises(dist.DistBackendError):
                work.wait()

    run(body)


def test_a_monitored_barrier_names_who_is_missing():
    def body(me):
        dist.group.WORLD.monitored_barrier(timedelta(seconds=60))
        if me.rank == 0:
            with pytest.raises(RuntimeError, match="Ranks 1, 2 failed"):
                dist.group.WORLD.monitored_barrier(timedelta(milliseconds=50), wait_all_ranks=True)
        dist.barrier()

    run(body, [HOST] * 3)


@pytest.mark.parametrize("layout", [pytest.param([CUDA, HOST], marks=needs_cuda)])
def test_a_gpu_rank_ends_with_the_cause_before_it_can_use_a_failed_output(layout, capfd):
    def body(me):
        me.join()
        tensor = me.full((1024 << me.rank,), 1.0)
        if me.rank == 1:
            me.wait_for("enqueued")
            time.sleep(0.1)
        try:
            dist.all_reduce(tensor)
        finally:
            me.signal("enqueued")
        return tensor.sum().item()

    gpu, host = launch(body, layout)
    assert (gpu.exit_code, gpu.value) == (1, None) and "DistBackendError" in host.error
    assert "ending the process" in capfd.readouterr().err
