"""A base class for tests that attach to the programs of tests/programs/crowd.c."""

import re
import subprocess
from pathlib import Path

from .case import Case, wait_for
from .machine import STACKTOP, need_sampling
from .programs import build_program

MILLISECOND = 1_000_000


def has_attached(pid):
    """Whether a stacktop's sampler thread has enabled its events, and waits for their records."""
    try:
        task = Path(f"/proc/{pid}/task/{thread_ids(pid)['sampler']}")
        return re.search("poll|select", (task / "wchan").read_text())
    except (KeyError, OSError):
        return False


def thread_ids(pid):
    """The threads of a process, by name."""
    return {(task / "comm").read_text().strip(): int(task.name)
            for task in Path(f"/proc/{pid}/task").iterdir()}


def printed_times(text):
    """The "NAME NANOSECONDS" lines that a self-timing program printed."""
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


class TargetCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def crowd(self, *arguments, **options):
        """Starts crowd.c, and waits until it has its shape."""
        process = self.start(build_program("crowd.c", *options.pop("flags", ())), *arguments,
                             stdout=subprocess.PIPE, **options)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def events(self, *arguments, prefix=(), **options):
        """The events that `stacktop record ARGUMENTS` finds. Its run is kept in `self.run_`."""
        self.run_ = self.command(*prefix, STACKTOP, "record", "-o", "out.prof", *arguments,
                                 **options)
        return self.report("out.prof")

    def recorder(self, *arguments, prefix=(), **options):
        """Starts `stacktop record -o out.prof ARGUMENTS`, and waits until it has attached."""
        process = self.start(*prefix, STACKTOP, "record", "-o", "out.prof", *arguments,
                             stderr=subprocess.PIPE, text=True, **options)
        wait_for(lambda: has_attached(process.pid) or process.poll() is not None, "the attach")
        return process

    def finish(self, recorder):
        """Waits for a recorder's successful end, and returns its events."""
        errors = recorder.communicate(timeout=60)[1]
        self.assertEqual(recorder.returncode, 0, errors)
        return self.report("out.prof")

    def assert_same_time(self, value, wanted, percent, what=""):
        """For nanoseconds by two clocks, which a hypervisor can drive apart."""
        self.assertAlmostEqual(value, wanted, delta=wanted * percent / 100 + self.stolen(),
                               msg=what)

    def assert_at_least(self, value, nanoseconds, what=""):
        """For time of which a hypervisor may have taken a part, but never all."""
        self.assertGreater(value, max(nanoseconds - self.stolen(), 0), what)

    def assert_sampled(self, event, nanoseconds, percent):
        """At 999 Hz. A busy machine loses samples, and on whole CPUs some of those are others'."""
        margin = nanoseconds * percent / 100 + self.stolen()
        self.assertLess(event["weight"], nanoseconds + margin)
        sampled = event["weight"] - event.weight("[not sampled]")
        self.assertGreater(sampled + event["lost"] * MILLISECOND, nanoseconds - margin)
        self.assertGreater(sampled, nanoseconds / 3)
