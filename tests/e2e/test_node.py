"""JavaScript's functions in node. `make check-nodes` runs this on every version, for longer."""

import collections
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import Case, need_root, need_sampling, need_tool
from harness.machine import need_reading_of_others

IS_THOROUGH = "TESTED_NODE" in os.environ
SECONDS = os.environ.get("TESTED_SECONDS", 1)
WORKLOAD = Path(__file__).parent.parent / "programs" / "node_work.js"
UNKNOWN = "(unknown JavaScript)"


def script_frames(stack):
    return [re.sub(r"(@.*)?_\[j\]$", "", frame) for frame in stack if frame.endswith("_[j]")]


def place_of(text):
    """The line and column of some text in the workload."""
    for number, line in enumerate(WORKLOAD.read_text().splitlines(), 1):
        if text in line:
            return number, line.index(text) + 1
    raise LookupError(text)


class Node(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.node = os.environ.get("TESTED_NODE") or need_tool("node")

    def start_workload(self, kind, *flags, user=False):
        need_reading_of_others(user)
        target = self.start(self.node, "--expose-gc", *flags,
                            self.write("work.js", WORKLOAD.read_text()), kind, user=user,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    @staticmethod
    def times_of(target):
        print(file=target.stdin, flush=True)
        return collections.Counter(json.loads(target.stdout.readline()))

    def stacks_of(self, target, *options, seconds=SECONDS, user=False):
        """Weights by script frames, from the root."""
        run = self.stacktop("record", "-o", "run.prof", "-p", target.pid, *options, "--duration",
                            seconds, user=user)
        self.assertNotIn("--perf-basic-prof", run.stderr)
        stacks = collections.Counter()
        for stack, weight in self.folded("run.prof").stacks.items():
            stacks[tuple(script_frames(stack))] += weight
        del stacks[()]
        return stacks

    def named_percent(self, stacks):
        unknown = sum(weight * frames.count(UNKNOWN) for frames, weight in stacks.items())
        return 100 - 100 * unknown / sum(weight * len(frames) for frames, weight in stacks.items())

    def tell(self, figures):
        if IS_THOROUGH:
            print(f"{self.node} {self.id().rpartition('.')[2]}: {figures}", flush=True)

    def assert_has_line(self, text):
        by_line = self.stacktop("report", "-s", "srcline", "run.prof").stdout
        self.assertRegex(by_line, rf"work\.js:{place_of(text)[0]}\b")

    def check_shares(self, user):
        target = self.start_workload("shares", user=user)
        before = self.times_of(target)
        stacks = self.stacks_of(target, user=user)
        truth = self.times_of(target) - before
        seen = collections.Counter()
        for frames, weight in stacks.items():
            seen.update({name: weight for name in frames if name in truth})
        error = 100 * max(abs(seen[name] / sum(seen.values()) - truth[name] / sum(truth.values()))
                          for name in truth)
        self.tell(f"shares within {error:.1f} points, {self.named_percent(stacks):.1f}% named")
        # The program's own clock counts its compiler and collector threads, which start busy.
        self.assertLess(error, 3 if IS_THOROUGH else 20, (seen, truth))
        self.assertGreater(self.named_percent(stacks), 95)
        self.assertEqual(stacks.most_common(1)[0][0][-4:], ("turn", "shares", "arithmetic", "mix"))
        self.assert_has_line("the line of mix")

    def test_shares_as_root(self):
        need_root()
        self.check_shares(False)

    def test_shares_as_a_user(self):
        self.check_shares(True)

    def test_interpreted_and_baseline_frames_have_names_and_lines(self):
        known = self.command(self.node, "--v8-options").stdout
        unoptimized = ["--no-opt", *(["--no-maglev"] if "--maglev " in known else [])]
        for flags in (["--max-lazy", "--no-sparkplug", *unoptimized],
                      ["--always-sparkplug", *unoptimized]):
            with self.subTest(flags):
                stacks = self.stacks_of(self.start_workload("shares", *flags))
                self.assertGreater(self.named_percent(stacks), 95)
                self.assertEqual(stacks.most_common(1)[0][0][-3:], ("shares", "arithmetic", "mix"))
                self.assert_has_line("the line of mix")

    def check_no_wrong_names(self, kind, user=False):
        stacks = self.stacks_of(self.start_workload(kind, user=user), user=user)
        kinds = {frames: set(re.findall(r"\b[a-z]+_([a-h])\b", " ".join(frames)))
                 for frames in stacks}
        wrong = [frames for frames in stacks if len(kinds[frames]) > 1]
        rate = 1000 * sum(stacks[frames] for frames in wrong) / sum(stacks.values())
        self.tell(f"{rate:.2f} wrong stacks in 1,000, {self.named_percent(stacks):.1f}% named")
        self.assertGreater(len(set().union(*kinds.values())), 3)
        self.assertLessEqual(rate, 1 if IS_THOROUGH else 20, wrong)
        return stacks

    def test_fresh_closures_and_anonymous_functions(self):
        stacks = self.check_no_wrong_names("closures")
        self.assertGreater(self.named_percent(stacks), 90)
        line, column = place_of("drive => drive(kept)")
        self.assertIn(("closures", f"(anonymous) work.js:{line}:{column}", "drive_a", "fresh_a"),
                      {frames[-4:] for frames in stacks})

    def test_code_that_is_deoptimized_and_collected(self):
        self.check_no_wrong_names("deoptimizing")

    def test_fresh_closures_as_a_user(self):
        self.check_no_wrong_names("closures", user=True)

    def test_collected_code_as_a_user(self):
        self.check_no_wrong_names("deoptimizing", user=True)

    def test_a_sleeper(self):
        target = self.start_workload("asleep", user=True)
        stacks = self.stacks_of(target, "--mode", "offcpu", seconds=0.5, user=True)
        self.assertIn(("turn", "asleep"), {frames[-2:] for frames in stacks})

    def test_an_unknown_version_says_so(self):
        source = self.write("future.c", """
            int v8dbg_TaggedSize = 8, _ZN2v88internal7Version6major_E = 99;
            int main(void) { for (volatile int i = 0; i < 100000000; i++); }""")
        self.command(shutil.which("cc"), "-o", "future", source)
        run = self.stacktop("record", "-o", "run.prof", "--", "./future")
        self.assertRegex(run.stderr, r"V8 99\.0 is not known.*--perf-basic-prof")
