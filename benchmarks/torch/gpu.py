"""Takes the PyTorch backend's figures on a machine with a CUDA device, in about three minutes."""

import argparse
import subprocess
import sys
from pathlib import Path

import torch


def measurements() -> dict[str, list[str]]:
    cards = ["--devices", "cuda:0", f"cuda:{min(1, torch.cuda.device_count() - 1)}"]
    all_reduce = ["collectives.py", "--only", "all_reduce", "--rounds=3", "--sizes", "4096", "4194304", "268435456"]
    # Two replicas of 3B with AdamW need about 60 GiB.
    llama_3b = ["training.py", "--model=3b", "--dtype=bfloat16", "--tokens=512", "--steps=2", "--rounds=1"]
    return {
        "torch-llama-3b": [*llama_3b, *cards],
        "torch-cuda-and-cpu": [*all_reduce, "--devices", "cuda:0", "cpu"],
        "torch-two-clusters": [*all_reduce, *cards],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the results")
    folder = parser.parse_args().folder.resolve()
    if torch.cuda.device_count() == 0:
        parser.error("PyTorch finds no CUDA device")
    folder.mkdir(parents=True, exist_ok=True)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    status = 0
    for name, arguments in measurements().items():
        # On SIGTERM, torchrun takes its ranks with it.
        command = ["timeout", "150", *torchrun, "--nproc-per-node=2", *arguments, f"--json={folder / name}.json"]
        result = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, check=False)
        (folder / f"{name}.txt").write_text(result.stdout)
        print(f"{name}\n{result.stdout}", flush=True)
        status |= result.returncode != 0
    return status


if __name__ == "__main__":
    sys.exit(main())
