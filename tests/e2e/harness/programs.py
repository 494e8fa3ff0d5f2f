"""Builds the programs that the tests profile."""

import fcntl
import hashlib
import os
import subprocess
import unittest

from .machine import PUBLIC, SOURCE, STACKTOP, need_tool


def _compile(command):
    done = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True,
                          check=False)
    if done.returncode != 0:
        raise RuntimeError(f"cannot build: {done.args}\n{done.stderr}")


def build_program(source, *flags, compiler=None):
    """Compiles tests/programs/SOURCE, or demos/NAME, once per run, and returns the program.

    It is named after its source. Flags come last, so they can override -O2 and name libraries.
    """
    path = SOURCE / source if source.startswith("demos/") else SOURCE / "tests/programs" / source
    compiler = need_tool(compiler or ("g++" if path.suffix == ".cc" else "gcc"))
    folder = PUBLIC / hashlib.sha256(repr((source, flags, compiler)).encode()).hexdigest()[:8]
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    program = folder / path.stem
    with open(folder.with_suffix(".lock"), "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the runner's workers share the folder
        if not program.exists():
            _compile([compiler, "-O2", "-pthread", "-D_GNU_SOURCE", f"-I{path.parent}", "-o",
                      program, path, *flags])
    return program


def preloading(source):
    """The environment in which stacktop runs with tests/programs/SOURCE as a preloaded library."""
    if subprocess.run(["ldd", STACKTOP], capture_output=True, check=False).returncode != 0:
        raise unittest.SkipTest("a static binary ignores LD_PRELOAD")
    return {"LD_PRELOAD": str(build_program(source, "-shared", "-fPIC", "-ldl")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
