import json
import os
import re
import subprocess
import sys
from pathlib import Path

import torch

# The suite skips readily, so a run without failures proves little by itself.
PASSES = {"2.11": 123, "2.16": 127}
FAIR_SKIPS = "accelerator|CUDA|GPU|nccl|github.com/pytorch|failing|flakiness|torchvision|monitored_barrier"


def test_pytorchs_own_distributed_tests_pass():
    command = [sys.executable, Path(__file__).with_name("pytorch_suite.py")]
    without_gpus = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    output = subprocess.run(command, env=without_gpus, stdout=subprocess.PIPE, text=True, check=True).stdout
    results = [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    others = [result for result in results if result["result"] != "passed"]
    unfair = [
        other for other in others if other["result"] == "failed" or not re.search(FAIR_SKIPS, other["cause"], re.I)
    ]
    assert not unfair, "\n".join(f"{result['test']}: {result['cause']}" for result in unfair)
    version = ".".join(torch.__version__.split(".")[:2])
    assert len(results) - len(others) >= PASSES.get(version, min(PASSES.values()) - 5)
