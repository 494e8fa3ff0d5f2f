"""`stacktop doctor`."""

import shutil
import subprocess

from harness import Case, build_program, need_root, need_sampling


class Doctor(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def examine(self, program):
        return self.stacktop("doctor", "-p", self.start_busy(program, "60000").pid).stdout

    def test_every_gap_has_a_cure(self):
        need_sampling(user=True)
        report = self.stacktop("doctor", user=True).stdout
        for subject in ("privileges", "PMU", "locked memory", "kernel names"):
            self.assertIn(subject, report)
        self.assertRegex(report, r"ok +sampling +of your own processes")
        for line in report.splitlines():
            if line.startswith("  GAP"):
                self.assertIn("; ", line)

    def test_what_each_module_has(self):
        self.assertRegex(self.examine(build_program("known_calls.c", "-g")),
                         r"yes +yes +yes +/\S+/known_calls\n")
        bare = shutil.copy(build_program("known_calls.c", "-s", "-fno-asynchronous-unwind-tables",
                                         "-fno-unwind-tables"), self.dir)
        report = self.examine(bare)
        self.assertRegex(report, r"no +exports only +no +/\S+/known_calls\n")
        for gap in ("CFI", "symbols", "debug info"):
            self.assertRegex(report, rf"GAP +{gap} +known_calls.*; ")

    def test_unnamed_generated_code(self):
        target = self.start(build_program("toy_jit.c"), "wait", stdout=subprocess.PIPE)
        target.stdout.readline()
        self.assertRegex(self.stacktop("doctor", "-p", target.pid).stdout,
                         rf"GAP +JIT names .*/tmp/perf-{target.pid}.map")

    def test_a_process_of_another_user(self):
        need_root()
        target = self.start("sleep", "60")
        done = self.stacktop("doctor", "-p", target.pid, user=True, status=1)
        self.assertRegex(done.stdout, r"GAP +access .*; ")

    def test_a_process_that_does_not_exist(self):
        self.assertRegex(self.stacktop("doctor", "-p", "4194304", status=1).stderr, "4194304.*; ")
