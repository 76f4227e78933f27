"""What was measured, and the file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from cells import Cell, Setup

VERSION = 2


@dataclass(frozen=True)
class Duel:
    """hetccl and one peer, in the same rounds. Times are medians of the slowest rank's, in microseconds."""

    peer: str
    hetccl_us: float
    peer_us: float
    ratio: float
    """The median of the peer's time over hetccl's: above 1, hetccl is faster."""
    ceiling_us: float | None = None
    hetccl_share: float | None = None
    """The median of the ceiling's time over hetccl's."""
    peer_share: float | None = None
    others_us: dict[str, float] = field(default_factory=dict)
    """Further contenders, which explain hetccl's time."""

    @staticmethod
    def of(peer: str, rounds: dict[str, list[float]]) -> "Duel":
        def quotient(above: str, below: str) -> float:
            return median(a / b for a, b in zip(rounds[above], rounds[below], strict=True))

        times = {name: median(values) for name, values in rounds.items()}
        ours, theirs, ceiling = (times.pop(name) for name in ("hetccl", "peer", "ceiling"))
        shares = quotient("ceiling", "hetccl"), quotient("ceiling", "peer")
        return Duel(peer, ours, theirs, quotient("peer", "hetccl"), ceiling, *shares, times)


Results = dict[Cell, list[Duel]]


def closest(duels: list[Duel], peer: str = "", *, tuned: bool = True) -> Duel | None:
    """The duel with the least ratio, among the peers whose names have `peer` in them."""
    allowed = (duel for duel in duels if peer in duel.peer and (tuned or not duel.peer.endswith(" tuned")))
    return min(allowed, key=lambda duel: duel.ratio, default=None)


def write(results: Results, path: Path) -> None:
    rows = [json.dumps(asdict(cell) | {"duels": list(map(asdict, duels))}) for cell, duels in results.items()]
    path.write_text(f'{{"version": {VERSION}, "cells": [\n' + ",\n".join(rows) + "\n]}\n")


def read(path: Path) -> Results:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] == VERSION:
            return dict(map(_current, stored["cells"]))
        if stored["version"] == 1:
            return dict(map(_first_mpi, stored["cells"]) if "cells" in stored else map(_first_gloo, stored["cells_us"]))
        raise ValueError(f"it has version {stored['version']}, and the newest known is {VERSION}")
    except KeyError as error:
        raise ValueError(f"{path} holds no results of ./dev bench: {error} is missing") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} holds no results of ./dev bench: {error}") from None


def _current(row: Any) -> tuple[Cell, list[Duel]]:
    cell = Cell(Setup(**row["setup"]), row["collective"], row["datatype"], row["size"])
    return cell, [Duel(**duel) for duel in row["duels"]]


def _first_mpi(row: Any) -> tuple[Cell, list[Duel]]:
    """Version 1 has no type and no ceiling, and ratios only for the fastest MPI and the fastest untuned one."""
    times = row["mpis"]
    ratios = {name: max(time / row["hetccl"], row["untuned_ratio"]) for name, time in times.items()}
    untuned = [name for name in times if not name.endswith(" tuned")]
    ratios[min(untuned, key=times.get)] = row["untuned_ratio"]
    if row["ratio"] < row["untuned_ratio"]:
        ratios[min(times.keys() - untuned, key=times.get)] = row["ratio"]
    cell = Cell(Setup("c", "host", row["transport"], row["ranks"]), row["collective"], "float32", row["size"])
    others = {"memcpy": row["memcpy"]}
    return cell, [Duel(name, row["hetccl"], time, ratios[name], others_us=others) for name, time in times.items()]


def _first_gloo(row: Any) -> tuple[Cell, list[Duel]]:
    """Version 1 names PyTorch's functions, and has no number of ranks."""
    name = row["collective"].replace(" and recv", "").replace(" tensor", "").replace("_", "").replace(" ", "-")
    duel = Duel("gloo", row["hetccl"], row["gloo"], row["gloo"] / row["hetccl"])
    return Cell(Setup("pytorch"), name, "float32", row["bytes"]), [duel]
