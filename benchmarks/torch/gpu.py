"""Takes the PyTorch backend's figures on a machine with a CUDA device, in about two minutes."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent


def measurements(build: Path) -> dict[str, list[str]]:
    cards = ["cuda:0", f"cuda:{min(1, torch.cuda.device_count() - 1)}"]
    all_reduce = [str(HERE.parent / "collectives/bench.py"), "allreduce", "--interface=pytorch", f"--build={build}"]
    all_reduce += ["-b", "4K", "-e", "64M", "-f", "128"]
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    # Two replicas of 3B with AdamW need about 60 GiB.
    llama_3b = [str(HERE / "training.py"), "--model=3b", "--dtype=bfloat16", "--tokens=512", "--steps=2", "--rounds=1"]
    return {
        "torch-collectives": [*all_reduce, "--device", "cuda:0,host", ",".join(cards)],
        "torch-llama-3b": [*torchrun, *llama_3b, "--devices", *cards],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build", help="the build folder")
    options = parser.parse_args()
    folder = options.folder
    if torch.cuda.device_count() == 0:
        parser.error("PyTorch finds no CUDA device")
    folder.mkdir(parents=True, exist_ok=True)
    status = 0
    for name, arguments in measurements(options.build).items():
        # On SIGTERM, the launchers take their ranks with them.
        command = ["timeout", "120", sys.executable, *arguments, f"--json={folder / name}.json"]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        (folder / f"{name}.txt").write_text(result.stdout)
        print(f"{name}\n{result.stdout}", flush=True)
        status |= result.returncode != 0
    return status


if __name__ == "__main__":
    sys.exit(main())
