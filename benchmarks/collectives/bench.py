#!/usr/bin/env python3
"""Times hetccl's collectives beside Open MPI, MPICH, Gloo and the ceiling, and checks every result.

With no selection it runs the standard cells, which take about ten minutes on two cores. A selection runs the product of
its axes. A ratio is the fastest peer's time over hetccl's. docs/benchmarks.md has the method.
"""

import argparse
import re
import shlex
import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import results
from cells import COLLECTIVES, ODD_SIZES, PYTORCH_FORMS, TRANSPORTS, TYPES, Cell, M, Setup, cells_of, standard_cells
from launch import Launcher, find_mpis, fits_memory
from report import print_report

UNFINISHED = 75  # EX_TEMPFAIL
AXES = {
    "collectives": COLLECTIVES + PYTORCH_FORMS,
    "interface": ["c"],
    "device": ["host"],
    "transport": ["shm"],
    "ranks": [2],
    "datatype": ["float32"],
    "minbytes": 8,
    "maxbytes": 256 * M,
    "stepfactor": 2,
    "odd": False,
}


def size(text: str) -> int:
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([KMG])I?)?B?\s*", text.upper())):
        raise ValueError(text)
    return int(float(match[1]) * 1024 ** " KMG".index(match[2] or " "))


def name(text: str) -> str:
    typed = text.strip().lower().replace("_", "")
    return {"bf16": "bfloat16", "torch": "pytorch"}.get(typed, typed)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument_group("selection").add_argument
    add("collectives", nargs="*", type=name, metavar="COLLECTIVE", help=", ".join(COLLECTIVES + PYTORCH_FORMS))
    add("--interface", nargs="+", type=name, choices=["c", "pytorch"], help="default: c")
    add("--device", nargs="+", type=name, help="such as opencl, or cuda:0,host for one each; default: host")
    add("--transport", nargs="+", type=name, choices=TRANSPORTS, help="default: shm")
    add("--ranks", nargs="+", type=int, help="default: 2")
    add("-d", "--datatype", nargs="+", type=name, choices=TYPES, help="default: float32")
    add("-b", "--minbytes", type=size, help="default: 8")
    add("-e", "--maxbytes", type=size, help="default: 256M")
    add("-f", "--stepfactor", type=int, help="default: 2")
    add("--odd", action="store_true", default=None, help="also sizes that are no power of two")
    add = parser.add_argument_group("running").add_argument
    add("--seconds", type=float, default=0.05, help="for each cell and peer; default: 0.05")
    add("--mpi", nargs="+", metavar="NAME", help="only these: openmpi, mpich, or the last part of a prefix")
    add("--prefix", nargs="+", type=Path, default=[], help="folders with further MPIs, such as conda environments")
    add("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build", help="the build folder")
    add("--stop-after", type=float, metavar="SECONDS", help=f"start nothing later, and exit with status {UNFINISHED}")
    add = parser.add_argument_group("results").add_argument
    add("--json", type=Path, metavar="FILE", help="also write the cells to FILE")
    add("--resume", action="store_true", help="keep the cells that --json's file has, and measure the others")
    add("--report", nargs="+", type=Path, metavar="FILE", help="measure nothing, and merge these; the last one counts")
    add("--charts", type=Path, metavar="FOLDER", help="default: BUILD/charts for the standard cells, else none")
    arguments = parser.parse_args()

    arguments.collectives = arguments.collectives or None
    arguments.standard = all(getattr(arguments, axis) is None for axis in AXES)
    vars(arguments).update({axis: default for axis, default in AXES.items() if getattr(arguments, axis) is None})
    if unknown := set(arguments.collectives) - {*COLLECTIVES, *PYTORCH_FORMS}:
        parser.error(f"unknown collective {', '.join(unknown)}")
    if not 0 < arguments.minbytes <= arguments.maxbytes < 1 << 31 or arguments.stepfactor < 2:
        parser.error("sizes must ascend from -b to -e by a factor of 2 or more, between 1 and MPI's limit of 2G")
    if not all(2 <= ranks <= 256 for ranks in arguments.ranks):
        parser.error("--ranks takes 2 to 256")
    if arguments.resume and not arguments.json:
        parser.error("--resume needs --json")
    return arguments


def selected_cells(arguments: argparse.Namespace) -> list[Cell]:
    sizes = {arguments.minbytes * arguments.stepfactor**step for step in range(32)}
    sizes |= {arguments.maxbytes, *(ODD_SIZES if arguments.odd else [])}
    within = [size for size in sizes if arguments.minbytes <= size <= arguments.maxbytes]
    setups = product(arguments.interface, arguments.device, arguments.transport, arguments.ranks)
    return [
        cell for axes in setups for cell in cells_of(Setup(*axes), arguments.collectives, within, arguments.datatype)
    ]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def measure(arguments: argparse.Namespace, failures: list[str]) -> results.Results:
    """A launch that fails, as on a wrong result, loses only its own cells."""
    start = time.monotonic()
    mpis = find_mpis(arguments.build, arguments.prefix)
    mpis = [mpi for mpi in mpis if not arguments.mpi or mpi.name in arguments.mpi]
    launcher = Launcher(arguments.build.resolve(), mpis, arguments.seconds)
    done = results.read(arguments.json) if arguments.resume and arguments.json.exists() else {}
    cells = dict.fromkeys(standard_cells() if arguments.standard else selected_cells(arguments))
    if too_large := sum(not fits_memory(cell) for cell in cells):
        note(f"Left out {too_large} cells that would need over half of this machine's memory")
    obstacles: dict[Setup, str | None] = {}
    for batch in launcher.batches([cell for cell in cells if cell not in done and fits_memory(cell)]):
        setup = batch[0].setup
        if setup not in obstacles:
            obstacles[setup] = launcher.obstacle(setup)
            note(f"Left out {setup}: {obstacles[setup]}" if obstacles[setup] else f"Measuring {setup}")
        if obstacles[setup]:
            continue
        if arguments.stop_after is not None and time.monotonic() - start > arguments.stop_after:
            note(f"Stopped with {len(done)} cells done. --resume goes on.")
            sys.exit(UNFINISHED)
        try:
            done |= launcher.measure(batch)
        except subprocess.CalledProcessError as error:
            failures.append(f"Failed with status {error.returncode}: {shlex.join(error.cmd)}")
            note(failures[-1])
        if arguments.json:
            results.write(done, arguments.json)
    return done


def main() -> None:
    arguments = parse_arguments()
    failures: list[str] = []
    if arguments.report:
        done = {cell: duels for path in arguments.report for cell, duels in results.read(path).items()}
        if arguments.json:
            results.write(done, arguments.json)
    else:
        done = measure(arguments, failures)
    if not done:
        sys.exit("There is no cell to report.")
    print_report(done)
    if arguments.charts or (arguments.standard and not arguments.report):
        import charts  # Only they need matplotlib.

        for path in charts.draw(done, arguments.charts or arguments.build / "charts"):
            note(f"Drew {path}")
    if failures:
        sys.exit("\n".join(["\nThe figures above lack some cells.", *failures]))


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The first lines are the ones to read, often through `head`.
    try:
        main()
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
