"""Takes hetccl's figures on a machine with a CUDA device, each beside its peer or ceiling, in about three minutes."""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SMALL, LARGE = 4 << 10, 256 << 20
SIZES = [SMALL * 4**step for step in range(9)]
CLUSTERS = "HETCCL_CLUSTER=c$RANK"
# NCCL takes several ranks on one card if each claims a host of its own.
NCCL_ON_ONE_CARD = "NCCL_HOSTID=h$RANK NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1"


@dataclass
class Figure:
    name: str
    hetccl: str
    beside: str = ""
    target: str = ""
    met: bool | None = None


def gbs(size: int, microseconds: float) -> float:
    return size / microseconds / 1e3


def json_lines(output: str) -> list[Any]:
    """Launchers put a label before each line."""
    return [json.loads(line[line.index('{"') :]) for line in output.splitlines() if '{"' in line]


class Machine:
    def __init__(self, build: Path, folder: Path) -> None:
        self.programs = build / "bin"
        self.hetccl = self.programs / "hetccl"
        self.stand_in = build / "lib/hetccl/nccl/libnccl.so.2"
        self.folder = folder
        self.log = folder / "gpu.log"
        self.log.write_text("")

    def run(self, *command: object) -> str:
        # On SIGTERM, the launchers take their ranks with them.
        words = ["timeout", "--kill-after=10", "60", *map(str, command)]
        environment = os.environ | {"HETCCL_TIMEOUT": "20", "GLOO_SOCKET_IFNAME": "lo"}
        result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
        with self.log.open("a") as log:
            log.write(f"$ {subprocess.list2cmdline(words)}\n{result.stdout}{result.stderr}\n")
        result.check_returncode()
        return result.stdout

    def ranks(self, devices: str, variables: str, *command: object) -> str:
        """Two ranks. `variables` are assignments of the shell, which may use $RANK."""
        shell = ["sh", "-c", f'{variables} exec "$@"', "sh"]
        return self.run(self.hetccl, "run", "-n", 2, "--devices", devices, "--", *shell, *command)

    def torchrun(self, variables: str, *script: object) -> str:
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        shell = ["sh", "-c", f'{variables} exec "$@"', "sh", sys.executable]
        return self.run(*launcher, "--nproc-per-node=2", "--no-python", *shell, *script)

    def bench(self, devices: str, variables: str, collective: str, *options: object) -> dict[int, Any]:
        output = self.folder / "bench.json"
        self.ranks(devices, variables, self.hetccl, "bench", collective, *options, "--json", "--output", output)
        rows = json.loads(output.read_text())["results"]
        output.unlink()
        return {row["bytes"]: row for row in rows}

    def send_us(self, variables: str, *options: object) -> tuple[float, float]:
        """One way, for the small and the large size."""
        rows = self.bench("cuda:0", variables, "send", "-b", SMALL, "-e", LARGE, "-f", LARGE // SMALL, *options)
        return rows[SMALL]["out_of_place"]["time_us"], rows[LARGE]["out_of_place"]["time_us"]

    def gloo_us(self, collective: str, sizes: list[int]) -> dict[int, float]:
        times = json_lines(self.torchrun("", HERE / "peers.py", "gloo", collective, *sizes))[0]
        return {int(size): time for size, time in times.items()}


def sends(machine: Machine) -> Iterator[Figure]:
    ceiling = json_lines(machine.run(sys.executable, HERE / "peers.py", "pcie"))[0]["gbs"]
    gloo = machine.gloo_us("send", [SMALL, LARGE])
    beside_small, beside_large = f"Gloo {gloo[SMALL]:.0f} us", f"Gloo {gbs(LARGE, gloo[LARGE]):.2f} GB/s"

    small, large = machine.send_us(CLUSTERS)
    rate = gbs(LARGE, large)
    yield Figure("send between clusters, 4 KiB", f"{small:.1f} us", beside_small, "25 us", small <= 25)
    beside = f"two-way PCIe {ceiling:.1f} GB/s; {beside_large}"
    yield Figure("send between clusters, 256 MiB", f"{rate:.1f} GB/s", beside, "90% of PCIe", rate >= 0.9 * ceiling)

    small, large = machine.send_us(f"{CLUSTERS} HETCCL_TRANSPORT=tcp")
    rate = gbs(LARGE, large)
    yield Figure("send over TCP, 4 KiB", f"{small:.1f} us", beside_small, "60 us", small <= 60)
    yield Figure("send over TCP, 256 MiB", f"{rate:.1f} GB/s", beside_large, "6 GB/s", rate >= 6)

    for gates in ("callback", "kernel"):
        small, large = machine.send_us(f"{CLUSTERS} HETCCL_GATES={gates}", "-n", 10)
        yield Figure(f"send with HETCCL_GATES={gates}", f"{small:.1f} us at 4 KiB, {gbs(LARGE, large):.1f} GB/s")


def ipc(machine: Machine) -> Iterator[Figure]:
    rate = gbs(LARGE, machine.send_us("HETCCL_NATIVE=0", "--register")[1])
    yield Figure("send of registered buffers over IPC, 256 MiB", f"{rate:.0f} GB/s", "", "300 GB/s", rate >= 300)
    checks = machine.run(machine.hetccl, "doctor", "--check-plugin", "cuda").splitlines()
    yield Figure("dma-buf export", " ".join(" ".join(line.split()) for line in checks if "dma-buf" in line))


def card_beside_host(machine: Machine) -> Iterator[Figure]:
    """Both sides wait for each call."""
    gloo = machine.gloo_us("allreduce", SIZES)
    rows = machine.bench("cuda:0,host", "", "allreduce", "-b", SMALL, "-e", LARGE, "-f", 4)
    gains = [gloo[size] / rows[size]["median_us"] for size in SIZES]
    for size, gain in zip(SIZES, gains, strict=True):
        ours = f"{rows[size]['median_us']:.0f} us, {gain:.1f}x"
        yield Figure(f"AllReduce, CUDA and host, {size >> 10} KiB", ours, f"Gloo {gloo[size]:.0f} us", "3x", gain >= 3)
    mean = statistics.geometric_mean(gains)
    yield Figure("AllReduce, CUDA and host, geometric mean", f"{mean:.1f}x", "Gloo", "5x", mean >= 5)


def two_clusters(machine: Machine) -> Iterator[Figure]:
    row = machine.bench("cuda:0", CLUSTERS, "allreduce", "-b", LARGE, "-e", LARGE)[LARGE]
    rate = row["out_of_place"]["algbw_gbs"]
    yield Figure("AllReduce, 1+1 CUDA ranks, 256 MiB", f"{rate:.1f} GB/s", "", "10 GB/s", rate >= 10)


def single_vendor(machine: Machine) -> Iterator[Figure]:
    for row in json_lines(machine.ranks("cuda:0", NCCL_ON_ONE_CARD, machine.programs / "beside_nccl")):
        ours, theirs = row["hetccl_us"], row["nccl_us"]
        name = f"AllReduce, one cluster, {row['bytes'] >> 20} MiB"
        yield Figure(name, f"{ours:.0f} us", f"NCCL {theirs:.0f} us", "within 2%", ours <= 1.02 * theirs)


def stand_in(machine: Machine) -> Iterator[Figure]:
    times = json_lines(machine.run(machine.programs / "stand_in_cost"))[0]
    added = times["stand_in_us"] - times["direct_us"]
    yield Figure("added to a call by the stand-in for NCCL", f"{added:.3f} us", "", "1 us", added < 1)
    # The real NCCL refuses two ranks on one card, so these pass only through the stand-in.
    variables = f"{CLUSTERS} LD_PRELOAD='{machine.stand_in}'"
    machine.torchrun(variables, HERE.parents[1] / "examples/train_llama.py", "--backend=nccl", "--devices=cuda:0")
    yield Figure("PyTorch's nccl backend on the Llama example", "trains", "", "trains", True)
    if importlib.util.find_spec("cupy") is None:
        yield Figure("CuPy's NCCL calls", "not run: there is no CuPy")
        return
    right = [row["right"] for row in json_lines(machine.torchrun(variables, HERE / "peers.py", "cupy"))] == [True] * 2
    yield Figure("CuPy's NCCL calls", "right" if right else "wrong", "", "right", right)


def nccl_tests(machine: Machine, folder: Path) -> Iterator[Figure]:
    """They exit with an error at a wrong value. All ranks use device 0."""
    variables = f"HETCCL_CLUSTER=c$OMPI_COMM_WORLD_RANK NCCL_TESTS_DEVICE=0 LD_PRELOAD='{machine.stand_in}'"
    mpirun = ["mpirun", "--allow-run-as-root", "-n", 2, "sh", "-c", f'{variables} exec "$@"', "sh"]
    for program in sorted(folder.glob("*_perf")):
        for graphs in (0, 2):
            machine.run(*mpirun, program, *f"-b 8 -e 8M -f 1024 -n 2 -w 1 -d all -o all -G {graphs}".split())
        yield Figure(f"{program.name}, every type and op, also in graphs", "right", "", "right", True)


def table(figures: list[Figure]) -> str:
    verdicts = {None: "", True: "met", False: "**missed**"}
    rows = [f"| {f.name} | {f.hetccl} | {f.beside} | {f.target} | {verdicts[f.met]} |" for f in figures]
    return "\n".join(["| figure | hetccl | beside | target | |", "|---|---|---|---|---|", *rows, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for gpu.md, gpu.json and gpu.log")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--nccl-tests", type=Path, help="the folder of NVIDIA's nccl-tests, built with MPI=1")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    machine = Machine(options.build.resolve(), options.folder.resolve())
    try:
        machine.run(machine.hetccl, "bench", "barrier", "--devices", "cuda:0,host")
    except subprocess.CalledProcessError as error:
        parser.error(f"no job runs on cuda:0:\n{error.stderr}")

    parts: dict[str, Callable[[Machine], Iterator[Figure]]] = {
        part.__name__: part for part in (sends, card_beside_host, two_clusters, ipc, single_vendor, stand_in)
    }
    if options.nccl_tests:
        parts["nccl_tests"] = lambda machine: nccl_tests(machine, options.nccl_tests.resolve())
    figures: list[Figure] = []
    status = 0
    for name, part in parts.items():
        try:
            figures.extend(part(machine))
        except subprocess.CalledProcessError as error:
            figures.append(Figure(name, f"ended with status {error.returncode}: see gpu.log", met=False))
            status = 1
        (options.folder / "gpu.md").write_text(table(figures))
        (options.folder / "gpu.json").write_text(json.dumps({"version": 1, "figures": list(map(asdict, figures))}))
    print(table(figures))
    return status


if __name__ == "__main__":
    sys.exit(main())
