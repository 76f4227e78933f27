"""Prints the cells from worst to best, and how the targets stand."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean

from cells import Cell, K, M, Setup
from results import Duel, Results, closest


def size_text(size: int) -> str:
    unit, name = next(((unit, name) for unit, name in ((M, "M"), (K, "K")) if size and size % unit == 0), (1, ""))
    return f"{size // unit}{name}"


def print_cells(results: Results) -> None:
    def row(*columns: object) -> None:
        print(
            "{:<7} {:<6} {:<5} {:>5} {:<18} {:<8} {:>7} {:>10} {:>10} {:<13} {:>7} {:>6} {:>10} {:>6} {:>5}  {}".format(
                *columns
            ).rstrip()
        )

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.0%}"

    row(
        *("through", "device", "via", "ranks", "collective", "type", "bytes", "hetccl us", "peer us", "fastest peer"),
        *("untuned", "ratio", "ceiling us", "hetccl", "peer", ""),
    )
    for cell, duel in sorted(duels_of(results).items(), key=lambda item: item[1].ratio):
        setup, untuned = cell.setup, closest(results[cell], tuned=False) or duel
        row(
            *(setup.interface, setup.device, setup.transport, setup.ranks),
            *(cell.collective, cell.datatype, size_text(cell.size)),
            *(f"{duel.hetccl_us:.3f}", f"{duel.peer_us:.3f}", duel.peer, f"{untuned.ratio:.2f}", f"{duel.ratio:.2f}"),
            "-" if duel.ceiling_us is None else f"{duel.ceiling_us:.3f}",
            *(share(duel.hetccl_share), share(duel.peer_share)),
            ", ".join(f"{name} {time:.2f} us" for name, time in duel.others_us.items()),
        )


def duels_of(results: Results, peer: str = "", *, tuned: bool = True) -> dict[Cell, Duel]:
    return {cell: duel for cell, duels in results.items() if (duel := closest(duels, peer, tuned=tuned))}


def having(results: Results, wanted: Callable[[Cell], bool]) -> Results:
    return {cell: duels for cell, duels in results.items() if wanted(cell)}


def ratios_text(duels: Iterable[Duel]) -> str:
    ratios = [duel.ratio for duel in duels]
    slower = sum(ratio < 1 for ratio in ratios)
    return f"{geometric_mean(ratios):6.2f} {min(ratios):6.2f} {slower:6}"


def print_means(results: Results, title: str, group_of: Callable[[Cell], str]) -> None:
    print(f"\n{'':<52}{'peers untuned':>20}{'tuned or not':>23}")
    print(f"{title:<46} cells   mean  worst slower     mean  worst slower")
    groups: dict[str, Results] = {}
    for cell, duels in results.items():
        groups.setdefault(group_of(cell), {})[cell] = duels
    for name, group in groups.items():
        untuned, every = (ratios_text(duels_of(group, tuned=tuned).values()) for tuned in (False, True))
        print(f"{name:<46} {len(group):5} {untuned}   {every}")


def print_target(name: str, figure: str, met: bool) -> None:
    print(f"  {'met   ' if met else 'MISSED'} {name}: {figure}")


def print_mean_target(duels: dict[Cell, Duel], name: str) -> None:
    if duels:
        mean = geometric_mean(duel.ratio for duel in duels.values())
        print_target(f"2x {name} in the geometric mean", f"{mean:.2f} over {len(duels)} cells", mean >= 2)


def print_worst_target(duels: dict[Cell, Duel], name: str) -> None:
    if ratios := [duel.ratio for duel in duels.values()]:
        figure = f"slower in {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}, at worst {min(ratios):.2f}"
        print_target(f"no cell slower than {name}", figure, min(ratios) >= 1)


def print_ceiling_target(duels: dict[Cell, Duel]) -> None:
    near = {cell: duel.hetccl_share or 0 for cell, duel in duels.items() if (duel.peer_share or 0) > 0.5}
    if shares := near.values():
        figure = f"in {sum(share >= 0.9 for share in shares)} of {len(shares)} cells"
        figure += f", {geometric_mean(shares):.0%} in the mean, at worst {min(shares):.0%}"
        print_target("90% of the ceiling where MPI has over half", figure, min(shares) >= 0.9)
        print_mean_target(
            {cell: duel for cell, duel in duels.items() if cell not in near}, "the faster MPI in the other cells,"
        )


def print_targets(results: Results) -> None:
    def on(setup: Setup) -> Results:
        return having(results, lambda cell: cell.setup == setup)

    shared, tcp, gloo = on(Setup()), on(Setup(transport="tcp")), on(Setup("pytorch", transport="tcp"))
    for tuned, peers in ((False, "MPI's defaults"), (True, "MPI tuned or not")):
        if shared or tcp:
            print(f"\nTargets on 2 host ranks, against {peers}")
        duels = duels_of(shared, tuned=tuned)
        print_mean_target(duels, "the faster MPI")
        print_worst_target(duels, "the faster MPI")
        print_ceiling_target(duels)
        print_worst_target(duels_of(tcp, "openmpi", tuned=tuned), "Open MPI over TCP")
    if gloo:
        print("\nTarget on 2 host ranks, through PyTorch")
        print_mean_target(duels_of(gloo), "Gloo over TCP")


def print_report(results: Results) -> None:
    print_cells(results)
    for setup in dict.fromkeys(cell.setup for cell in results if cell.setup.device == "host" and cell.setup.ranks == 2):
        group = {cell: duels for cell, duels in results.items() if cell.setup == setup}
        print_means(group, str(setup), lambda cell: cell.collective)
    print_means(results, "All collectives", lambda cell: f"{cell.setup}, {cell.datatype}")
    print_targets(results)
