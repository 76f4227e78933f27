"""What there is to measure: the axes, and the standard selection of their product."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

EVEN = ("allreduce", "reduce", "reducescatter", "broadcast", "allgather", "gather", "scatter", "alltoall")
COLLECTIVES = (*EVEN, "reducescatterv", "allgatherv", "alltoallv", "barrier", "sendrecv", "send")
PYTORCH_FORMS = ("allreduce-async", "reducescatter-list", "allgather-list", "alltoall-list")
TYPES = {"float32": 4, "bfloat16": 2, "int32": 4, "float64": 8, "int64": 8}
TRANSPORTS = ("shm", "tcp", "ipc", "verbs")

K, M = 1 << 10, 1 << 20
ODD_SIZES = (104, 3_000, 100_008, 3_000_024)


@dataclass(frozen=True)
class Setup:
    """What one launch of ranks cannot change."""

    interface: str = "c"
    device: str = "host"
    transport: str = "shm"
    ranks: int = 2

    def __str__(self) -> str:
        return f"{'C' if self.interface == 'c' else 'PyTorch'}, {self.ranks} {self.device} ranks, {self.transport}"


@dataclass(frozen=True)
class Cell:
    setup: Setup
    collective: str
    datatype: str
    size: int
    """Of the larger buffer, in bytes, as in nccl-tests."""


def cells_of(
    setup: Setup, collectives: Sequence[str], sizes: Sequence[int], datatypes: Sequence[str] = ("float32",)
) -> Iterator[Cell]:
    for datatype, collective in product(datatypes, collectives):
        if collective == "barrier":
            yield Cell(setup, collective, "float32", 0)
        elif setup.interface == "pytorch" or collective not in PYTORCH_FORMS:
            whole = collective.partition("-")[0] in ("allreduce", "reduce", "broadcast", "sendrecv", "send")
            # A size that leaves a rank's share empty would time a call that does nothing.
            least = TYPES[datatype] * (1 if whole else setup.ranks)
            yield from (Cell(setup, collective, datatype, size) for size in sorted(sizes) if size >= least)


def standard_cells() -> Iterator[Cell]:
    """Every collective and size on two host ranks, and fewer of them along each other axis."""
    every = COLLECTIVES + PYTORCH_FORMS
    many = (8, 64, 256, K, 4 * K, 16 * K, 64 * K, 256 * K, M, 4 * M, 16 * M, *ODD_SIZES)
    some = (8, 256, 4 * K, 100_008, M, 16 * M)
    few = (32, 3_000, 256 * K, 4 * M)
    c, pytorch = Setup(), Setup("pytorch")

    yield from cells_of(c, every, (*many, 64 * M, 256 * M))
    yield from cells_of(replace(c, transport="tcp"), every, (*some, 32 * K, 256 * K, 4 * M))
    yield from cells_of(replace(c, transport="tcp"), ["allreduce"], [256 * M])
    yield from cells_of(pytorch, every, (*some, 64 * M))
    yield from cells_of(pytorch, ["allreduce"], [256 * M])
    yield from cells_of(replace(pytorch, transport="tcp"), every, some)
    for setup in (c, pytorch):
        yield from cells_of(setup, ("allreduce", "reducescatter", "allgather"), some, ("bfloat16", "int32"))
    for setup in (replace(c, ranks=3), replace(c, ranks=4), replace(c, ranks=8), replace(c, transport="tcp", ranks=4)):
        yield from cells_of(setup, (*EVEN, "barrier"), few)
    yield from cells_of(replace(pytorch, ranks=4), EVEN, few)
    yield from cells_of(replace(c, transport="verbs"), EVEN, few)
    for device in ("opencl", "cuda", "hip"):
        yield from cells_of(replace(c, device=device), every, few)
        yield from cells_of(replace(c, device=device), ["allreduce"], few, ("bfloat16", "int32"))
        yield from cells_of(replace(c, device=device), ["allreduce"], [64 * M])
        for transport in TRANSPORTS[1:] if device != "opencl" else ["tcp"]:
            yield from cells_of(Setup("c", device, transport), ("allreduce", "alltoall", "send"), few)
        if device != "opencl":
            yield from cells_of(Setup("pytorch", device), ("allreduce", "broadcast", "allgather"), few)
