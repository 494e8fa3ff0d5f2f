"""Kernels that lack newer attributes and system calls, as a preloaded library imitates them."""

import json
import shutil
import signal

from harness import IS_ROOT, build_program, cpu_time, need_tool, wait_for
from harness.programs import preloading
from harness.targets import TargetCase
from harness.tracing import need_tracefs


def linux(release):
    """The environment in which the kernel seems to be that release: 418 for Linux 4.18."""
    return {**preloading("old_kernel.c"), "OLD_KERNEL": str(release)}


class OldKernels(TargetCase):
    def setUp(self):
        super().setUp()
        self.program = build_program("known_calls.c")

    def assert_named(self, stacks):
        self.assertGreater(stacks.share("_start", "main", "middle", "leaf"), 50, stacks)

    def test_each_missing_attribute_falls_back(self):
        for release in (519, 511, 500, 418, 401):
            with self.subTest(release):
                self.assert_named(self.record("--", self.program, env=linux(release)))

    def test_an_attach_counts_losses_and_sees_the_end_of_its_target(self):
        target = self.start_busy(self.program, "60000")
        recorder = self.recorder("-p", target.pid, env=linux(418))
        for pause_or_resume in (signal.SIGSTOP, signal.SIGCONT):
            recorder.send_signal(pause_or_resume)
            wanted = cpu_time(target.pid) + 400_000_000
            wait_for(lambda: cpu_time(target.pid) > wanted, "the target to work")
        target.kill()
        self.assertGreater(self.finish(recorder)[0]["lost"], 100)

    def test_waits_and_counters(self):
        stacks = self.record("--mode", "wall", "--", "sleep", "0.2", env=linux(418))
        self.assertGreater(stacks.total, 150_000_000, stacks)
        done = self.stacktop("stat", "--format", "json", "--", self.program, env=linux(418))
        self.assertGreater(json.loads(done.stderr)["user"], 50_000_000)

    def test_a_probe(self):
        need_tracefs()
        self.stacktop("trace", "--function", "middle", "-o", "out.json", "--", self.program, "20",
                      env=linux(418), status=0)
        (middle,) = json.loads((self.dir / "out.json").read_text())["calls"]
        self.assertEqual(middle["name"], "middle")
        self.assertGreater(middle["count"], 0)

    def test_a_watchpoint(self):
        stacks = self.record("-e", "mem:result:w", "--", self.program, "20", env=linux(418),
                             status=0)
        self.assertGreater(stacks.weight("main"), 0, stacks)

    def test_files_are_found_in_another_root(self):
        unshare = need_tool("unshare")
        if not IS_ROOT or self.command(unshare, "-m", "true", status=None).returncode != 0:
            self.skipTest("mount namespaces are not allowed here")
        debug = build_program("known_calls.c", "-g")
        shutil.copy(debug, self.dir / "app.debug")
        self.command(need_tool("strip"), "-o", "app", debug)
        target = self.start_busy(unshare, "-m", "./app", "60000")
        self.assert_named(self.record("-p", target.pid, "--duration", "0.3", env=linux(418)))

    def test_what_is_too_old_is_refused(self):
        for release, options in [(400, []), (416, ["--mode", "offcpu"])]:
            done = self.stacktop("record", *options, "--", "true", env=linux(release), status=1)
            self.assertRegex(done.stderr, "too old.*; .*Linux 4.18")
