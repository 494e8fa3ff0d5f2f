#!/usr/bin/env python3
"""Runs unit test programs and end-to-end tests, and ends on "N passed, N failed".

Each NAME is a built unit test (tests/unit/base/ring_test) or an end-to-end module, class or
test (test_record, test_record.Launch). With --all, every end-to-end test runs as well.
A test also fails if any process that it started left a sanitizer's report.
"""

import argparse
import collections
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

END_TO_END = Path(__file__).resolve().parent / "e2e"
UNIT_TIMEOUT = 300 * int(os.environ.get("STACKTOP_TEST_EFFORT", 1))


class SanitizerReports:
    """Has the sanitizers of all our descendants report to one folder.

    A test may well ignore a program's messages and its status, but no report gets past this.
    """

    # The status is one that no test expects, for a process that cannot reach the folder.
    COMMON = "exitcode=86"
    OPTIONS = {"ASAN_OPTIONS": "detect_stack_use_after_return=1",
               "UBSAN_OPTIONS": "print_stacktrace=1",
               "TSAN_OPTIONS": "second_deadlock_stack=1"}

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.chmod(0o777)
        for name, options in self.OPTIONS.items():
            os.environ[name] = ":".join([options, self.COMMON, f"log_path={folder}/report",
                                         os.environ.get(name, "")])

    def take(self):
        """The text of the reports that came since the last call."""
        text = ""
        for path in sorted(self.folder.iterdir()):
            text += path.read_text(errors="replace")
            path.unlink()
        return text


class Tally(collections.Counter):
    def note(self, outcome, name, detail=""):
        self[outcome] += 1
        if outcome != "passed":
            print(f"{outcome.upper()} {name}: {detail}".rstrip(), flush=True)

    def __str__(self):
        skipped = f", {self['skipped']} skipped" if self["skipped"] else ""
        return f"{self['passed']} passed, {self['failed']} failed{skipped}"


def run_unit_program(program, emulator, tally):
    """Counts the cmocka tests of one program from its TAP output."""
    try:
        done = subprocess.run([*emulator.split(), program],
                              env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              errors="replace", timeout=UNIT_TIMEOUT, check=False)
    except (OSError, subprocess.TimeoutExpired) as problem:
        tally.note("failed", program.name, str(problem))
        return
    failures_before = tally["failed"]
    reason = ""
    for line in done.stdout.splitlines():
        if line.startswith("# skipped because "):
            reason = line[len("# skipped because "):]
        elif skipped := re.match(r"(?:not )?ok \d+ # SKIP (\S+)", line):
            tally.note("skipped", f"{program.name} {skipped[1]}", reason)
        elif result := re.match(r"(not )?ok \d+ - (\S+)", line):
            tally.note("failed" if result[1] else "passed", f"{program.name} {result[2]}")
    if done.returncode != 0:
        print(done.stdout)
        if tally["failed"] == failures_before:
            tally.note("failed", program.name, f"exit status {done.returncode}")


class CountingResult(unittest.TestResult):
    def __init__(self, tally, reports):
        super().__init__()
        self.tally = tally
        self.reports = reports

    def note(self, outcome, test, detail=""):
        if found := self.reports.take():
            outcome, detail = "failed", f"{detail}\n{found}"
        self.tally.note(outcome, test.id(), detail)

    def addSuccess(self, test):
        self.note("passed", test)

    def addFailure(self, test, err):
        super().addFailure(test, err)
        self.note("failed", test, "\n" + self.failures[-1][1])

    def addError(self, test, err):
        self.addFailure(test, err)

    def addSubTest(self, test, subtest, err):
        if err is not None:
            self.addFailure(subtest, err)

    def addSkip(self, test, reason):
        self.note("skipped", test, reason)


def run(name, options, reports):
    """Runs a unit test program, or the end-to-end tests of a name, and returns their tally."""
    tally = Tally()
    if "/" in name:
        run_unit_program(options.build.resolve() / name, options.emulator, tally)
    else:
        unittest.defaultTestLoader.loadTestsFromName(name).run(CountingResult(tally, reports))
    if found := reports.take():
        tally.note("failed", name, "\n" + found)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build directory")
    parser.add_argument("--all", action="store_true", help="run every end-to-end test")
    parser.add_argument("--emulator", default="", help="a command that runs the unit tests")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()

    # A background job inherits these as ignored, and would pass that on to every test.
    for number in (signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    os.environ["STACKTOP_BUILD"] = str(options.build.resolve())
    os.environ["STACKTOP_SOURCE"] = str(END_TO_END.parent.parent)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(END_TO_END))
    names = options.names
    if options.all:
        names += sorted(path.stem for path in END_TO_END.glob("test_*.py"))

    total = Tally()
    with tempfile.TemporaryDirectory(prefix="stacktop-reports-") as folder:
        reports = SanitizerReports(folder)
        for name in names:
            started = time.monotonic()
            tally = run(name, options, reports)
            print(f"{time.monotonic() - started:6.1f} s  {name} ({tally})", flush=True)
            total.update(tally)
    print(total)
    return 0 if total["failed"] == 0 and total["passed"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
