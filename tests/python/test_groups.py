import time

import pytest
import torch
import torch.distributed as dist
from ranks import CUDA, CUDA_AND_HOST, HOST, launch, needs_cuda, run, values
from torch.distributed.device_mesh import init_device_mesh


def members(group, device="cpu"):
    ranks = torch.zeros(group.size(), dtype=torch.int64, device=device)
    dist.all_gather_into_tensor(ranks, torch.tensor([dist.get_rank()], device=device), group)
    return ranks.tolist()


def device_setting():
    return dist.group.WORLD._get_backend(torch.device("cpu")).device


def test_subgroups_overlap_and_outlive_each_other(layout):
    def body(me):
        chosen = [[0], [0, me.size - 1], [me.size - 2, me.size - 1]]
        groups = [(ranks, dist.new_group(ranks)) for ranks in chosen]
        for ranks, group in groups:
            if me.rank in ranks:
                assert members(group, me.device) == ranks
                dist.destroy_process_group(group)
        assert members(dist.group.WORLD, me.device) == list(range(me.size))

    run(body, layout)


def test_a_group_splits_again_and_again():
    def body(me):
        for ranks in ([0, 2], [0, 2], [0, 1], [1]):
            group = dist.group.WORLD.split_group(ranks)
            assert group is None if me.rank not in ranks else members(group) == ranks

    run(body, [HOST] * 3)


def test_a_store_can_serve_one_job_after_another():
    def body(me):
        store = dist.FileStore(str(me.folder / "kept"), -1)
        for _ in range(3):
            dist.init_process_group("hetccl", store=store, rank=me.rank, world_size=me.size)
            assert members(dist.group.WORLD) == [0, 1]
            dist.destroy_process_group()

    values(launch(body, [HOST] * 2))


class SlowStore(dist.Store):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def add(self, key, amount):
        return self.inner.add(key, amount)

    def set(self, key, value):
        self.inner.set(key, value)

    def get(self, key):
        time.sleep(0.5)
        return self.inner.get(key)

    def check(self, keys):
        time.sleep(0.5)
        return self.inner.check(keys)


def test_the_stores_host_may_leave_as_soon_as_it_has_its_group():
    def body(me):
        store = me.tcp_store() if me.rank == 0 else SlowStore(me.tcp_store())
        dist.init_process_group("hetccl", store=store, rank=me.rank, world_size=me.size)
        dist.destroy_process_group()

    values(launch(body, [HOST] * 2))


@pytest.mark.parametrize(("backend", "name"), [("hetccl", "hetccl"), ("cpu:hetccl,cuda:gloo", None)])
def test_the_backend_may_serve_all_device_types_or_some(backend, name):
    def body(me):
        assert name in (None, dist.group.WORLD.name()) and device_setting() == "host"
        return members(dist.new_group())

    assert run(body, backend=backend) == [[0, 1]] * 2


def test_both_dimensions_of_a_mesh_work():
    def body(me):
        mesh = init_device_mesh("cpu", (2, 2))
        return members(mesh.get_group(0)), members(mesh.get_group(1))

    assert run(body, [HOST] * 4)[3] == ([1, 3], [2, 3])


@pytest.mark.parametrize("layout", [CUDA_AND_HOST])
def test_a_mesh_forms_when_only_some_ranks_bind_a_device(layout):
    def body(me):
        me.join(device_id=me.device if me.device.type == "cuda" else None)
        mesh = init_device_mesh(me.device.type, (2, 2))
        return members(mesh.get_group(0), me.device), members(mesh.get_group(1), me.device)

    unsharing = [CUDA | {"HETCCL_CLUSTER": "other"}, HOST]
    assert values(launch(body, [*layout, *unsharing]))[3] == ([1, 3], [2, 3])


def test_the_device_is_read_as_people_type_it():
    layout = [{"HETCCL_DEVICE": name} for name in (" Host\r", "cpu", "TORCH-CPU")]
    assert run(lambda me: device_setting(), layout) == ["host", "host", "torch-cpu"]


@pytest.mark.parametrize(
    ("device", "cause"), [("torch-xpu:0", "PyTorch finds no xpu device"), ("abacus", "no plugin 'abacus'")]
)
def test_a_device_that_is_not_there_is_named(device, cause):
    def body(me):
        with pytest.raises(Exception, match=cause):
            me.join()

    values(launch(body, [{"HETCCL_DEVICE": device}]))


@pytest.mark.parametrize(
    ("local_rank", "selected", "reserved", "expected"),
    [
        (1, None, {}, "cuda:1"),
        (2, None, {}, "cpu"),
        (0, 1, {}, "cuda:1"),
        (1, 0, {}, "cuda:0"),
        (1, 0, {1: 9}, "cuda:1"),
    ],
)
def test_without_a_setting_the_device_is_the_one_that_the_script_uses_or_will(
    monkeypatch, local_rank, selected, reserved, expected
):
    from hetccl import _placement

    monkeypatch.delenv("HETCCL_DEVICE", raising=False)
    monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: selected)
    monkeypatch.setattr(torch.accelerator, "memory_reserved", lambda index: reserved.get(index, 0))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: selected is not None)
    assert str(_placement.choose(None, global_rank=5).device or "cpu") == expected


@pytest.mark.parametrize("layout", [pytest.param([HOST, CUDA], marks=needs_cuda)])
def test_a_tensor_on_another_device_than_the_ranks_goes_through_the_host(layout):
    def body(me):
        tensor = torch.ones(3, device="cuda" if me.rank == 0 else "cpu")
        dist.all_reduce(tensor)
        return tensor.tolist()

    assert run(body, layout) == [[2, 2, 2]] * 2


def test_the_generic_device_hands_its_clusters_part_to_the_vendors_backend():
    def body(me):
        from hetccl import _vendor

        made, create = [], _vendor.create
        _vendor.create = lambda *arguments: made.append(create(*arguments)) or made[-1]
        me.join()
        tensor = torch.ones(1 << 20)
        dist.all_reduce(tensor)
        assert (tensor == 3).all()
        calls = sum(backend._get_sequence_number_for_group() for backend in made)
        dist.destroy_process_group()
        return [backend.name() for backend in made[:1]], calls > 0

    layout = [{"HETCCL_DEVICE": name} for name in ("torch-cpu", "torch-cpu", "host")]
    assert values(launch(body, layout)) == [(["gloo"], True), (["gloo"], True), ([], False)]
