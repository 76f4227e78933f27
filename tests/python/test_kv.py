import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from hetccl import kv
from ranks import CUDA_AND_HOST, HOST, PATIENCE, launch, values


def pair_with(me, name, inviter):
    if inviter:
        (me.folder / name).write_bytes(kv.invite())
        me.signal(f"{name} written")
    me.wait_for(f"{name} written")
    return kv.Pair((me.folder / name).read_bytes(), inviter=inviter)


@pytest.mark.parametrize("ranks", [[HOST, HOST], [HOST | {"HETCCL_HOSTID": name} for name in "ab"], CUDA_AND_HOST])
def test_a_slice_of_the_heads_arrives_in_other_blocks(ranks):
    def body(me):
        pair = pair_with(me, "pair", me.rank == 0)
        whole = torch.arange(10 * 2 * 16 * 4 * 8, device=me.device).view(10, 2, 16, 4, 8)
        if me.rank == 0:
            pair.send(whole[:, :, :, 2:], [7, 0, 3])
            with pytest.raises(IndexError, match="10 blocks"):
                pair.send(whole, [10])
            with pytest.raises(ValueError, match="evenly spaced"):
                pair.send(whole[:, :, :3, 2:], [0])
            return pair.wait()
        half = whole.new_zeros(5, 2, 16, 2, 8)
        pair.recv(half, torch.tensor([1, 4, 2]))
        pair.wait()
        assert torch.equal(half[[1, 4, 2]], whole[[7, 0, 3], :, :, 2:])
        assert not half[[0, 3]].any()

    values(launch(body, ranks))


def test_a_workers_death_fails_only_its_own_pair():
    def body(me):
        cache = torch.full((4, 1000), me.rank)
        if me.rank == 1:
            _pair = pair_with(me, "1", False)
            me.wait_for("receiving")
            os._exit(3)
        if me.rank == 2:
            pair = pair_with(me, "2", False)
            me.wait_for("failed")
            pair.send(cache, [0, 1])
            return pair.wait()
        doomed, healthy = pair_with(me, "1", True), pair_with(me, "2", True)
        doomed.recv(cache, [0, 1])
        healthy.recv(cache, [2, 3])
        me.signal("receiving")
        with pytest.raises(dist.DistBackendError, match="rank 1"):
            doomed.wait()
        me.signal("failed")
        healthy.wait()
        assert (cache[2:] == 2).all()

    values(launch(body, [HOST] * 3)[::2])


def test_the_example_generates_what_one_process_does():
    pytest.importorskip("transformers")
    example = Path(__file__).parents[2] / "examples" / "disaggregated.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    assert "the same tokens as one process" in done.stdout
