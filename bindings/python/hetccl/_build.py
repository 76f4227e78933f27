"""Builds and loads the C++ binding.

PyTorch's C++ interface changes with every release, and pip cannot tell a wheel which one it will meet. So the package
holds the binding's source, and a built binding is named after everything that it depends on. One that was built at
installation lies in the package; any other is built at first use, into the user's cache.
"""

import ctypes
import fcntl
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).resolve().parent
SOURCES = PACKAGE / "csrc"
LIBRARY = PACKAGE / "lib" / "libhetccl.so.0"
OLDEST_PYTORCH = (2, 11)


def file_name() -> str:
    import torch

    digest = hashlib.sha256(
        f"{torch.version.git_version} {torch.version.cuda} {torch.compiled_with_cxx11_abi()}".encode()
    )
    for source in sorted([*SOURCES.rglob("*.?pp"), *(PACKAGE / "include").rglob("*.h*")]):
        digest.update(source.read_bytes())
    return f"binding-torch{torch.__version__}-{digest.hexdigest()[:16]}{sysconfig.get_config_var('EXT_SUFFIX')}"


def compiler_flags() -> list[str]:
    import torch

    # conda's PyTorch has its headers, and pybind11's, in the environment's folder.
    system = [Path(torch.__file__).parent / "include", sysconfig.get_path("include"), PACKAGE / "include"]
    system += [Path(sys.prefix) / "include"] if (Path(sys.prefix) / "conda-meta").exists() else []
    return [
        "-std=c++20",
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-isystem{folder}" for folder in system),
    ]


def build(target: Path) -> None:
    """`target` appears whole or not at all."""
    import torch

    if torch.__version__ < OLDEST_PYTORCH:
        raise RuntimeError(f"hetccl needs PyTorch 2.11 or newer, and this is {torch.__version__}")
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(compiler[0]) is None:
        raise RuntimeError(f"hetccl: building its PyTorch binding needs g++ 12 or newer, and there is no {compiler[0]}")
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        raise RuntimeError("hetccl: building its PyTorch binding needs Python's headers (Debian's python3-dev)")

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        unit, library = Path(folder) / "unity.o", Path(folder) / target.name
        code = ["-O1", "-fPIC", "-fvisibility=hidden", *shlex.split(os.environ.get("CXXFLAGS", ""))]
        _run([*compiler, *compiler_flags(), *code, "-c", str(SOURCES / "unity.cpp"), "-o", str(unit)])
        # No search path is stored: `load` and `import torch` have loaded these libraries before the binding.
        needed = [f"-L{Path(torch.__file__).parent / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python", str(LIBRARY)]
        _run([*compiler, "-shared", "-s", str(unit), *needed, "-o", str(library)])
        library.replace(target)


def _run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(
            f"hetccl: building its PyTorch binding failed:\n{shlex.join(command)}\n{result.stderr[:4000]}"
        )


def find_or_build() -> Path:
    import torch

    name = file_name()
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hetccl" / name
    for candidate in (PACKAGE / "lib" / name, cached):
        if candidate.exists():
            return candidate
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        lock = cached.with_suffix(".lock").open("w")
    except OSError as error:
        raise RuntimeError(f"hetccl: cannot keep its PyTorch binding: {error}. Set XDG_CACHE_HOME.") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # All ranks of a machine come here at once.
        if not cached.exists():
            print(
                f"hetccl: building its binding for PyTorch {torch.__version__}, which takes about a minute, once",
                file=sys.stderr,
            )
            build(cached)
    return cached


def load() -> ModuleType:
    ctypes.CDLL(str(LIBRARY))
    spec = importlib.util.spec_from_file_location("hetccl._binding", find_or_build())
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
