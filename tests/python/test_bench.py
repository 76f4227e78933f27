"""./dev bench, as far as it needs PyTorch or only reads results. ctest runs its MPI ranks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
needs_ranks = pytest.mark.skipif(not (ROOT / "build/lib/libbeside-gloo.so").exists(), reason="./dev test builds it")


def bench(*arguments, status=0):
    command = [sys.executable, ROOT / "benchmarks/collectives/bench.py", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def rows(report):
    return [line.split() for line in report.partition("\n\n")[0].splitlines()[1:]]


def stored(path, *cells):
    """Each cell is a size, the ratio, and hetccl's share of the ceiling."""
    setup = {"interface": "c", "device": "host", "transport": "shm", "ranks": 2}
    written = []
    for size, ratio, share in cells:
        duel = {"peer": "openmpi", "hetccl_us": 1, "peer_us": ratio, "ratio": ratio}
        duel |= {"ceiling_us": share, "hetccl_share": share, "peer_share": share / ratio}
        written.append({"setup": setup, "collective": "gather", "datatype": "float32", "size": size, "duels": [duel]})
    path.write_text(json.dumps({"version": 2, "cells": written}))
    return path


@needs_ranks
def test_every_pytorch_call_is_right_on_both_backends_and_is_not_measured_twice(tmp_path):
    options = ["--interface=pytorch", "--ranks=3", "-b3000", "-e3000", "--seconds=0", "--json", tmp_path / "cells"]
    assert "--resume goes on" in bench(*options, "--stop-after=-1", status=75)
    report = bench(*options)
    assert len({row[4] for row in rows(report)}) == 18
    assert bench(*options, "--resume", "--stop-after=-1") == report


def test_pieces_merge_into_one_report_from_worst_to_best(tmp_path):
    first = stored(tmp_path / "first", (8, 9, 0.1), (16, 16, 0.1))
    second = stored(tmp_path / "second", (8, 0.5, 0.1), (32, 1.5, 0.95))
    report = bench("--report", first, second)
    assert [row[6] for row in rows(report)] == ["8", "32", "16"]
    assert "met    2x the faster MPI in the geometric mean: 2.29 over 3 cells" in report
    assert "MISSED no cell slower than the faster MPI: slower in 1 of 3, at worst 0.50" in report
    assert "met    90% of the ceiling where MPI has over half: in 1 of 1 cells" in report


def test_the_same_results_draw_the_same_chart(tmp_path):
    cells = stored(tmp_path / "cells", (8, 2, 0.5), (4096, 3, 0.5))
    for folder in "ab":
        bench("--report", cells, "--charts", tmp_path / folder)
    chart = (tmp_path / "a/c-shm.svg").read_text()
    assert ">gather<" in chart and chart == (tmp_path / "b/c-shm.svg").read_text()


def test_results_of_version_1_still_open(tmp_path):
    mpi = {"collective": "allreduce", "ranks": 2, "transport": "shm", "size": 8, "hetccl": 0.3, "memcpy": 0.01}
    mpi |= {"mpis": {"openmpi": 0.6, "openmpi tuned": 0.45}, "untuned_ratio": 1.9, "ratio": 1.4}
    gloo = {"collective": "all_gather list", "bytes": 8, "hetccl": 5.0, "gloo": 100.0}
    (tmp_path / "mpi").write_text(json.dumps({"version": 1, "cells": [mpi]}))
    (tmp_path / "gloo").write_text(json.dumps({"version": 1, "cells_us": [gloo], "small_call_us": {}}))
    first, second = rows(bench("--report", tmp_path / "mpi", tmp_path / "gloo"))
    assert " ".join(first[7:]) == "0.300 0.450 openmpi tuned 1.90 1.40 - - - memcpy 0.01 us"
    assert (second[4], second[11]) == ("allgather-list", "20.00")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "Expecting value"), ("{}", "'version' is missing"), ('{"version": 3}', "has version 3")]
)
def test_a_file_of_another_kind_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "other").write_text(text)
    complaint = bench("--report", tmp_path / "other", status=1)
    assert "other holds no results" in complaint and cause in complaint
