"""Python's own functions. `make check-pythons` runs this on every version, and for longer."""

import collections
import json
import os
import re
import subprocess
from pathlib import Path
from unittest import SkipTest

from harness import SOURCE, Case, need_root, need_sampling, need_tool

PYTHON = os.environ.get("TESTED_PYTHON", "/usr/bin/python3")
IS_THOROUGH = "TESTED_PYTHON" in os.environ
WORKLOAD = Path(__file__).parent.parent / "programs" / "short_functions.py"
REFUSED = "[script frames unknown]"

# What each function of the workload may call.
CALLEES = {"work": {"long_loop", "short_loop", "search", "checksum", "sum_up", "Cart.sort", "rest"},
           "long_loop": {"loop"}, "short_loop": {"loop"}, "sum_up": {"count_up"},
           "Cart.sort": {"negate"}}
THREAD_START = ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run", "work"]

# Each function is freed at once, and the next gets its addresses. Only one kind does any work.
CHURN = """
import os, time
if os.fork():
    os.wait()
    raise SystemExit
end = time.process_time() + 0.7
def größe():
    for _ in range(20000): pass
def lasting(): größe()
while time.process_time() < end:
    lasting()
    for name, body in (("busy", "größe()"), ("idle", "pass")):
        scope = {"größe": größe}
        exec(f"def {name}(): {body}\\n{name}()", scope)
        scope.clear()
"""

TRAMPOLINES = """
import os, time
def inner():
    for _ in range(100000): pass
def outer():
    while time.process_time() < 0.5: inner()
outer()
print(os.getpid())
"""

PREFORK = """
import os
for _ in range(2):
    if os.fork() == 0:
        os.write(1, b"%d\\n" % os.getpid())
        while True: pass
os.wait()
"""


def script_frames(stack):
    return [re.sub(r"(@.*)?_\[j\]$", "", frame) for frame in stack if frame.endswith("_[j]")]


def is_possible(frames):
    calls = zip(frames[len(THREAD_START) - 1:], frames[len(THREAD_START):])
    return frames[:len(THREAD_START)] == THREAD_START and all(
        callee in CALLEES.get(caller, ()) for caller, callee in calls)


class Python(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        if not os.access(PYTHON, os.X_OK):
            raise SkipTest(f"{PYTHON} is not installed")

    def start_workload(self, user):
        target = self.start(PYTHON, self.write("work.py", WORKLOAD.read_text()), user=user,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    @staticmethod
    def times_of(target):
        print(file=target.stdin, flush=True)
        return collections.Counter(json.loads(target.stdout.readline()))

    def record_to(self, name, target, seconds, *options, user=False):
        self.stacktop("record", "-o", name, "-p", target.pid, *options, "--", "sleep", seconds,
                      user=user)

    def check_shares(self, user, seconds, points):
        target = self.start_workload(user)
        before = self.times_of(target)
        self.record_to("run.prof", target, seconds, user=user)
        truth = self.times_of(target) - before
        seen = collections.Counter()
        refused = resolved = 0
        impossible = []
        for stack, weight in self.folded("run.prof").stacks.items():
            frames = script_frames(stack)
            refused += weight * (REFUSED in stack)
            if frames and frames[0] != "<module>":
                resolved += weight
                if not is_possible(frames):
                    impossible.append(frames)
                seen.update({name: weight for name in frames if name in truth})
        error = max(abs(seen[name] / max(sum(seen.values()), 1) - truth[name] / sum(truth.values()))
                    for name in truth)
        figures = (f"{PYTHON} as {'a user' if user else 'root'}: shares within {100 * error:.1f} "
                   f"points, {100 * resolved / (resolved + refused):.1f}% resolved, "
                   f"{len(impossible)} impossible in {self.report('run.prof')[0]['samples']}")
        if IS_THOROUGH:
            print(figures, flush=True)
        self.assertLessEqual(len(impossible), 1, impossible)
        # The quick run has few samples, and on a busy machine a user's reader often comes late.
        self.assertGreater(resolved / (resolved + refused),
                           0.98 if IS_THOROUGH else 0.05 if user else 0.9, figures)
        if IS_THOROUGH or not user:
            self.assertLess(100 * error, points if IS_THOROUGH else 15, figures)

    def test_shares_as_root(self):
        need_root()
        self.check_shares(False, os.environ.get("TESTED_SECONDS", 2), 3)

    def test_shares_as_a_user(self):
        self.check_shares(True, os.environ.get("TESTED_SECONDS", 2), 5)

    def check_waits(self, user):
        self.record_to("run.prof", self.start_workload(user), 1, "--mode", "offcpu", user=user)
        stacks = {tuple(script_frames(stack)) for stack in self.folded("run.prof").stacks}
        self.assertIn(("<module>",), stacks)
        self.assertIn((*THREAD_START, "rest"), stacks)

    def test_waits_as_root(self):
        need_root()
        self.check_waits(False)

    def test_waits_as_a_user(self):
        self.check_waits(True)

    def test_lines_and_the_interpreters_frames(self):
        need_root()
        self.record_to("run.prof", self.start_workload(False), 1)
        line = 1 + next(number for number, text in enumerate(WORKLOAD.read_text().splitlines())
                        if "the line of search" in text)
        by_line = self.stacktop("report", "-s", "srcline", "run.prof").stdout
        self.assertIn(f"work.py:{line}", by_line)
        for options in ((), ("--runtime-frames",)):
            stacks = self.folded(*options, "run.prof").stacks
            self.assertEqual(any("_PyEval_EvalFrameDefault" in stack for stack in stacks
                                 if script_frames(stack)), bool(options))

    def test_freed_code_lends_no_name_to_other_code_in_a_forked_child(self):
        need_root()
        stacks = [script_frames(stack)
                  for stack in self.record("--", PYTHON, self.write("churn.py", CHURN)).stacks]
        self.assertEqual({frames[-2] for frames in stacks if frames[-1:] == ["größe"]}
                         - {"busy", "[freed code]"}, {"lasting"})

    def test_trampolines_spoil_no_stack(self):
        need_root()
        if self.command(PYTHON, "-c", "import sys; sys.activate_stack_trampoline",
                        status=None).returncode != 0:
            raise SkipTest("this Python has no trampolines")
        done = self.record("--", PYTHON, "-X", "perf", self.write("loop.py", TRAMPOLINES))
        Path(f"/tmp/perf-{done.run.stdout.strip()}.map").unlink()
        whole = sum(weight for stack, weight in done.stacks.items() if "[truncated]" not in stack
                    and script_frames(stack) == ["<module>", "outer", "inner"])
        self.assertGreater(whole, 0.7 * done.total, done)

    def test_threads_have_their_names_and_the_gil_is_the_verdict(self):
        for user in False, True:
            program = self.write("signup.py", (SOURCE / "demos/signup.py").read_text())
            target = self.start_busy(PYTHON, program, user=user)
            self.record_to(f"{user}.prof", target, 2, "--mode", "wall", user=user)
            target.kill()
            self.assertRegex(self.stacktop("report", f"{user}.prof").stdout,
                             "Verdict: +(GIL-bound|Starved)")
            threads = {thread["name"] for thread in self.report(f"{user}.prof")[0]["threads"]}
            self.assertLessEqual({f"signup-worker-{index}" for index in range(4)}, threads)
            self.assertGreater(self.folded(f"{user}.prof").share("[wait: GIL]"), 10)

    def test_a_service_is_one_target_with_its_workers(self):
        target = self.start(PYTHON, "-c", PREFORK, stdout=subprocess.PIPE, text=True)
        workers = {int(target.stdout.readline()) for _ in range(2)}
        for options, wanted in ((), workers), (("--no-workers",), set()):
            self.record_to("run.prof", target, 0.5, "--mode", "wall", *options)
            pids = {thread["pid"] for thread in self.report("run.prof")[0]["threads"]}
            self.assertEqual(pids - {target.pid}, wanted)


class OtherInterpreters(Case):
    def test_perl_is_told_that_its_functions_are_not_shown(self):
        need_sampling()
        said = self.record("--", need_tool("perl"), "-e", "$i++ while $i < 1e7").run.stderr
        self.assertIn("Perl functions are not shown", said)
        self.assertNotRegex(said, r"\bperl\b.*debug package")
