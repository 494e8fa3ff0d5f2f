"""The clock favours no phase of a loop and no kind of thread, and sees only the target."""

from pathlib import Path
from unittest import SkipTest

from harness import SMALL_SAMPLES, build_program, need_root, need_sampling, need_tool
from harness.targets import MILLISECOND, TargetCase, printed_times

DEFAULT_PERIOD = 1_001_001


class RhythmCase(TargetCase):
    def check(self, *shape, launcher=(), **options):
        """Of 1,000 samples a share deviates by 1.6 points. The faults were 25 points and more."""
        [event] = self.events(*SMALL_SAMPLES, "--", *launcher, build_program("rhythms.c"), *shape,
                              **options)
        truth = printed_times(self.run_.stdout)
        total = truth["first"] + truth["second"]
        sampled = event.weight("first") + event.weight("second")
        doubtful = event["lost"] * MILLISECOND + self.stolen()
        self.assertAlmostEqual(event.weight("first") / sampled, truth["first"] / total,
                               delta=0.1 + doubtful / total)
        self.assertAlmostEqual(sampled, total, delta=0.2 * total + doubtful)
        return event


class Loops(RhythmCase):
    def test_a_loop_with_the_clocks_period_gets_its_shares_at_the_rate_asked_for(self):
        event = self.check("loop", DEFAULT_PERIOD)
        mean_period = (event.weight("first") + event.weight("second")) / event["samples"]
        self.assertAlmostEqual(mean_period, DEFAULT_PERIOD, delta=DEFAULT_PERIOD / 10)

    def test_so_does_an_ordinary_users_new_thread(self):
        need_sampling(user=True)
        self.check("worker", DEFAULT_PERIOD, user=True)


class WholeCpus(RhythmCase):
    def setUp(self):
        super().setUp()
        need_root()
        if "+libbpf" not in self.stacktop("--version").stdout:
            raise SkipTest("built without libbpf")
        if not Path("/sys/kernel/btf/vmlinux").exists():
            raise SkipTest("the kernel has no BTF")

    def test_threads_briefer_than_a_period_get_their_share(self):
        self.check("brief")

    def test_so_do_orphans_in_another_pid_namespace(self):
        self.check("orphans", launcher=(need_tool("unshare"), "--pid", "--fork"))

    def test_other_processes_are_never_sampled(self):
        self.start_busy("sh", "-c", "while :; do :; done")
        [event] = self.events("--", build_program("demos/shares.c"), "0.2")
        self.assertEqual(len({thread["pid"] for thread in event["threads"]}), 1)
        self.assertLess(event["weight"], 1.2 * printed_times(self.run_.stdout)["total"])
