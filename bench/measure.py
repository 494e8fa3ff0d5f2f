"""Running programs and taking their measure."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import statistics
import struct
import subprocess
import tempfile
import termios
import time

QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ROWS, COLUMNS = 40, 120
ESCAPE = re.compile(rb"\x1b(\[[0-9;?]*|\()[A-Za-z]")


def cpu_seconds(pid):
    """The CPU time of a living process, in all its threads."""
    return time.clock_gettime((~pid << 3) | 2)


def memory_megabytes(pid, field="VmHWM"):
    with open(f"/proc/{pid}/status", encoding="ascii") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def seconds_of(command, **options):
    """How long a command, or a line of sh, takes."""
    started = time.monotonic()
    subprocess.run(command, shell=isinstance(command, str), check=True, **{**QUIET, **options})
    return time.monotonic() - started


def peak_megabytes_of(command):
    """The most memory that a command holds. Started from Python, it would count Python's too."""
    with tempfile.NamedTemporaryFile("r", encoding="ascii") as kilobytes:
        seconds_of(["time", "-f", "%M", "-o", kilobytes.name, *command])
        return int(kilobytes.read()) / 1024


@contextlib.contextmanager
def running(command, **options):
    """Keeps a command, and whatever it starts, running for the length of a `with` block."""
    with subprocess.Popen(command, start_new_session=True, **{**QUIET, **options}) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Terminal:
    """A program on a pseudo-terminal whose output we read as a terminal would."""

    def __init__(self, command):
        self.master, slave = pty.openpty()
        self.resize(ROWS)
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
            env={**os.environ, "TERM": "xterm-256color"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def resize(self, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, COLUMNS, 0, 0))

    def read(self, seconds):
        """What the program writes next, or nothing if it is silent for that long."""
        ready = select.select([self.master], [], [], seconds)[0]
        return os.read(self.master, 65536) if ready else b""

    def press(self, keys):
        os.write(self.master, keys.encode())

    def repainted(self):
        """The text of the whole screen, which a change of size makes the program send again."""
        for rows in (ROWS + 1, ROWS):
            self.resize(rows)
            output = self.read(5)
            while more := self.read(0.05):
                output += more
        return ESCAPE.sub(b" ", output).decode(errors="replace")

    def settle(self):
        """Reads until the program has all but stopped using the CPU. Returns when it last drew."""
        before, drew = -1, time.monotonic()
        while (now := cpu_seconds(self.process.pid)) - before > 0.005:
            before = now
            while self.read(0.5):
                drew = time.monotonic()
        return drew

    def seconds_for(self, keys):
        """How long the program takes to draw its whole answer to some keys."""
        pressed = time.monotonic()
        self.press(keys)
        return self.settle() - pressed

    def watch(self, seconds, until=None):
        """Reads for that long, or until a pattern appears. Returns the seconds since the start."""
        deadline, seen = time.monotonic() + seconds, b""
        while (left := deadline - time.monotonic()) > 0:
            seen = seen[-100:] + self.read(left)
            if until and re.search(until.encode(), seen):
                break
        return time.monotonic() - self.started

    def quit(self):
        """Presses q, and returns the exit status."""
        self.press("q")
        with contextlib.suppress(OSError):  # reading fails once the program has gone
            self.watch(60)
        return self.process.wait(60)


def interleaved(rounds, *trials):
    """Runs the trials in turn, round after round, and returns each one's results."""
    results = [[] for _ in trials]
    for _ in range(rounds):
        for trial, values in zip(trials, results):
            values.append(trial())
    return results


def rounded(value, digits):
    return f"{float(f'{value:.{digits}g}'):g}"


def summary(values):
    """The median, and half the range."""
    median, spread = rounded(statistics.median(values), 3), (max(values) - min(values)) / 2
    return f"{median} ± {rounded(spread, 2)}" if len(values) > 1 else median


def print_row(what, ours, theirs=None):
    """Prints a row of a Markdown table, with how many times larger the peer's median is."""
    peer = ratio = ""
    if theirs:
        peer, our_median = summary(theirs), statistics.median(ours)
        ratio = rounded(statistics.median(theirs) / our_median, 3) if our_median > 0 else ""
    print(f"| {what} | {summary(ours)} | {peer} | {ratio} |", flush=True)
