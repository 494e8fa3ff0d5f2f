"""Time off the CPU lands under the right function and kind, with and without privileges."""

import os
import re

from harness import (IS_ROOT, SMALL_SAMPLES, build_program, need_root, need_sampling, need_tool,
                     wait_for)
from harness.machine import need_reading_of_others
from harness.runs import state_of
from harness.targets import MILLISECOND, TargetCase, printed_times, thread_ids

KINDS = {"do_sleep": "sleep", "do_lock": "lock", "do_read": "pipe"}


class WallShares(TargetCase):
    def check_lifetimes(self, stacks, truth, unsampled):
        """A thread's life is in its stacks or is said to be missing, even on a busy hypervisor."""
        for thread in "waiter", "helper":
            lived = sum(weight for stack, weight in stacks.stacks.items() if stack[0] == thread)
            self.assertLess(lived, 1.05 * truth[thread] + self.stolen(), f"{thread}\n{stacks}")
            self.assertGreater(lived + unsampled, 0.95 * truth[thread], f"{thread}\n{stacks}")

    def check(self, user, points, *flags):
        need_sampling(user)
        program = build_program("waiter.c", *flags)
        stacks = self.record(*SMALL_SAMPLES, "--mode", "wall", "-o", "out.prof", "--", program, "8",
                             "15000", user=user)
        truth = printed_times(stacks.run.stdout)
        self.check_lifetimes(stacks, truth, self.report("out.prof")[0]["unsampled"])
        stolen = self.stolen()
        for function in *KINDS, "do_compute":
            self.assertAlmostEqual(stacks.weight("main", function), truth[function],
                                   delta=truth["waiter"] * points / 100 + stolen,
                                   msg=f"{function}\n{stacks}")
        for function, kind in KINDS.items():
            self.assert_at_least(stacks.weight(function, f"[wait: {kind}]"), 0.7 * truth[function],
                                 stacks)
        return stacks.run.stderr

    def test_as_root(self):
        need_root()
        self.assertNotIn("approximate", self.check(False, 3))

    def test_as_an_ordinary_user(self):
        self.check(True, 5)

    def test_as_an_ordinary_user_without_optimisation(self):
        self.check(True, 5, "-O0")


class Kinds(TargetCase):
    def test_sleep_before_a_delay_ends_is_not_taken_for_running(self):
        need_sampling(True)
        stacks = self.record("--mode", "wall", "-D", "200", "--", "sleep", "0.6", user=True)
        self.assertLess(stacks.weight("[not sampled]"), 100 * MILLISECOND + self.stolen(), stacks)
        self.assertGreater(stacks.weight("[wait: sleep]"), 100 * MILLISECOND, stacks)

    def test_waiting_for_a_child_and_for_a_timer(self):
        stacks = self.record("--mode", "offcpu", "--", "sh", "-c", "sleep 0.2; true")
        self.assert_at_least(stacks.weight("sh", "[wait: child]"), 150 * MILLISECOND, stacks)
        self.assert_at_least(stacks.weight("sleep", "[wait: sleep]"), 150 * MILLISECOND, stacks)

    def test_two_threads_on_one_cpu_preempt_each_other(self):
        need_root()
        stacks = self.record("--mode", "offcpu", "--duration", "0.4", "--", need_tool("taskset"),
                             "-c", min(os.sched_getaffinity(0)), build_program("crowd.c"), "pair")
        self.assertGreater(stacks.share("work", "[wait: preempted]"), 50, stacks)


class Sleepers(TargetCase):
    def sleepers(self, **options):
        target = self.crowd("asleep", **options)
        wait_for(lambda: {state_of(tid) for tid in thread_ids(target.pid).values()} == {"S"},
                 "every thread to block")
        return target

    def check_asleep(self, user, *flags):
        need_reading_of_others(user)
        target = self.sleepers(user=user, flags=flags)
        stacks = self.record("--mode", "offcpu", "-p", target.pid, "--duration", "0.5", user=user)
        for *frames, kind in (("pipe", "block_in_read", "pipe"), ("lock", "block_on_lock", "lock"),
                              ("network", "block_in_read", "network"),
                              ("poll", "block_in_poll", "poll"), ("main", "asleep", "sleep")):
            self.assert_at_least(stacks.weight(*frames, f"[wait: {kind}]"), 400 * MILLISECOND,
                                 stacks)
            self.assertAlmostEqual(stacks.share(f"[wait: {kind}]"), 20, delta=3, msg=stacks)
        self.assertEqual(stacks.weight("[truncated]"), 0, stacks)

    def test_threads_asleep_since_before_the_attach(self):
        self.check_asleep(False)

    def test_the_same_for_an_ordinary_user_without_optimisation(self):
        need_sampling(user=True)
        self.check_asleep(True, "-O0")

    def test_the_screen_turns_to_waits_by_itself_and_wakes_nobody(self):
        target = self.sleepers()
        self.record("--mode", "wall", "-p", target.pid, "--duration", "0.1")

        def switches():
            with open(f"/proc/{target.pid}/status", encoding="ascii") as status:
                return re.findall(r"ctxt_switches:\s*(\d+)", status.read())
        before = switches()
        self.screen("-p", target.pid).wait(r"\[wait: pipe\]")
        self.assertEqual(switches(), before)


class Thinning(TargetCase):
    def test_totals_survive_a_very_high_switch_rate(self):
        """A few microseconds of each switch count twice, so the target must do more than switch."""
        stacks = self.record(*SMALL_SAMPLES, "--mode", "wall", "--", build_program("crowd.c"),
                             "rally", "4000")
        lived = int(stacks.run.stdout)
        self.assertRegex(stacks.run.stderr, "thinned" if IS_ROOT else "thinned|approximate")
        if IS_ROOT:
            echo = sum(weight for stack, weight in stacks.stacks.items() if stack[0] == "echo")
            self.assert_same_time(echo, lived, 15, stacks)
            self.assertLess(stacks.share("[no stack]"), 10, stacks)
