"""The wheel that ./dev test has built, in an environment of its own, away from the checkout."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def output_of(*command, folder):
    environment = {"PATH": f"{folder}/env/bin:{os.defpath}", "HOME": str(folder)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the environment `env`, and a copy of the examples."""
    wheel = next(CHECKOUT.glob("dist/hetccl-*.whl"), None)
    if wheel is None:
        pytest.skip("there is no wheel in dist/; ./dev test builds one")
    folder = tmp_path_factory.mktemp("elsewhere")
    shutil.copytree(CHECKOUT / "examples", folder / "examples")
    venv.create(folder / "env", symlinks=True)
    # PyTorch is too large to install again, so all packages but ours are links.
    [packages] = folder.glob("env/lib/python*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "hetccl" not in entry.name and entry.suffix != ".pth":
            (packages / entry.name).symlink_to(entry)
    output_of("python", "-m", "pip", "install", "--no-index", shutil.copy(wheel, folder), folder=folder)
    return folder


def test_no_library_searches_the_checkout(folder):
    [package] = folder.glob("env/lib/python*/site-packages/hetccl")
    dynamic = output_of("readelf", "--dynamic", package / "bin/hetccl", *package.rglob("*.so*"), folder=folder)
    assert "$ORIGIN" in dynamic and f"{CHECKOUT}/" not in dynamic


def test_the_command_finds_its_own_library_and_plugins(folder):
    listing = output_of("hetccl", "doctor", folder=folder)
    assert f"opencl ({folder}/env/" in listing and f"{CHECKOUT}/" not in listing


def test_the_example_trains_with_nothing_left_to_compile(folder):
    train = ["python", "examples/train_llama.py", "--steps=2"]
    assert "step 2: loss" in output_of("hetccl", "run", "-n", "2", "--", *train, folder=folder)
    assert not (folder / ".cache/hetccl").exists()
