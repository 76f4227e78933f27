"""Draws hetccl's gain over its peers, with a panel for each collective."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from cells import K, M, Setup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from report import duels_of, having, size_text
from results import Results

COLUMNS = 4
# Text stays text, and the same results give the same file.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "hetccl", "font.size": 9, "font.sans-serif": ["DejaVu Sans"]}


def draw_panel(panel: Axes, results: Results) -> None:
    duels = duels_of(dict(sorted(results.items(), key=lambda item: item[0].size)))
    sizes = [cell.size for cell in duels]
    panel.axhline(1, color="black", linewidth=0.8)
    limits = [1 / duel.peer_share if duel.peer_share else float("nan") for duel in duels.values()]
    panel.plot(sizes, limits, color="#777777", linestyle=":", label="the ceiling")
    if any(len(each) > 1 for each in results.values()):
        untuned = duels_of(results, tuned=False)
        ratios = [untuned[cell].ratio for cell in duels]
        panel.plot(sizes, ratios, color="#e69f00", linestyle="--", label="hetccl, if MPI is not tuned")
    panel.plot(sizes, [duel.ratio for duel in duels.values()], color="#0072b2", label="hetccl")


def draw_setup(setup: Setup, results: Results) -> Figure:
    through_c = setup.interface == "c"
    collectives = list(dict.fromkeys(cell.collective for cell in results))
    rows = -(-len(collectives) // COLUMNS)
    # An opaque ground keeps it legible on a dark page.
    figure = Figure(figsize=(9, 0.8 + 1.8 * rows), layout="constrained", facecolor="white")
    gains = [0.5, 1, 2, 4, 8, 16] if through_c else [1, 10, 100]
    sizes = [8, 4 * K, M, 256 * M]
    ratios = [duel.ratio for duel in duels_of(results).values()]
    for index, collective in enumerate(collectives):
        panel = figure.add_subplot(rows, COLUMNS, index + 1, xscale="log", yscale="log", title=collective)
        own = {cell: duels for cell, duels in results.items() if cell.collective == collective}
        draw_panel(panel, own)
        panel.set_xticks(sizes, map(size_text, sizes))
        panel.set_yticks(gains, [f"{gain}x" for gain in gains])
        panel.set_ylim(0.8 * min(gains[0], *ratios), 1.25 * max(gains[-1], *ratios))
        panel.minorticks_off()
        panel.grid(axis="y", color="#dddddd")
    peer = "the faster MPI, tuned or not" if through_c else "Gloo"
    figure.suptitle(f"Speed over {peer}, by size in bytes ({setup}, float32)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def draw(results: Results, folder: Path) -> Iterator[Path]:
    """One chart for each interface and transport of two host ranks."""
    drawn = having(results, lambda cell: cell.datatype == "float32" and cell.size > 0)
    folder.mkdir(parents=True, exist_ok=True)
    for setup in dict.fromkeys(cell.setup for cell in drawn if cell.setup.device == "host" and cell.setup.ranks == 2):
        path = folder / f"{setup.interface}-{setup.transport}.svg"
        with matplotlib.rc_context(STYLE):
            figure = draw_setup(setup, {cell: duels for cell, duels in drawn.items() if cell.setup == setup})
            figure.savefig(path, metadata={"Date": None, "Creator": None})
        yield path
