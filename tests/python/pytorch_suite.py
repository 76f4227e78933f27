"""Runs PyTorch's own distributed_test.py, from the installed package, and prints each test's result as JSON.

The suite opens its tests by the backend's name. Here, any backend gets all tests that Gloo or MPI would get.
"""

import argparse
import contextlib
import inspect
import json
import os
import re
import sys
import time
import unittest
from unittest import mock

import ranks
import torch._dynamo  # noqa: F401  Imported once, instead of in every rank.
import torch.distributed as dist

GLOO_ONLY = "only implemented for GLOO"


class OpenName(str):
    """A backend's name that passes the suite's comparisons."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return other in (str(self), "gloo")

    def __ne__(self, other):
        return other not in (str(self), "gloo", "mpi")


def load_suite(backend, size):
    from torch.testing._internal import common_distributed

    common_distributed.skip_if_small_worldsize = lambda test: test  # It asks for 8 ranks, and its tests need 3.
    os.environ.update(BACKEND=backend, WORLD_SIZE=str(size), INIT_METHOD="file://")
    with mock.patch.object(os, "environ", {**os.environ, "BACKEND": OpenName("gloo")}):
        from torch.testing._internal.distributed import distributed_test as module
    module.BACKEND = OpenName(backend)
    for supported in (module.PROFILING_SUPPORTED_BACKENDS, module.SEND_RECV_PROFILING_SUPPORTED_BACKENDS):
        supported.append(backend)

    class Suite(module.TestDistBackend, module.DistributedTest._DistTestBase):
        pass

    return module, common_distributed, Suite


def run_test(module, common, suite, name, size):
    test = getattr(suite, name)
    if reason := getattr(test, "__unittest_skip_why__", None) or getattr(test, "_skipped_reason", None):
        return "skipped", reason

    if GLOO_ONLY in inspect.getsource(dist.monitored_barrier) and "dist.monitored_barrier(" in inspect.getsource(test):
        return "skipped", f"in this PyTorch, monitored_barrier is {GLOO_ONLY}"

    def body(me):
        case = suite(name)
        case.rank, case.file_name = me.rank, str(me.folder / "store")
        module.INIT_METHOD = f"file://{me.folder}/second-store"
        me.join(str(module.BACKEND), timeout=module.CUSTOM_PG_TIMEOUT.get(name, module.default_pg_timeout))
        case._barrier(timeout=60)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                test(case)
        except unittest.SkipTest as skip:
            return str(skip)
        except SystemExit as exit:
            return next(skip.message for skip in common.TEST_SKIPS.values() if skip.exit_code == exit.code)
        case._barrier(timeout=60)
        dist.destroy_process_group()

    common.initialize_temp_directories()
    module.Barrier.init()
    outcomes = ranks.launch(body, [ranks.HOST] * size)
    common.cleanup_temp_dir()
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        return "failed", "\n".join(errors)
    reasons = [outcome.value for outcome in outcomes if outcome.value]
    return ("skipped", reasons[0]) if reasons else ("passed", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="hetccl")
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the tests' names")
    options = parser.parse_args()
    module, common, suite = load_suite(options.backend, options.ranks)
    for name in unittest.defaultTestLoader.getTestCaseNames(suite):
        if re.search(options.pattern, name):
            start = time.monotonic()
            result, cause = run_test(module, common, suite, name, options.ranks)
            seconds = round(time.monotonic() - start, 1)
            print(json.dumps({"test": name, "result": result, "seconds": seconds, "cause": cause}), flush=True)


if __name__ == "__main__":
    main()
