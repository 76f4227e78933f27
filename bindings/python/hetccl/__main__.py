"""Builds the binding for the installed PyTorch, if that has not been done yet, and prints its path."""

import argparse
import shlex

from . import _build

parser = argparse.ArgumentParser(prog="python -m hetccl", description=__doc__)
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--cflags", action="store_true", help="only print the flags that its sources need")
choice.add_argument("--into-package", action="store_true", help="keep it in the package, for all of its users")
arguments = parser.parse_args()
try:
    if arguments.cflags:
        print(shlex.join(_build.compiler_flags()))
    elif arguments.into_package:
        target = _build.LIBRARY.with_name(_build.file_name())
        _build.build(target)
        print(target)
    else:
        print(_build.find_or_build())
except (RuntimeError, OSError, ImportError) as error:
    raise SystemExit(str(error)) from None
