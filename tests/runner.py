#!/usr/bin/env python3
"""Runs unit test programs and end-to-end tests, and ends on "N passed, N failed".

Each NAME is a built unit test (tests/unit/base/ring_test) or an end-to-end module, class or
test (test_trace, test_trace.Functions). With --all, every end-to-end test runs as well.
NAMEs run in parallel, but tests that sample are put off, and run alone at the end.
A test also fails if any process that it started left a sanitizer's report.
"""

import argparse
import collections
import concurrent.futures
import fnmatch
import multiprocessing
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

# While this is set, the harness's run_alone() skips with its value as the reason.
IN_PARALLEL = "STACKTOP_TESTS_IN_PARALLEL"
PUT_OFF = "put off until it can run alone"
SAMPLING_SYMBOL = b"raw_samples_take"  # how unit tests sample

Outcome = collections.namedtuple("Outcome", "kind test detail", defaults=[""])


class SanitizerReports:
    """Has the sanitizers of the processes that we start from now on report to one folder.

    A test may well ignore a program's messages and its status, but no report gets past this.
    """

    # The status is one that no test expects, for a process that cannot reach the folder.
    COMMON = "exitcode=86"
    OPTIONS = {"ASAN_OPTIONS": "detect_stack_use_after_return=1",
               "UBSAN_OPTIONS": "print_stacktrace=1",
               "TSAN_OPTIONS": "second_deadlock_stack=1"}
    INHERITED = {name: os.environ.get(name, "") for name in OPTIONS}

    def __init__(self, parent):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.folder.chmod(0o777)
        for name, options in self.OPTIONS.items():
            os.environ[name] = ":".join([options, self.COMMON, f"log_path={self.folder}/report",
                                         self.INHERITED[name]])

    def take(self):
        """The text of the reports that came since the last call."""
        text = ""
        for path in sorted(self.folder.iterdir()):
            text += path.read_text(errors="replace")
            path.unlink()
        return text


class Batch:
    """What came of one NAME: its outcomes, and the names of the tests that must yet run alone."""

    def __init__(self, name):
        self.name = name
        self.outcomes = []
        self.put_off = []
        self.seconds = 0


class Tally(collections.Counter):
    def __str__(self):
        skipped = f", {self['skipped']} skipped" if self["skipped"] else ""
        return f"{self['passed']} passed, {self['failed']} failed{skipped}"


class ExpectedSkips:
    """A file whose lines have a pattern for the name of a test, and then the reason it may give."""

    def __init__(self, path):
        self.path = path
        lines = map(str.strip, Path(path).read_text(encoding="utf-8").splitlines())
        self.entries = [line.split(maxsplit=1) for line in lines if line and line[0] != "#"]
        if any(len(entry) != 2 for entry in self.entries):
            raise argparse.ArgumentTypeError(f"a line of {path} has no reason; add it")

    def judge(self, outcome):
        """The outcome, made a failure if it is a skip that is not listed."""
        if outcome.kind != "skipped" or any(
                fnmatch.fnmatchcase(outcome.test, pattern) and outcome.detail == reason
                for pattern, reason in self.entries):
            return outcome
        return Outcome("failed", outcome.test,
                       f'skipped because "{outcome.detail}", which {self.path} does not expect')


def run_unit_program(program, emulator):
    """Yields the outcomes of one program's cmocka tests, from its TAP output."""
    try:
        done = subprocess.run([*emulator.split(), program],
                              env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              errors="replace", timeout=UNIT_TIMEOUT, check=False)
    except (OSError, subprocess.TimeoutExpired) as problem:
        yield Outcome("failed", program.name, str(problem))
        return
    reason, unshown = "", f"exit status {done.returncode}\n{done.stdout}"
    for line in done.stdout.splitlines():
        if line.startswith("# skipped because "):
            reason = line[len("# skipped because "):]
        elif skipped := re.match(r"(?:not )?ok \d+ # SKIP (\S+)", line):
            yield Outcome("skipped", f"{program.name}.{skipped[1]}", reason)
            reason = ""
        elif passed := re.match(r"ok \d+ - (\S+)", line):
            yield Outcome("passed", f"{program.name}.{passed[1]}")
        elif failed := re.match(r"not ok \d+ - (\S+)", line):
            yield Outcome("failed", f"{program.name}.{failed[1]}", unshown)
            unshown = ""
    if done.returncode != 0 and unshown:
        yield Outcome("failed", program.name, unshown)


class BatchResult(unittest.TestResult):
    def __init__(self, batch, reports):
        super().__init__()
        self.batch = batch
        self.reports = reports

    def note(self, kind, test, detail=""):
        if found := self.reports.take():
            kind, detail = "failed", f"{detail}\n{found}"
        self.batch.outcomes.append(Outcome(kind, test.id(), detail))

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
        if reason != PUT_OFF:
            self.note("skipped", test, reason)
            return
        # An id is "NAME", "NAME [subtest]" or "setUpClass (NAME)".
        name = re.match(r"(?:setUp\w+ \()?([\w.]+)", test.id())[1]
        name = max(name, self.batch.name, key=len)  # no more of a class than was asked for
        if name not in self.batch.put_off:
            self.batch.put_off.append(name)

    def stopTest(self, test):
        """A test goes on after a subtest is put off, but only its next run counts."""
        super().stopTest(test)
        if test.id() in self.batch.put_off:
            self.batch.outcomes = [outcome for outcome in self.batch.outcomes
                                   if outcome.test.split()[0] != test.id()]


def run_end_to_end(tests, result):
    """On SIGTERM the present test fails, so that it ends the programs that it started."""
    def interrupt(*_):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        result.stop()
        raise RuntimeError("the run was terminated")

    before = signal.signal(signal.SIGTERM, interrupt)
    unittest.defaultTestLoader.loadTestsFromNames(tests).run(result)
    signal.signal(signal.SIGTERM, before)
    if result.shouldStop:
        signal.raise_signal(signal.SIGTERM)


def run(name, tests, options, scratch):
    """Runs the unit test program `name`, or else these end-to-end tests of it."""
    started = time.monotonic()
    batch, reports = Batch(name), SanitizerReports(scratch)
    program = options.build / name
    if "/" not in name:
        run_end_to_end(tests, BatchResult(batch, reports))
    elif IN_PARALLEL in os.environ and program.exists() and SAMPLING_SYMBOL in program.read_bytes():
        batch.put_off.append(name)
    else:
        batch.outcomes += run_unit_program(program, options.emulator)
    if found := reports.take():
        batch.outcomes.append(Outcome("failed", name, "\n" + found))
    batch.seconds = time.monotonic() - started
    return batch


def run_in_parallel(names, options, scratch):
    os.environ[IN_PARALLEL] = PUT_OFF
    forking = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(options.jobs, forking) as pool:
        # Unit programs are short, so they go last and fill the gaps.
        jobs = [pool.submit(run, name, [name], options, scratch)
                for name in sorted(names, key=lambda name: "/" in name)]
        try:
            for job in concurrent.futures.as_completed(jobs):
                yield job.result()
        finally:
            for job in jobs:
                job.cancel()
    del os.environ[IN_PARALLEL]


def run_all(names, options, scratch):
    """Yields each batch as it ends."""
    alone = {name: [name] for name in names}
    if options.jobs > 1 and len(names) > 1:
        for batch in run_in_parallel(list(alone), options, scratch):
            alone[batch.name] = batch.put_off
            if batch.outcomes or not batch.put_off:
                yield batch
        if any(alone.values()):
            print("Now the tests that run alone:", flush=True)
    for name, tests in alone.items():
        if tests:
            yield run(name, tests, options, scratch)


def show(batch, expected_skips):
    """Prints a batch's time and all that did not pass, and returns its tally."""
    tally = Tally()
    for outcome in map(expected_skips.judge, batch.outcomes) if expected_skips else batch.outcomes:
        tally[outcome.kind] += 1
        if outcome.kind != "passed":
            print(f"{outcome.kind.upper()} {outcome.test}: {outcome.detail}".rstrip())
    print(f"{batch.seconds:6.1f} s  {batch.name} ({tally})", flush=True)
    return tally


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), required=True,
                        help="the build directory")
    parser.add_argument("--all", action="store_true", help="run every end-to-end test")
    parser.add_argument("--emulator", default="", help="a command that runs the unit tests")
    parser.add_argument("--expected-skips", type=ExpectedSkips, metavar="FILE",
                        help="fail on any skip that this file does not list")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="how many NAMEs run at once (default: one for each CPU)")
    parser.add_argument("names", nargs="*", metavar="NAME")
    return parser.parse_args()


def main():
    options = parse_arguments()
    # A background job inherits these as ignored, and would pass that on to every test.
    for number in (signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    os.environ["STACKTOP_BUILD"] = str(options.build)
    os.environ["STACKTOP_SOURCE"] = str(END_TO_END.parent.parent)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(END_TO_END))
    names = options.names
    if options.all:
        names += sorted(path.stem for path in END_TO_END.glob("test_*.py"))
    if any("/" not in name for name in names):
        # Before the workers fork, so that they all share its folder and the programs built there.
        __import__("harness")

    total = Tally()
    with tempfile.TemporaryDirectory(prefix="stacktop-reports-") as scratch:
        os.chmod(scratch, 0o755)
        for batch in run_all(names, options, scratch):
            total.update(show(batch, options.expected_skips))
    print(total)
    return 0 if total["failed"] == 0 and total["passed"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
