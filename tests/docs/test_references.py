"""What the pages point to exists: other pages, files, names, options and messages."""

import functools
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from pages import CHECKOUT, PAGES, Page

FOLDERS = ("benchmarks", "bindings", "cmake", "docs", "examples", "include", "lab", "plugins", "src", "tests", "tools")
# The changelog also names what is gone.
each_page = pytest.mark.parametrize("page", [page for page in PAGES.values() if page.name != "CHANGELOG.md"], ids=str)


@functools.cache
def text_of(*folders):
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*") if file.is_file()]
    return "\n".join(file.read_text(errors="replace") for file in files if file.suffix != ".pyc")


def code_of(page):
    return "\n".join([*page.code_spans(), *(block.code for block in page.blocks())])


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_links_lead_somewhere(page):
    for link in map(urlsplit, page.links()):
        if not link.scheme:
            target = (page.path.parent / link.path).resolve() if link.path else page.path
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in Page(target).anchors(), link.geturl()


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {urlsplit(link).path for link in PAGES["README.md"].links()} == {"README.md"}


@each_page
def test_paths_exist(page):
    paths = re.findall(rf"(?<![\w/.-])((?:{'|'.join(FOLDERS)})/[\w/.*-]*)", code_of(page))
    placeholder = re.compile(r"/[A-Z]+$")
    assert not [path for path in paths if not placeholder.search(path) and not any(CHECKOUT.glob(path.rstrip("/")))]


@each_page
def test_names_exist(page):
    source = text_of("include", "src", "plugins", "bindings", "benchmarks") + (CHECKOUT / "CMakeLists.txt").read_text()
    name = r"\b(?:hetccl[A-Z]|HETCCL_[A-Z])\w*"
    assert not set(re.findall(name, code_of(page))) - set(re.findall(name, source))


@each_page
def test_commands_of_dev_exist(page):
    known = re.findall(r"^dev_(\w+)\(", (CHECKOUT / "dev").read_text(), re.MULTILINE)
    assert not set(re.findall(r"\./dev ([a-z]+)", code_of(page))) - set(known)


def test_the_messages_to_look_up_are_in_the_source():
    rows = PAGES["docs/troubleshooting.md"].first_column("The message says")
    assert not [message for row in rows for message in row if message not in text_of("src")]


@pytest.mark.parametrize(
    ("subcommand", "pages"),
    [
        ("run", ["launching"]),
        ("bench", ["command", "alltoall"]),
        ("bench moe", ["moe"]),
        ("plan", ["planning"]),
        ("doctor", ["command"]),
        ("report", ["troubleshooting"]),
    ],
)
def test_every_option_is_in_the_docs(subcommand, pages):
    command = [Path(sys.executable).with_name("hetccl"), *subcommand.split(), "--help"]
    options = re.findall(r"^  (-[\w,-]+)", subprocess.check_output(command, text=True), re.MULTILINE)
    documented = {"--help", *re.findall(r"-[\w-]+", "\n".join(code_of(PAGES[f"docs/{name}.md"]) for name in pages))}
    assert options and not [option for option in options if documented.isdisjoint(option.split(","))]
