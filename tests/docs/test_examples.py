"""Every block of every page runs, or is a skipped test with its reason. CONTRIBUTING.md has the convention."""

import doctest
import json
import re
import shutil

import pytest
import stand_ins
from pages import CHECKOUT, PAGES
from shells import HERE, Shell, furnish, run_at_once, two_machines

SHELL, DATA = ("sh", "console"), ("json", "csv")
SUFFIXES = {"c": ".c", "cpp": ".cpp", "python": ".py"}
COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++17"}


def commands_and_output(block):
    lines = block.code.replace("\\\n", "").splitlines()
    if block.language == "sh":
        return [line for line in lines if line.strip() and not line.startswith("#")], None
    output = "".join(f"{line}\n" for line in lines if not line.startswith("$ "))
    return [line[2:] for line in lines if line.startswith("$ ")], output


def runnable(block):
    return [command for command in commands_and_output(block)[0] if not stand_ins.why_skipped(command)]


EVERY_BLOCK = [block for page in PAGES.values() for block in page.blocks()]
BLOCKS = [block for block in EVERY_BLOCK if block.marker != "skip"]


def cases(blocks):
    return [pytest.param(block, id=block.place) for block in blocks]


def sessions(on_machines):
    """Each page's shell blocks that have something to run, in their order."""
    for page in PAGES.values():
        blocks = [block for block in page.blocks() if block in BLOCKS and block.language in SHELL and runnable(block)]
        if blocks := [block for block in blocks if (block.marker == "on") == on_machines]:
            yield pytest.param(blocks, id=page.name)


def skipped():
    for block in EVERY_BLOCK:
        if block.marker == "skip":
            yield pytest.param(block.argument, id=block.place)
        elif block.language in SHELL:
            for command in commands_and_output(block)[0]:
                if reason := stand_ins.why_skipped(command):
                    yield pytest.param(reason, id=f"{block.place} {command[:30]}")


def run(shells, script, block):
    """Returns the first shell's output."""
    results = run_at_once(shells, script)
    shown = "\n".join(f"status {result.returncode}\n{result.stdout}{result.stderr}" for result in results)
    assert all(result.returncode == 0 for result in results), f"{block.place}:\n{script}\n{shown}"
    return results[0].stdout


def run_commands(shells, block):
    output = run(shells, stand_ins.replace(stand_ins.IN_COMMANDS, "\n".join(runnable(block))), block)
    if (expected := commands_and_output(block)[1]) is not None:
        expected = stand_ins.replace(stand_ins.IN_COMMANDS, expected)
        matches = doctest.OutputChecker().check_output(
            expected, output, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        )
        assert matches, f"{block.place} should show:\n{output}"


@pytest.fixture
def folder(tmp_path):
    furnish(tmp_path)
    return tmp_path


def test_no_block_is_left_out():
    markers = dict.fromkeys(SHELL, ("", "on")) | dict.fromkeys(DATA, ("",)) | dict.fromkeys(SUFFIXES, ("", "within"))
    unknown = [block.place for block in BLOCKS if block.marker not in markers.get(block.language, ())]
    assert not unknown, "these need a language and a marker from CONTRIBUTING.md's tables"
    assert {block.argument for block in BLOCKS if block.marker == "within"} | {"train.py"} == {
        program.name for program in HERE.glob("programs/*.*")
    }


@pytest.mark.parametrize("reason", list(skipped()))
def test_skipped(reason):
    pytest.skip(reason)


@pytest.mark.parametrize("blocks", list(sessions(on_machines=False)))
def test_commands_run(blocks, folder):
    shell = Shell(folder)
    for block in blocks:
        run_commands([shell], block)


@pytest.mark.parametrize("blocks", list(sessions(on_machines=True)))
def test_commands_run_on_two_machines(blocks, folder):
    with two_machines(folder) as machines:
        for block in blocks:
            run_commands(list(machines.values()) if block.argument == "both" else [machines[block.argument]], block)


@pytest.mark.parametrize("block", cases(block for block in BLOCKS if block.language in SUFFIXES))
def test_program_runs(block, folder):
    source = "block" + SUFFIXES[block.language]
    prelude = "import torch\n" if block.language == "python" else ""
    (folder / source).write_text(prelude + stand_ins.replace(stand_ins.IN_PROGRAMS[block.language], block.code))
    if block.marker == "within":
        source = shutil.copy(HERE / "programs" / block.argument, folder / ("whole" + SUFFIXES[block.language]))
    if block.language == "python":
        script = f"hetccl run -n 2 -- python {source}"
    else:
        flags = "-Wall -Werror -Iinclude -Lbuild/lib -lhetccl -Wl,-rpath,$PWD/build/lib"
        script = f"{COMPILERS[block.language]} {source} {flags} -o whole && hetccl run -n 2 -- ./whole"
    run([Shell(folder)], script, block)


def reader_of(block):
    """The command that opens the block as the file `sample`."""
    if block.language == "csv":
        ranks = len(block.code.splitlines()) - 1
        return f"hetccl bench alltoall --sweep --matrix sample --ranks {ranks} --schedules auto -n 2"
    sample = json.loads(block.code)
    if sample.get("format") == "hetccl-tuning":
        shape = f"host:{sample['hosts']}x{sample['ranks'] // sample['hosts']}"
        return f"hetccl plan {shape} alltoall --size 4K --set tuning=sample"
    if "hosts" in sample:
        return "hetccl plan sample"
    return f"hetccl bench moe --routing sample --ranks {len(sample['ranks'])} -n 1"


@pytest.mark.parametrize("block", cases(block for block in BLOCKS if block.language in DATA))
def test_sample_file_opens(block, folder):
    (folder / "sample").write_text(block.code)
    run([Shell(folder)], reader_of(block), block)


ABSENT = "exit"
# Each message, with the mistake of the machine that prints it, and what the other does.
MISTAKES = {
    "there is no plugin": ("node-a", "HETCCL_DEVICE=absent", ""),
    "needs HETCCL_TOKEN": ("node-b", "HETCCL_TOKEN=", ""),
    "has another secret": ("node-b", "HETCCL_TOKEN=another", ""),
    "did not come, or cannot be reached": ("node-b", "HETCCL_TIMEOUT=0.2", ABSENT),
    "did not come within": ("node-a", "HETCCL_TIMEOUT=1", ABSENT),
    "came twice": ("node-b", "RANK=0", ""),
    "names no interface": ("node-b", "HETCCL_IFNAME=absent0", ""),
    "all ranks must have the same": ("node-b", "HETCCL_BUFFER_SIZE=1M", ""),
    "leaves no way": ("node-b", "HETCCL_TRANSPORT=verbs", "HETCCL_TRANSPORT=verbs"),
}


def test_each_mistake_on_two_machines_gives_the_message_that_the_page_lists(folder):
    assert [message for [message] in PAGES["docs/two-machines.md"].first_column("The message says")] == list(MISTAKES)
    with two_machines(folder) as machines:

        def doctor(name, change):
            right = f"RANK={list(machines).index(name)} WORLD_SIZE=2 HETCCL_ROOT=node-a HETCCL_TOKEN=secret"
            return machines[name].running(f"{right}\n{change}\nexec hetccl doctor")

        for message, (name, mistake, others_part) in MISTAKES.items():
            [other] = set(machines) - {name}
            with doctor(other, others_part), doctor(name, mistake) as wait:
                result = wait()
            assert result.returncode == 1 and message in result.stderr


def test_the_packages_to_install_are_those_of_dev():
    [listed] = re.findall(r"build_packages=\(([^)]*)\)", (CHECKOUT / "dev").read_text())
    [command], _ = commands_and_output(next(PAGES["docs/install.md"].blocks()))
    assert command.split() == ["sudo", "apt-get", "install", *listed.split(), "python3-dev", "python3-venv"]
