"""Where things are, and what this machine allows. Each need_ function skips with the reason."""

import atexit
import contextlib
import functools
import os
import re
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
# Then it is slow, and reserves terabytes.
IS_SANITIZED = any(hook in STACKTOP.read_bytes() for hook in (b"__asan_report", b"__tsan_read"))


def public_folder():
    """A new folder that an ordinary user can read."""
    folder = Path(tempfile.mkdtemp(dir=PUBLIC))
    folder.chmod(0o755)
    return folder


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
    wrapper = public_folder() / Path(path).name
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


def run_alone():
    """If other tests are running, ends this one, and has the runner start it again after them."""
    if reason := os.environ.get("STACKTOP_TESTS_IN_PARALLEL"):
        raise SkipTest(reason)


def need_sampling(user=False):
    """Skips unless the kernel lets us, or with `user` an ordinary user, open perf events."""
    run_alone()
    if refusal := _sampling_refusal(user):
        raise SkipTest(f"the kernel refuses sampling ({refusal})")


def need_reading_of_others(user):
    """Skips if Yama keeps us, or with `user` an ordinary user, out of a sibling's memory."""
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    if setting.exists() and int(setting.read_text()) > (2 if IS_ROOT and not user else 0):
        raise SkipTest("Yama forbids reading other processes")


def kernel_release():
    """As (6, 12)."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def cpu_time(pid):
    """The nanoseconds of CPU that a living process has used, in all its threads."""
    process_clock = (~pid << 3) | 2  # as clock_getcpuclockid(3) makes it
    return time.clock_gettime_ns(process_clock)


def _cpu_times():
    """The nanoseconds that all CPUs together have spent in each state, since the machine booted."""
    states = "user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"
    with open("/proc/stat", encoding="ascii") as stat:
        ticks = stat.readline().split()[1:]
    return {state: int(count) * CLOCK_TICK for state, count in zip(states, ticks)}


def stolen_time():
    """The nanoseconds for which a hypervisor has held this machine's CPUs back, since it booted."""
    return _cpu_times()["steal"]


def busy_time():
    """The nanoseconds for which this machine's CPUs have not been idle, since it booted."""
    return sum(spent for state, spent in _cpu_times().items() if state not in ("idle", "iowait"))


def stacktops_in_session(leader):
    """The pids of the stacktops that still run in the session of this process."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader and STACKTOP.samefile(f"/proc/{pid}/exe"):
                found.append(pid)
    return found
