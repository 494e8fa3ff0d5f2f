"""stacktop stat."""

import csv
import json
import signal
import subprocess

from harness import STACKTOP, Case, build_program, need_sampling, need_tool
from harness.machine import busy_time


class StatCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.modes = build_program("demos/modes.cc")

    def stat(self, *arguments, **options):
        result = json.loads(self.stacktop("stat", "--format", "json", *arguments, **options).stderr)
        result["values"] = {counter["name"]: counter["value"] for counter in result["counters"]}
        return result


class Verdicts(StatCase):
    def check_modes(self, user):
        need_sampling(user)
        for mode, verdict in (("sleep", "waiting"), ("busy", "cpu"), ("storm", "kernel")):
            busy_before = busy_time()
            result = self.stat("--", self.modes, mode, 0.4, user=user)
            others = busy_time() - busy_before - result["user"] - result["system"]
            if result["verdict"] == "starved":
                # True on a busy machine, but only if something else really had the CPUs.
                self.assertGreater(result["runnable"], result["elapsed"] / 5, result)
                self.assertGreater(others, result["runnable"] / 2, result)
            else:
                self.assertEqual(result["verdict"], verdict, result)

    def test_the_demo_modes(self):
        self.check_modes(user=False)

    def test_the_demo_modes_as_an_ordinary_user(self):
        self.check_modes(user=True)

    def test_counts_agree_with_perf(self):
        """Our count spans perf's, and is longer by the time that perf takes to start and end."""
        perf = need_tool("perf")
        for mode in ("busy", "storm", "sleep"):
            start = self.start if mode == "sleep" else self.start_busy
            target = start(self.modes, mode)
            ours = self.stat("-p", target.pid, "--", perf, "stat", "-x,", "-o", "perf.csv", "-e",
                             "task-clock", "-p", target.pid, "sleep", 0.3)
            target.kill()
            rows = [row for row in csv.reader((self.dir / "perf.csv").read_text().splitlines())
                    if len(row) > 2]
            theirs = int(rows[0][3])
            outside = ours["elapsed"] - 300_000_000
            self.assertLessEqual(theirs, ours["values"]["task-clock"] + 1_000_000)
            self.assertLessEqual(ours["values"]["task-clock"], theirs + outside + 1_000_000)


class Counting(StatCase):
    def test_times_add_up_and_nothing_missing_reads_zero(self):
        for user in (False, True):
            need_sampling(user)
            result = self.stat("--", build_program("calls.c"), "nap", 0, user=user)
            values = result["values"]
            self.assertGreater(result["elapsed"], 51 * 2_000_000)
            self.assertGreaterEqual(values["context-switches"], 51)
            self.assertGreater(values["page-faults"], 10)
            self.assertLess(values["task-clock"], result["elapsed"])
            self.assertNotEqual(values["cycles"], 0)
            self.assertEqual(result["ipc"] is None, values["cycles"] is None)

    def test_children_and_groups_are_counted(self):
        result = self.stat("-e", "{task-clock,faults},{cycles,minor-faults}", "--", "sh", "-c",
                           f"{self.modes} busy 0.2; true")
        counted = result["values"]["task-clock"]
        self.assertAlmostEqual(counted, result["user"] + result["system"],
                               delta=0.25 * counted + 20_000_000 + self.stolen())
        self.assertGreater(result["values"]["minor-faults"], 100)
        self.assertEqual(result["counters"][0]["running_share"], 1)

    def test_repeats_have_a_spread(self):
        done = self.stacktop("stat", "-r", 3, "--", "echo", "ran")
        self.assertEqual(done.stdout, "ran\n" * 3)
        self.assertIn("mean of 3 runs", done.stderr)
        self.assertRegex(done.stderr, r"task-clock .* \+- [\d.]+%")

    def test_intervals_come_in_order(self):
        self.stacktop("stat", "-I", 50, "-x;", "-e", "task-clock", "-o", "out", "--", self.modes,
                      "busy", 0.3)
        rows = [line.split(";") for line in (self.dir / "out").read_text().splitlines()]
        times = [float(row[0]) for row in rows]
        self.assertGreater(len(rows), 1)
        self.assertEqual(times, sorted(times))
        self.assertEqual({row[3] for row in rows}, {"task-clock"})
        self.assertLess(sum(float(row[1]) for row in rows), 1100 * times[-1])

    def test_an_interrupt_ends_the_count_but_not_an_attached_target(self):
        target = self.start_busy(self.modes, "busy")
        counter = self.start(STACKTOP, "stat", "-I", "20", "-p", target.pid, stderr=subprocess.PIPE,
                             text=True)
        counter.stderr.readline()
        counter.send_signal(signal.SIGINT)
        self.assertIn("elapsed", counter.stderr.read())
        self.assertEqual(counter.wait(), 0)
        self.assertIsNone(target.poll())

    def test_exit_statuses(self):
        self.stacktop("stat", "--", "sh", "-c", "exit 5", status=5)
        self.stacktop("stat", "--", "sh", "-c", "kill -9 $$", status=137)
        self.write("kept", "earlier")
        self.stacktop("stat", "-o", "kept", "--", "no-such-command", status=127)
        self.assertEqual((self.dir / "kept").read_text(), "earlier")
        self.stacktop("stat", "-o", "/dev/full", "true", status=1)
        for wrong in ((), ("--format", "svg", "true"), ("-r", 2, "-I", 10, "true")):
            self.stacktop("stat", *wrong, status=2)
