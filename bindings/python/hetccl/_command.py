"""The `hetccl` command, which lies beside the library that it needs."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    command = Path(__file__).resolve().parent / "bin" / "hetccl"
    os.execv(command, [str(command), *sys.argv[1:]])
