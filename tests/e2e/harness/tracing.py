"""What tests of probes and tracepoints need."""

import functools
import subprocess
from unittest import SkipTest

from .machine import kernel_release, need_root, need_sampling, need_tool


def _read_tracefs(name):
    script = f"cd /sys/kernel/tracing; [ -e {name} ] || mount -t tracefs none .; cat $PWD/{name}"
    return subprocess.run([need_tool("unshare"), "--mount", "sh", "-c", script],
                          capture_output=True, text=True, check=False)


@functools.lru_cache(maxsize=None)
def _has_uprobes():
    return _read_tracefs("uprobe_events").returncode == 0


def need_tracefs():
    """Skips unless we may use tracepoints and define probes."""
    need_root()
    need_sampling()
    if not _has_uprobes():
        raise SkipTest("tracefs cannot be mounted, or has no uprobes")


def need_probes_across_forks():
    if kernel_release() < (6, 12):
        raise SkipTest("before Linux 6.12 a forked process can lose its probes")


def probes_of(pid):
    """The definitions of probes that the stacktop with this pid has made."""
    return [line for line in _read_tracefs("uprobe_events").stdout.splitlines()
            if ":stacktop_" in line and f"_{pid}/" in line]
