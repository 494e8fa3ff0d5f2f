"""The base class of end-to-end tests."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from .machine import (CLOCK_TICK, PUBLIC, SOURCE, STACKTOP, as_ordinary_user, cpu_time, need_tool,
                      run_alone, stolen_time)
from .profiles import Event, Folded
from .screen import Screen

PATIENCE = 60  # seconds: reached only when something is broken
# A ring holds 64 samples of the usual size, so a sampler that is held up for a moment misses a
# short phase of its target. It holds 250 of these.
SMALL_SAMPLES = ("--call-graph", "dwarf,16384")
MOST_STOLEN = 250_000_000  # nanoseconds; a wider margin would let any result pass
# A command with one of these may sample, even if its test has not said so with need_sampling().
SAMPLING_WORDS = {"record", "stat", "trace", "top", "-p", "-a"}
SANITIZER_VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS")


def wait_for(condition, what, timeout=PATIENCE):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.02)
    return value


class Case(unittest.TestCase):
    """Gives each test a scratch folder, `self.dir`, in which its commands run.

    Commands get a minimal environment plus `env`, and run without privileges if `user` is true.
    """

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(dir=PUBLIC))
        self.dir.chmod(0o777)
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)
        self._stolen_before = stolen_time()

    def stolen(self):
        """The nanoseconds that a hypervisor has taken during this test: 0 on a machine of its own.

        They count as wall time and in task-clock, but not in a thread's CPU time, and the clock
        that takes samples misses a part of them. A comparison of two of these must allow for it.
        The result is at most MOST_STOLEN.
        """
        stolen = stolen_time()
        rounded_up = stolen - self._stolen_before + CLOCK_TICK
        return stolen and min(rounded_up, MOST_STOLEN)

    def _launch_options(self, command, user, env):
        command = [str(word) for word in command]
        if SAMPLING_WORDS.intersection(" ".join(command).split()) and "--help" not in command:
            run_alone()
        inherited = {name: os.environ[name] for name in SANITIZER_VARIABLES if name in os.environ}
        base = {"PATH": "/usr/bin:/bin:" + os.environ["PATH"], "HOME": str(self.dir),
                "LANG": "C.UTF-8"}
        return {"args": as_ordinary_user(command) if user else command, "cwd": self.dir,
                "env": {**base, **inherited, **(env or {})}}

    def command(self, *command, user=False, env=None, status=0, text=True, **options):
        """Runs a command to its end and checks its exit status, unless `status` is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 2 * PATIENCE,
                   "errors": "surrogateescape" if text else None, **options}
        done = subprocess.run(**self._launch_options(command, user, env), check=False, **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{done.args}\n{done.stderr}")
        return done

    def stacktop(self, *arguments, **options):
        """As command(), for stacktop."""
        return self.command(STACKTOP, *arguments, **options)

    def go(self, *arguments):
        """As command(), for Go. It keeps its usual cache, or it would compile its library anew."""
        cache = os.environ.get("GOCACHE", os.path.expanduser("~/.cache/go-build"))
        return self.command(need_tool("go"), *arguments, env={"GOCACHE": cache})

    def rustc(self, source, *flags):
        """Compiles tests/programs/SOURCE into the scratch folder."""
        toolchain = {name: os.environ.get(name, Path.home() / folder)
                     for name, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo"))}
        self.command(need_tool("rustc"), "-O", *flags, SOURCE / "tests/programs" / source,
                     env=toolchain)

    def start(self, *command, user=False, env=None, **options):
        """Starts a command in its own process group, which is killed when the test ends."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
        process = subprocess.Popen(**self._launch_options(command, user, env),
                                   start_new_session=True, **options)
        self.addCleanup(self._end, process)
        return process

    def start_busy(self, *command, **options):
        """As start(), and waits until the program is past its start-up and using the CPU."""
        process = self.start(*command, **options)
        wait_for(lambda: cpu_time(process.pid) > 50_000_000, "the target to get going")
        return process

    @staticmethod
    def _end(process):
        with process:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def screen(self, *arguments, user=False, env=None, shell=False, size=(120, 40)):
        """Runs stacktop, or with `shell` one line of sh, in a terminal of its own."""
        need_tool("tmux")
        command = ["sh", "-c", *arguments] if shell else [STACKTOP, *arguments]
        screen = Screen(**self._launch_options(command, user, env), size=size)
        self.addCleanup(screen.close)
        return screen

    def write(self, name, contents):
        """Creates a file of text or bytes in the scratch folder, and returns its path."""
        path = self.dir / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    def report(self, *arguments, **options):
        """The events of `stacktop report --format json ARGUMENTS`, the default one first."""
        done = self.stacktop("report", "--format", "json", *arguments, **options)
        return [Event(event) for event in json.loads(done.stdout)["events"]]

    def folded(self, *arguments, **options):
        """The stacks of `stacktop export ARGUMENTS`."""
        return Folded(self.stacktop("export", "--format", "folded", *arguments, **options).stdout)

    def record(self, *arguments, **options):
        """The stacks of `stacktop record ARGUMENTS`. What it printed is in `.run`."""
        output = Path(tempfile.mktemp(".folded", dir=self.dir))
        done = self.stacktop("record", "-o", output, *arguments, **options)
        folded = Folded(output.read_text(errors="surrogateescape"))
        folded.run = done
        return folded
