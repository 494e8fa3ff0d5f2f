"""A program in a terminal, driven through a private tmux server."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .machine import PUBLIC, stacktops_in_session


class Screen:
    def __init__(self, args, cwd, env, size):
        self.folder = Path(tempfile.mkdtemp(dir=PUBLIC))
        settings = self.folder / "tmux.conf"
        settings.write_text("set -g remain-on-exit on\nset -g status off\nset -s escape-time 0\n")
        env = {"TERM": "screen-256color", **env}
        variables = [f"{name}={value}" for name, value in env.items()]
        self.tmux("-f", settings, "new-session", "-d", "-x", size[0], "-y", size[1], "-c", cwd,
                  "exec " + shlex.join(["env", "-i", *variables, *args]))
        self.pid = int(self.property("pane_pid"))

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-S", self.folder / "socket", *arguments]
        return subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                              capture_output=True, errors="replace", check=check).stdout

    def property(self, name):
        """A tmux format variable of the pane, such as pane_pid or alternate_on."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def text(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def press(self, *keys):
        """Sends keys by their tmux names: "q", "Enter", "Down", "C-z"."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait(self, wanted, timeout=60):
        """Waits until the screen matches a regular expression or a predicate, and returns it."""
        matches = wanted if callable(wanted) else re.compile(wanted, re.MULTILINE).search
        deadline = time.monotonic() + timeout
        while not matches(text := self.text()):
            if time.monotonic() > deadline:
                raise AssertionError(f"timed out waiting for {wanted!r} on:\n{text}")
            time.sleep(0.03)
        return text

    def wait_gone(self, pattern):
        return self.wait(lambda text: not re.search(pattern, text, re.MULTILINE))

    def wait_exit(self):
        """Waits for the program to end, and returns its status as a shell would."""
        def has_ended(_):
            # tmux 3.3 now and then misses the signal, and never collects the status.
            os.kill(int(self.property("pid")), signal.SIGCHLD)
            return self.property("pane_dead_status") or self.property("pane_dead_signal")

        self.wait(has_ended)
        status = self.property("pane_dead_status")
        return int(status) if status else 128 + int(self.property("pane_dead_signal"))

    def close(self):
        """Takes the terminal away, which every stacktop in it must answer by ending."""
        self.tmux("kill-server", check=False)
        deadline = time.monotonic() + 60
        while survivors := stacktops_in_session(self.pid):
            if time.monotonic() > deadline:
                for pid in survivors:
                    os.kill(pid, signal.SIGKILL)
                raise AssertionError("stacktop outlived its terminal")
            time.sleep(0.01)
