"""How the docs' examples differ when they run on one small machine with no card."""

import re

SKIPPED = {
    r"\./dev gpu\b": "it needs a GPU",
    r"\./dev bench\b|\bbenchmarks/": "a benchmark takes minutes, and a quiet machine",
    r"\./dev\b": ".ci/run runs ./dev, which runs these tests",
    r"^(python3? -m )?pytest\b|pytorch_suite\.py": "./dev test runs it",
    r"^pip install\b": "./dev test has built and installed the wheel",
    r"^sudo apt-get\b": "it installs packages",
    r"^scp\b": "it needs an SSH server, and the test's machines share their files",
    r"\bsrun\b": "it needs Slurm",
    r"\bvllm\b": "it needs vLLM and a GPU",
    r"--rdzv-endpoint": "it needs two machines with eight cards each",
}

IN_COMMANDS = {
    # OpenCL on the CPU stands in for NVIDIA, and the host for AMD. Each has one device.
    r"(train_llama\.py.*--devices) \S+": r"\1 cpu",
    r"\bcuda:\d+\b": "opencl:0",
    r"\bhip:\d+\b": "host",
    r"(=|--check-plugin )cuda\b": r"\1opencl",
    r"(=|--check-plugin )hip\b": r"\1host",
    r":\$LOCAL_RANK": ":0",
    # Two cores.
    r"--nproc-per-node gpu": "--nproc-per-node 2",
    r"(mpirun .*-n) 16\b": r"\1 4",
    r"-e 256M": "-e 1M",
}

IN_PROGRAMS = {
    "c": {r'"cuda:\d+"': '"opencl:0"'},
    "cpp": {},
    "python": {r'"cuda(:\d+)?"': '"cpu"'},
}


def why_skipped(command):
    return next((reason for pattern, reason in SKIPPED.items() if re.search(pattern, command)), None)


def replace(table, text):
    for pattern, replacement in table.items():
        text = re.sub(pattern, replacement, text)
    return text
