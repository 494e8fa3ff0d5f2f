"""Where things are, and what this machine allows. Each need_ function skips with the reason."""

import atexit
import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import SkipTest

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("STACKTOP_BUILD", SOURCE / "build"))
CORPUS = SOURCE.parent / "shared" / "corpus"
IS_ROOT = os.geteuid() == 0
NOBODY = 65534
CLOCK_TICK = 1_000_000_000 // os.sysconf("SC_CLK_TCK")  # nanoseconds; the unit of /proc

# The checkout may lie where an ordinary user cannot go, so programs run from a public folder.
PUBLIC = Path(tempfile.mkdtemp(prefix="stacktop-tests-"))
PUBLIC.chmod(0o755)
atexit.register(shutil.rmtree, PUBLIC, ignore_errors=True)
STACKTOP = Path(shutil.copy(os.environ.get("STACKTOP", BUILD / "stacktop"), PUBLIC / "stacktop"))
IS_SANITIZED = b"san_init" in STACKTOP.read_bytes()  # then it is slow, and reserves terabytes


def as_ordinary_user(command):
    """The command, changed to run without privileges. It keeps its pid."""
    if not IS_ROOT:
        return list(command)
    return [need_tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
            *command]


def need_tool(name):
    """The path of a program, preferring the distribution's own build."""
    path = shutil.which(name, path="/usr/bin:/bin:/usr/sbin") or shutil.which(name)
    if not path:
        raise SkipTest(f"{name} is not installed")
    return _with_private_mounts(path) if name == "perf" else path


@functools.lru_cache(maxsize=None)
def _with_private_mounts(path):
    """A wrapper for perf, which as root would leave tracefs mounted on the machine."""
    wrapper = PUBLIC / Path(path).name
    wrapper.write_text(f'#!/bin/sh\nunshare -m true 2>/dev/null && exec unshare -m {path} "$@"\n'
                       f'exec {path} "$@"\n')
    wrapper.chmod(0o755)
    return str(wrapper)


def need_root():
    if not IS_ROOT:
        raise SkipTest("needs root")


def need_memory_limits():
    if IS_SANITIZED:
        raise SkipTest("a sanitizer reserves terabytes, so it cannot run under a memory limit")


def need_corpus():
    if not CORPUS.is_dir():
        raise SkipTest("the corpus of public profiles is not at ../shared/corpus")
    return CORPUS


@functools.lru_cache(maxsize=None)
def _sampling_refusal(user):
    # Asks the kernel directly: a fault in stacktop must fail tests, not skip them.
    from .programs import build_program
    command = [build_program("can_sample.c")]
    done = subprocess.run(as_ordinary_user(command) if user else command, capture_output=True,
                          text=True, check=False)
    return done.stderr.strip() if done.returncode != 0 else None


def need_sampling(user=False):
    """Skips unless the kernel lets us, or with `user` an ordinary user, open perf events."""
    if refusal := _sampling_refusal(user):
        raise SkipTest(f"the kernel refuses sampling ({refusal})")


def cpu_time(pid):
    """The nanoseconds of CPU that a living process has used, in all its threads."""
    process_clock = (~pid << 3) | 2  # as clock_getcpuclockid(3) makes it
    return time.clock_gettime_ns(process_clock)


def stolen_time():
    """The nanoseconds for which a hypervisor has held this machine's CPUs back, since it booted."""
    with open("/proc/stat", encoding="ascii") as stat:
        return int(stat.readline().split()[8]) * CLOCK_TICK


def stacktops_in_session(leader):
    """The pids of the stacktops that still run in the session of this process."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader and STACKTOP.samefile(f"/proc/{pid}/exe"):
                found.append(pid)
    return found
