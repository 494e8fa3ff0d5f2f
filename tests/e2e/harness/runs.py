"""A run of stacktop on a live target, with or without the screen, behind one interface."""

import os
import re
import shlex
import signal
from pathlib import Path

from .case import wait_for
from .machine import STACKTOP, stacktops_in_session
from .targets import has_attached


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def freeze(pid):
    """Stops a process, and waits until it has stopped."""
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state_of(pid) == "T", "the process to stop")


class Run:
    """Starts stacktop in a terminal, and waits until it has attached or is already over."""

    COMMAND = ()

    def __init__(self, case, *arguments, env=None):
        self.errors = case.dir / "errors"
        command = shlex.join(map(str, [STACKTOP, *self.COMMAND, *arguments]))
        # The shell stays, since tmux would continue a child of its own that is stopped.
        self.screen = case.screen(f"trap : INT; {command} 2>errors; exit $?", shell=True, env=env,
                                  size=(200, 50))
        self.pid = None
        wait_for(self.has_begun, "the attach")

    def has_begun(self):
        self.pid = next(filter(has_attached, stacktops_in_session(self.screen.pid)), None)
        return self.pid or not os.path.exists(f"/proc/{self.screen.pid}/exe")

    def status(self):
        """Waits for the end, and returns the exit status."""
        return self.screen.wait_exit()

    def said(self):
        return self.errors.read_text()


class RecordRun(Run):
    COMMAND = ("record",)

    def quit(self):
        self.screen.press("C-c")

    def quit_after_stop(self, _reason):
        """Lets it end, once sampling has stopped by itself for a reason that a screen shows."""

    def quit_after_warning(self, pattern):
        self.quit()
        wait_for(lambda: re.search(pattern, self.said()), f"the warning {pattern}")


class ScreenRun(Run):
    COMMAND = ("top", "-d", "0.1")

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.screen.wait("q quit")

    def has_begun(self):
        """The screen outlives a sampler that a fault has stopped."""
        return super().has_begun() or "stopped" in self.screen.text().partition("\n")[0]

    def quit(self):
        self.screen.press("q")

    def quit_after_stop(self, reason):
        self.screen.wait(reason)
        self.quit()

    def quit_after_warning(self, pattern):
        self.screen.press("!")
        self.screen.wait(pattern)
        self.screen.press("C-c")
