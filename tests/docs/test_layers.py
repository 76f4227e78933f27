"""Includes follow the table of layers in docs/architecture.md."""

import re

from pages import CHECKOUT, PAGES

ROWS = PAGES["docs/architecture.md"].first_column("Folder")
DEPTH = {folder: depth for depth, row in enumerate(ROWS) for folder in row}
SEARCHED = [CHECKOUT / folder for folder in ("include", "src", "plugins", "tools/hetccl")]
SUFFIXES = (".c", ".cpp", ".cu", ".h", ".hpp")


def includes(*folders):
    files = [file for folder in folders for file in sorted((CHECKOUT / folder).rglob("*")) if file.suffix in SUFFIXES]
    assert files
    line = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
    return [(file, header) for file in files for header in line.findall(file.read_text())]


def layer_of(file):
    return next((folder for folder in DEPTH if file.is_relative_to(CHECKOUT / folder)), None)


def matching(pattern, *folders):
    return [f"{file}: {header}" for file, header in includes(*folders) if re.match(pattern, header)]


def test_every_source_is_in_a_layer():
    assert not {file for file, _ in includes("include", "src") if layer_of(file) is None}


def test_each_folder_includes_only_those_above_it():
    wrong = []
    for file, header in includes(*DEPTH):
        found = [path.resolve() for folder in (file.parent, *SEARCHED) if (path := folder / header).is_file()]
        own, other = layer_of(file), layer_of(found[0] if found else file)
        if other != own and (other is None or DEPTH[other] >= DEPTH[own]):
            wrong.append(f"{file}: {header}")
    assert not wrong


def test_the_core_includes_no_vendors_header():
    vendors = r"cuda|nv|hip|roc|hsa|[nr]ccl|CL/|OpenCL/|torch/|ATen/|c10/"
    assert matching(vendors, "plugins") and not matching(vendors, "include", "src", "tools")


def test_plans_and_algorithms_have_no_io_and_no_threads():
    assert not matching(r"(thread|future|[fi]o?stream|filesystem|cstdio|unistd\.h)$|sys/", "src/plan", "src/algorithms")
