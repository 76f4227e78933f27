#!/usr/bin/env python3
"""Times hetccl beside Open MPI and MPICH on host ranks, and checks every result.

The libraries take turns in batches of a millisecond inside one program. A cell's ratio is the median, over the rounds,
of MPI's time divided by hetccl's, for the MPI that makes it smallest: above 1, hetccl is faster. Each MPI runs
with its default protocols and with tuned ones; the column "untuned" leaves the latter out.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean, median

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))
COLLECTIVES = ["allreduce", "reduce", "reducescatter", "broadcast", "allgather", "gather", "scatter", "alltoall"]
OTHERS = ["reducescatterv", "allgatherv", "alltoallv", "barrier", "sendrecv", "send"]
ODD_SIZES = [104, 3_000, 100_008, 3_000_024]

# Larger eager messages, two copies through shared memory in place of one by the kernel, and temporary buffers that stay
# mapped. Together they make both MPIs up to three times as fast for mid-sized messages.
TUNING = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(4 << 30),
    **{
        f"OMPI_MCA_btl_{transport}_{limit}": str(128 << 10)
        for transport in ("vader", "tcp")
        for limit in ("eager_limit", "rndv_eager_limit", "max_send_size")
    },
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
    "UCX_TLS": "self,posix",
    "UCX_RNDV_THRESH": "inf",
    "UCX_MM_SEG_SIZE": "32k",
}


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: Path
    program: Path

    @cached_property
    def is_mpich(self) -> bool:
        return b"HYDRA" in subprocess.run([self.launcher, "--version"], capture_output=True, check=True).stdout

    def command(self, ranks: int, tcp: bool) -> list[str]:
        """The launcher, with ranks bound to cores."""
        if self.is_mpich:
            options = ["-bind-to", "core"]
            if tcp:
                settings = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
                settings |= {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
                options += [word for setting in settings.items() for word in ("-genv", *setting)]
        else:
            options = ["--allow-run-as-root", "--oversubscribe", "--use-hwthread-cpus", "--map-by", "core"]
            options += [
                "--bind-to",
                "hwthread:overload-allowed",
                "--mca",
                "mpi_yield_when_idle",
                str(int(ranks > CORES)),
            ]
            options += ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp" if tcp else "self,vader"]
            options += ["--mca", "btl_tcp_if_include", "lo"]
        return [str(self.launcher), *options, "-n", str(ranks), str(self.program)]


@dataclass(frozen=True)
class Cell:
    """Times are medians in microseconds, of the slowest rank."""

    collective: str
    ranks: int
    transport: str
    size: int
    hetccl: float  # in the run with the MPI that gives the ratio
    mpis: dict[str, float]
    memcpy: float
    untuned_ratio: float
    ratio: float


def parse_size(text: str) -> int:
    digits = text.strip().upper().removesuffix("B").removesuffix("I")
    power = "KMG".find(digits[-1:]) + 1
    return int(float(digits[:-1]) * 1024**power) if power else int(digits)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("collectives", nargs="*", metavar="COLLECTIVE", help=f"{', '.join(COLLECTIVES + OTHERS)}; default: the first 8")
    add("--ranks", type=int, nargs="+", default=[2], help="default: 2")
    add("--transport", choices=["shm", "tcp"], nargs="+", default=["shm"], help="default: shm")
    add("-b", "--minbytes", type=parse_size, default=8, help="default: 8")
    add("-e", "--maxbytes", type=parse_size, default=64 << 20, help="default: 64M")
    add("-f", "--stepfactor", type=int, choices=[2, 4, 8, 16], default=2, help="default: 2")
    add("--odd", action="store_true", help="also sizes that are no power of two")
    add("-d", "--datatype", choices=["float32", "float64", "int32", "int64"], default="float32")
    add("--seconds", type=float, default=0.1, help="for each cell and MPI; default: 0.1")
    add("--mpi", nargs="+", metavar="NAME", help="only these: openmpi, mpich, or the last part of a prefix")
    add("--prefix", type=Path, nargs="+", default=[], help="folders with further MPIs, such as conda environments")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    add("--json", type=Path, metavar="FILE", help="also write the cells to FILE")
    arguments = parser.parse_args()
    if unknown := set(arguments.collectives) - {*COLLECTIVES, *OTHERS}:
        parser.error(f"unknown collective {', '.join(unknown)}")
    if not 0 < arguments.minbytes <= arguments.maxbytes < 1 << 31:
        parser.error("sizes must ascend from -b to -e, between 1 and MPI's limit of 2G")
    return arguments


def find_mpis(arguments: argparse.Namespace) -> list[Mpi]:
    programs = arguments.build / "bin"
    mpis = [
        Mpi(name, Path(launcher), programs / f"beside-{name}")
        for name in ("openmpi", "mpich")
        if (launcher := shutil.which(f"mpiexec.{name}"))
    ]
    if prefixes := [prefix.resolve() for prefix in arguments.prefix]:
        setting = f"-DHETCCL_MPI_PREFIXES={';'.join(map(str, prefixes))}"
        subprocess.run(["cmake", setting, arguments.build], stdout=subprocess.DEVNULL, check=True)
        subprocess.run(["cmake", "--build", arguments.build, "-t", "mpi_benchmarks"], stdout=sys.stderr, check=True)
        mpis += [Mpi(path.name, path / "bin/mpiexec", programs / f"beside-prefix-{path.name}") for path in prefixes]
    return [mpi for mpi in mpis if mpi.program.exists() and (not arguments.mpi or mpi.name in arguments.mpi)]


def sizes_of(arguments: argparse.Namespace, collective: str, ranks: int) -> list[int]:
    if collective == "barrier":
        return [0]
    sizes = [arguments.minbytes * arguments.stepfactor**step for step in range(32)]
    sizes += [arguments.maxbytes, *(ODD_SIZES if arguments.odd else [])]
    # A size that leaves a rank's share empty would time a call that does nothing.
    shares = 1 if collective in ("allreduce", "reduce", "broadcast", "sendrecv", "send") else ranks
    least = max(arguments.minbytes, shares * int(arguments.datatype[-2:]) // 8)
    return sorted({size for size in sizes if least <= size <= arguments.maxbytes})


def measure(arguments: argparse.Namespace, mpis: list[Mpi], collective: str, ranks: int, transport: str) -> list[Cell]:
    sizes = sizes_of(arguments, collective, ranks)
    task = [collective, arguments.datatype, str(arguments.seconds), *map(str, sizes)]
    # MPICH spins where it should yield, so on shared cores each call takes whole time slices, and its exit can hang.
    mpis = [mpi for mpi in mpis if ranks <= CORES or not mpi.is_mpich]
    if not mpis or not sizes:
        return []
    runs = {}
    for mpi in mpis:
        command = mpi.command(ranks, transport == "tcp") + task
        for name, tuning in {mpi.name: {}, f"{mpi.name} tuned": TUNING}.items():
            environment = tuning | os.environ | {"HETCCL_TRANSPORT": transport}
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
            runs[name] = [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    cells = []
    for index, size in enumerate(sizes):
        rounds = {name: run[index] for name, run in runs.items()}
        ratios = {
            name: median(theirs / ours for theirs, ours in zip(times["mpi"], times["hetccl"], strict=True))
            for name, times in rounds.items()
        }
        best = min(ratios, key=ratios.__getitem__)
        ours, memcpy = median(rounds[best]["hetccl"]), median(rounds[best]["memcpy"])
        theirs = {name: median(times["mpi"]) for name, times in rounds.items()}
        untuned = min(ratios[mpi.name] for mpi in mpis)
        cells.append(Cell(collective, ranks, transport, size, ours, theirs, memcpy, untuned, ratios[best]))
    return cells


def print_cells(cells: list[Cell]) -> None:
    mpis = dict.fromkeys(name for cell in cells for name in cell.mpis)
    names = ["hetccl (us)", *mpis, "memcpy"]
    print(f"{'collective':>14} ranks  via {'bytes':>10}", *(f"{name:>13}" for name in names), "untuned  ratio")
    for cell in cells:
        times = (
            f"{time:13.3f}" if time else f"{'-':>13}" for time in (cell.hetccl, *map(cell.mpis.get, mpis), cell.memcpy)
        )
        ratios = f"{cell.untuned_ratio:7.2f} {cell.ratio:6.2f}"
        print(f"{cell.collective:>14} {cell.ranks:5} {cell.transport:>4} {cell.size:10}", *times, ratios)


def print_summary(cells: list[Cell]) -> None:
    columns = {"untuned": [cell.untuned_ratio for cell in cells], "tuned or not": [cell.ratio for cell in cells]}
    for name, ratios in columns.items():
        print(
            f"Against the faster MPI, {name}: geometric mean {geometric_mean(ratios):.2f}, worst {min(ratios):.2f},",
            f"slower in {sum(ratio < 1 for ratio in ratios)} of {len(ratios)} cells",
        )
    print(flush=True)


def main() -> None:
    arguments = parse_arguments()
    mpis = find_mpis(arguments) or sys.exit("No such MPI was built. ./dev bench installs Open MPI and MPICH.")
    tables = []
    for transport in arguments.transport:
        for ranks in arguments.ranks:
            for collective in arguments.collectives or COLLECTIVES:
                if table := measure(arguments, mpis, collective, ranks, transport):
                    print_cells(table)
                    print_summary(table)
                    tables.append(table)
    cells = [cell for table in tables for cell in table]
    if len(tables) > 1:
        print("The worst cells")
        print_cells(sorted(cells, key=lambda cell: cell.ratio)[:20])
        print_summary(cells)
    if arguments.json:
        arguments.json.write_text(json.dumps({"version": 1, "cells": [asdict(cell) for cell in cells]}, indent=2))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Failed with status {error.returncode}: {' '.join(map(str, error.cmd))}")
