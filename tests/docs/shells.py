"""A reader's terminals: one on this machine, or one on each of two machines that are network namespaces."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from pages import CHECKOUT

HERE = Path(__file__).resolve().parent
DEADLINE = 240


def furnish(folder):
    """Makes it look like the checkout, with programs where the docs say that the reader has one."""
    if not (CHECKOUT / "build/bin/allreduce").exists():
        pytest.skip("the examples are not built; ./dev test builds them")
    for name in ("build", "examples", "include", "lab", "tests"):
        (folder / name).symlink_to(CHECKOUT / name)
    for name in ("program", "all_reduce_program", "all_reduce_perf"):
        (folder / name).symlink_to(CHECKOUT / "build/bin/allreduce")
    (folder / "train.py").symlink_to(HERE / "programs/train.py")


class Shell:
    """Its variables last from one script to the next. The folder is its home too."""

    def __init__(self, folder, name="here", enter=(), **variables):
        self.folder, self.enter, self.state = folder, enter, folder / f".variables-{name}"
        self.state.touch()
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("HETCCL_")} | {
            "HOME": str(folder),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin",
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "HETCCL_RECORDS": str(folder / "records"),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
            **variables,
        }

    @contextlib.contextmanager
    def running(self, script):
        """Gives a function that waits for the result. What still runs after the `with` is ended."""
        whole = f"source '{self.state}'; set -aeo pipefail\n{script}\nexport -p > '{self.state}'"
        place = {"cwd": self.folder, "env": self.environment, "start_new_session": True}
        # Files, since a stray process would hold a pipe open.
        with tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile() as errors:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
            process = subprocess.Popen([*self.enter, "bash", "-c", whole], **place, **streams)

            def result():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(DEADLINE)
                texts = [Path(file.name).read_text(errors="replace") for file in (output, errors)]
                return subprocess.CompletedProcess(script, process.returncode, *texts)

            try:
                yield result
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)  # Launchers pass it on to their ranks.
                    process.wait()


def run_at_once(shells, script):
    with contextlib.ExitStack() as stack:
        waits = [stack.enter_context(shell.running(script)) for shell in shells]
        return [wait() for wait in waits]


@contextlib.contextmanager
def two_machines(folder):
    """Their shells, by name. They share the folder."""
    hold = [CHECKOUT / "lab/netlab", "sh", "-c", "echo $NETLAB; cat"]
    network = os.environ | {"HOSTS": "2", "MBIT": "10000", "QUEUE": "4m"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(hold, env=network, text=True, **pipes) as lab:
        if not (prefix := lab.stdout.readline().strip()):
            assert lab.wait() == 77, lab.stderr.read()
            pytest.skip("making network namespaces needs root and iproute2")
        ssh = str(HERE / "enter_machine")
        variables = {"NETLAB": prefix, "OMPI_MCA_plm_rsh_agent": ssh}
        yield {name: Shell(folder, name, (ssh, "--exec", name), **variables) for name in ("node-a", "node-b")}
        lab.communicate()
