"""Builds the programs that the tests profile."""

import functools
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from .machine import PUBLIC, SOURCE, STACKTOP, need_tool


@functools.lru_cache(maxsize=None)
def build_program(source, *flags, compiler=None):
    """Compiles tests/programs/SOURCE, or demos/NAME, once per run, and returns the program.

    It is named after its source. Flags come last, so they can override -O2 and name libraries.
    """
    path = SOURCE / source if source.startswith("demos/") else SOURCE / "tests/programs" / source
    compiler = need_tool(compiler or ("g++" if path.suffix == ".cc" else "gcc"))
    folder = Path(tempfile.mkdtemp(dir=PUBLIC))
    folder.chmod(0o755)
    program = folder / path.stem
    done = subprocess.run([compiler, "-O2", "-pthread", "-D_GNU_SOURCE", f"-I{path.parent}", "-o",
                           program, path, *flags],
                          env={"PATH": os.environ["PATH"]}, capture_output=True, text=True,
                          check=False)
    if done.returncode != 0:
        raise RuntimeError(f"cannot build {source}:\n{done.stderr}")
    return program


def preloading(source):
    """The environment in which stacktop runs with tests/programs/SOURCE as a preloaded library."""
    if subprocess.run(["ldd", STACKTOP], capture_output=True, check=False).returncode != 0:
        raise unittest.SkipTest("a static binary ignores LD_PRELOAD")
    return {"LD_PRELOAD": str(build_program(source, "-shared", "-fPIC", "-ldl")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
