"""Attaches to a loaded redis-server and quits, again and again, and looks for harm to either."""

import contextlib
import dataclasses
import itertools
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

from measure import Terminal, memory_megabytes, running

PATIENCE = 60
# One command on a thousand keys, so that the server's own needs are constant.
LOAD = ["-c", "8", "-l", "-n", "100000000", "-r", "1000", "-q", "incr", "key:__rand_int__"]


@dataclasses.dataclass
class Footprint:
    descriptors: int
    megabytes: float

    @classmethod
    def of(cls, pid):
        return cls(len(os.listdir(f"/proc/{pid}/fd")), memory_megabytes(pid, "VmRSS"))


@dataclasses.dataclass
class Outcome:
    requests: int
    failed_requests: int
    servers: list  # its footprint before the first cycle, and after each
    profilers: list  # stacktop's footprint in each cycle, just before it quits


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("a cycle made no progress")
        time.sleep(0.01)


class LoadedServer(contextlib.ExitStack):
    """A redis-server of our own, with redis-benchmark as its client."""

    def __init__(self, folder):
        super().__init__()
        self.path = folder / "cycles.socket"
        self.server = self.client = self.control = None

    def start(self):
        self.server = self.enter_context(running(
            ["redis-server", "--port", "0", "--unixsocket", self.path, "--save", ""]))
        connection = self.enter_context(socket.socket(socket.AF_UNIX))
        wait_until(lambda: connection.connect_ex(str(self.path)) == 0)
        self.control = self.enter_context(connection.makefile("rwb"))
        self.client = self.enter_context(running(["redis-benchmark", "-s", self.path, *LOAD]))
        wait_until(lambda: self.statistic("total_commands_processed") > 10000)

    def statistic(self, name):
        """Asks over one lasting connection, which leaves the server's descriptors as they are."""
        self.control.write(b"info stats\r\n")
        self.control.flush()
        text = self.control.read(int(self.control.readline()[1:]) + 2).decode()
        found = re.search(rf"^{name}:(\d+)", text, re.MULTILINE)
        return int(found[1]) if found else 0

    def footprint(self):
        """The server opens a file in /proc now and then, but has closed it by its next answer."""
        first = Footprint.of(self.server.pid)
        self.statistic("total_commands_processed")
        return min(first, Footprint.of(self.server.pid), key=lambda each: each.descriptors)

    def failed_requests(self):
        """The client exits at its first error, which the server may know nothing of."""
        return (self.statistic("total_error_replies") + self.statistic("rejected_connections")
                + (self.client.poll() is not None))


def watch_and_quit(command, _folder):
    with Terminal(command) as terminal:
        if terminal.watch(PATIENCE, until=re.escape("[.] ")) >= PATIENCE:
            raise TimeoutError("the screen showed no function")
        footprint = Footprint.of(terminal.process.pid)
        if status := terminal.quit():
            raise subprocess.CalledProcessError(status, command)
        return footprint


def record_and_interrupt(command, folder):
    recording = folder / "cycle.prof"
    command = [command[0], "record", "-o", recording, *command[1:]]
    with running(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: recording.exists() and recording.stat().st_size > 500)
        footprint = Footprint.of(process.pid)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=PATIENCE)[1]
    if process.returncode != 0 or not re.search(r": [1-9][\d,]* samples?", said):
        raise RuntimeError(f"status {process.returncode}: {said}")
    recording.unlink()
    return footprint


KINDS = list(itertools.product(("cpu", "wall"), (watch_and_quit, record_and_interrupt)))


def run_cycles(stacktop, count, folder=Path()):
    """Takes the KINDS of run in turn. Raises if stacktop fails, or shows no samples."""
    with LoadedServer(folder) as redis:
        redis.start()
        before = redis.statistic("total_commands_processed")
        pid = redis.server.pid
        servers, profilers = [redis.footprint()], []
        for mode, cycle in itertools.islice(itertools.cycle(KINDS), count):
            profilers.append(cycle([stacktop, "-p", str(pid), "--mode", mode], folder))
            servers.append(redis.footprint())
        return Outcome(redis.statistic("total_commands_processed") - before,
                       redis.failed_requests(), servers, profilers)
