"""The installed package, from outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hetccl import _build

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_llama.py"
SCRIPTS = Path(sys.executable).parent


def output_of(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result


def test_a_script_needs_no_import_of_ours_and_may_exit_without_destroying(tmp_path):
    script = """
import torch, torch.distributed as dist
assert "libhetccl" not in open("/proc/self/maps").read()
dist.init_process_group("hetccl", store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(tensor := torch.ones(2), async_op=True).get_future().wait()
print(tensor.tolist())
"""
    result = output_of(sys.executable, "-c", script, cwd=tmp_path)
    assert result.stdout == "[1.0, 1.0]\n" and "hetccl" not in result.stderr


def test_the_example_learns_under_torchrun(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    lines = output_of(*torchrun, "--nproc-per-node=2", EXAMPLE, "--batch-sizes=3,1", cwd=tmp_path).stdout.splitlines()
    assert len(lines) == 20 and float(lines[-1].split()[-1]) < float(lines[0].split()[-1]) / 2


def test_the_command_is_installed(tmp_path):
    assert "bench" in output_of(SCRIPTS / "hetccl", "--help", cwd=tmp_path).stdout


@pytest.fixture
def another_pytorch(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.version, "git_version", "another")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_another_pytorch_gets_a_binding_of_its_own_once(another_pytorch, monkeypatch, binding, tmp_path):
    built = []
    monkeypatch.setattr(_build, "build", lambda target: built.append(shutil.copy(binding, target)))
    assert _build.find_or_build() == _build.find_or_build() != binding
    assert len(built) == 1 and tmp_path in Path(built[0]).parents


@pytest.mark.parametrize(("compiler", "cause"), [("no-such-c++", "there is no no-such-c"), ("false", "failed:\nfalse")])
def test_a_failed_build_names_the_cause_and_leaves_no_binding(another_pytorch, monkeypatch, tmp_path, compiler, cause):
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(RuntimeError, match=cause):
        _build.find_or_build()
    assert not list(tmp_path.rglob("*.so"))
