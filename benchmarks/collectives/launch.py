"""Starts the ranks that measure cells, and collects their times."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cells import Cell, Setup
from results import Duel, Results

CORES = len(os.sched_getaffinity(0))
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

# Larger eager messages, two copies through shared memory in place of one by the kernel, and temporary buffers that stay
# mapped. Together they make both MPIs up to three times as fast for mid-sized messages.
TUNING = {
    "BESIDE_MPI_RENO": "1",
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

# What keeps the MPIs off shared memory. Each ignores the other's variables.
NETWORKS = {
    "tcp": {
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "MPIR_CVAR_NOLOCAL": "1",
        "UCX_TLS": "tcp,self",
        "UCX_NET_DEVICES": "lo",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "lo",
    },
    "verbs": {"OMPI_MCA_pml": "ucx", "MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "rc,self", "FI_PROVIDER": "verbs"},
}


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: Path
    program: Path

    @cached_property
    def is_mpich(self) -> bool:
        return b"HYDRA" in subprocess.run([self.launcher, "--version"], capture_output=True, check=True).stdout

    def command(self, ranks: int) -> list[object]:
        """Ranks are bound to cores."""
        options = "-bind-to core"
        if not self.is_mpich:
            options = "--allow-run-as-root --oversubscribe --use-hwthread-cpus --map-by core"
            options += f" --bind-to hwthread:overload-allowed --mca mpi_yield_when_idle {int(ranks > CORES)}"
        return [self.launcher, *options.split(), "-n", ranks, self.program]


def find_mpis(build: Path, prefixes: list[Path]) -> list[Mpi]:
    mpis = [
        Mpi(name, Path(launcher), build / f"bin/beside-{name}")
        for name in ("openmpi", "mpich")
        if (launcher := shutil.which(f"mpiexec.{name}"))
    ]
    if prefixes := [prefix.resolve() for prefix in prefixes]:
        setting = f"-DHETCCL_MPI_PREFIXES={';'.join(map(str, prefixes))}"
        subprocess.run(["cmake", setting, build], stdout=subprocess.DEVNULL, check=True)
        subprocess.run(["cmake", "--build", build, "-t", "collective_benchmarks"], stdout=sys.stderr, check=True)
        mpis += [Mpi(path.name, path / "bin/mpiexec", build / f"bin/beside-prefix-{path.name}") for path in prefixes]
    return [mpi for mpi in mpis if mpi.program.exists()]


def fits_memory(cell: Cell) -> bool:
    """A rank holds up to eight buffers of the size: ours, a device's or PyTorch's, and a peer's temporary ones."""
    return 8 * cell.size * cell.setup.ranks <= MEMORY // 2


def transports_of(setup: Setup) -> str:
    """A device's IPC passes its flags through shared memory."""
    return "shm,ipc" if setup.transport == "ipc" else setup.transport


@dataclass(frozen=True)
class Launcher:
    build: Path
    mpis: list[Mpi]
    seconds: float

    def peers_of(self, setup: Setup) -> list[str]:
        return list(self._launches(setup))

    def obstacle(self, setup: Setup) -> str | None:
        """Why this machine cannot run the setup."""
        if not self.peers_of(setup):
            return "there is no MPI for it; MPICH needs a core for each rank"
        if setup.device == "host" and setup.transport != "verbs":
            return None
        command = [str(self.build / "bin/hetccl"), "bench", "barrier", f"--devices={setup.device},{setup.device}"]
        environment = os.environ | {"HETCCL_TRANSPORT": transports_of(setup), "HETCCL_NATIVE": "off"}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        return result.stderr.partition("\n")[0] if result.returncode else None

    def batches(self, cells: Sequence[Cell]) -> Iterator[list[Cell]]:
        """Cells of one setup that take about ten seconds together."""
        for setup in dict.fromkeys(cell.setup for cell in cells):
            launches = len(self.peers_of(setup))
            slow = setup.interface == "pytorch" or setup.transport == "tcp" or setup.device != "host"
            bytes_a_second = 100e6 if slow else 400e6
            batch: list[Cell] = []
            seconds = 0.0
            for cell in (cell for cell in cells if cell.setup == setup):
                if seconds > 10:
                    yield batch
                    batch, seconds = [], 0.0
                batch.append(cell)
                seconds += launches * (self.seconds + 0.02 + cell.size * setup.ranks / bytes_a_second / 2)
            yield batch

    def measure(self, cells: list[Cell]) -> Results:
        setup = cells[0].setup
        task = [setup.device, transports_of(setup), self.seconds]
        task += [word for cell in cells for word in (cell.collective, cell.datatype, cell.size)]
        results: Results = {cell: [] for cell in cells}
        for peer, (launcher, settings) in self._launches(setup).items():
            # These two are the referee's. The ranks under test take theirs from the task.
            environment = {"HETCCL_TIMEOUT": "60", **settings, **os.environ} | {
                "HETCCL_DEVICE": "host",
                "HETCCL_TRANSPORT": "shm",
            }
            command = [str(word) for word in (*launcher, *task)]
            output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
            lines = [line for line in output.splitlines() if line.startswith("{")]
            for cell, line in zip(cells, lines, strict=True):
                results[cell].append(Duel.of(peer, json.loads(line)))
        return results

    def _launches(self, setup: Setup) -> dict[str, tuple[list[object], dict[str, str]]]:
        """Each peer's command and environment."""
        if setup.interface == "pytorch":
            ranks = [self.build / "bin/hetccl", "run", "--no-label", "-n", setup.ranks, "--"]
            script = [sys.executable, Path(__file__).with_name("beside_gloo.py"), self.build / "lib/libbeside-gloo.so"]
            return {"gloo": ([*ranks, *script], {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"})}
        local = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
        return {
            name: (mpi.command(setup.ranks), tuning | local | NETWORKS.get(setup.transport, {}))
            for mpi in self.mpis
            # MPICH spins where it should yield, so on shared cores each call takes time slices, and its exit can hang.
            if setup.ranks <= CORES or not mpi.is_mpich
            for name, tuning in {mpi.name: {}, f"{mpi.name} tuned": TUNING}.items()
        }
