"""What only a stock kernel shows. tests/guest/run starts these, and they change its settings."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SOURCE, STACKTOP, build_program, cpu_time, need_tool, wait_for
from harness.targets import MILLISECOND, TargetCase, printed_times

# Emulation makes a sample some thirty times dearer.
RATE = ("-F", 99)
# Root has a clock on each CPU, and the host cannot emulate so many at that rate.
ROOT_RATE = ("-F", 19)
SCRIPT = """
def crunch():
    return sum(i * i for i in range(10000))
print(flush=True)
while crunch(): pass
"""


def set_kernel(name, value):
    Path("/proc/sys/kernel", name).write_text(f"{value}\n", encoding="ascii")


class GuestCase(TargetCase):
    def setUp(self):
        if "QEMU" not in Path("/sys/class/dmi/id/sys_vendor").read_text(encoding="ascii"):
            self.skipTest("this is not the guest")
        set_kernel("perf_event_paranoid", 2)
        set_kernel("yama/ptrace_scope", 1)
        super().setUp()

    def python(self, user):
        target = self.start(need_tool("python3"), self.write("job.py", SCRIPT), user=user,
                            stdout=subprocess.PIPE)
        target.stdout.readline()
        return target


class Refusals(GuestCase):
    def test_level_3_names_a_cure_that_works(self):
        set_kernel("perf_event_paranoid", 3)
        done = self.stacktop("record", "--", "true", user=True, status=1)
        self.assertIn("`sudo sysctl kernel.perf_event_paranoid=2`", done.stderr)
        self.stacktop("record", "-o", "root.prof", "--", "true")
        set_kernel("perf_event_paranoid", 2)
        self.stacktop("record", "--", "true", user=True)

    def test_cap_perfmon_is_not_enough_at_level_3(self):
        set_kernel("perf_event_paranoid", 3)
        capable = [need_tool("setpriv"), "--reuid=65534", "--inh-caps=+perfmon",
                   "--ambient-caps=+perfmon", STACKTOP, "record", "--", "true"]
        self.assertRegex(self.command(*capable, status=1).stderr, "CAP_PERFMON.*paranoid=2")
        set_kernel("perf_event_paranoid", 2)
        self.command(*capable)

    def test_yama_is_named_where_it_hides_waits(self):
        target = self.start("sleep", "1000", user=True)
        arguments = ("--mode", "offcpu", "-p", target.pid, "--duration", 2)
        self.events(*arguments, user=True)
        self.assertIn("ptrace_scope", self.run_.stderr)
        set_kernel("yama/ptrace_scope", 0)
        self.assertGreater(self.events(*arguments, user=True)[0].share("clock_nanosleep"), 90)

    def test_python_behind_yama_has_a_cure_that_works(self):
        arguments = (*RATE, "-p", self.python(user=True).pid, "--duration", 5)
        self.events(*arguments, user=True)
        self.assertRegex(self.run_.stderr, "Python functions are not shown.*let stacktop start")
        [event] = self.events(*RATE, "--duration", 10, "--", need_tool("python3"), "job.py",
                              user=True, status=None)
        self.assertGreater(event.weight("crunch"), 0)


class Sampling(GuestCase):
    def check_shares(self, user):
        """Emulation drops ticks, so there may be only 500 samples, good to 2.2 points."""
        [event] = self.events(*RATE, "--", build_program("demos/shares.c"), 15, user=user)
        truth = printed_times(self.run_.stdout)
        for name in ("parse_input", "sort_records", "render"):
            share = 100 * event.weight(name) / event.weight("main")
            print(f"{name}: {share:.1f}% of {100 * truth[name] / truth['total']:.1f}%")
            self.assertAlmostEqual(share, 100 * truth[name] / truth["total"], delta=8)
        self.assertLess(event["truncated"], event["samples"] / 50)

    def test_shares_as_root(self):
        self.check_shares(user=False)

    def test_shares_as_an_ordinary_user(self):
        self.check_shares(user=True)

    def check_waits(self, user):
        [event, *_] = self.events(*ROOT_RATE, "--mode", "offcpu", "--",
                                  build_program("demos/modes.cc"), "sleep", 5, user=user)
        self.assertGreater(event.share("demo::sleep_loop"), 70)
        self.assertGreater(event.share("[wait: sleep]"), 70)

    def test_waits_as_root(self):
        self.check_waits(user=False)

    def test_waits_as_an_ordinary_user(self):
        self.check_waits(user=True)

    def test_python_frames_come_from_bpf(self):
        target = self.python(user=False)
        self.events(*ROOT_RATE, "-v", "-p", target.pid, "--duration", 14)
        self.assertNotIn("without BPF", self.run_.stderr)
        [event] = self.report("--time", "8,", "out.prof")  # the verifier takes seconds here
        print(f"crunch: {100 * event.weight('crunch') / event.weight('__libc_start_main'):.1f}%")
        self.assertGreater(event.weight("crunch"), 0.8 * event.weight("__libc_start_main"))

    def test_functions_of_modules_have_names(self):
        stacks = self.record(*RATE, "--mode", "wall", "--", "grep", "-r", "", SOURCE / "docs")
        self.assertGreater(stacks.weight("p9_client_rpc"), 0, stacks)

    def test_a_cpu_that_comes_and_goes_is_followed(self):
        cpu = os.cpu_count() - 1
        switch = Path(f"/sys/devices/system/cpu/cpu{cpu}/online")
        switch.write_text("0", encoding="ascii")
        target = self.start_busy(build_program("demos/shares.c"))
        recorder = self.recorder(*ROOT_RATE, "-p", target.pid)
        for state in "101":
            switch.write_text(state, encoding="ascii")
            if state == "1":
                os.sched_setaffinity(target.pid, {cpu})
            start = cpu_time(target.pid)
            wait_for(lambda: cpu_time(target.pid) - start > 4000 * MILLISECOND, "its work")
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        cpus = re.findall(r" \[(\d+)\] ", self.stacktop("script", "out.prof").stdout)
        stretches = [is_it for is_it, _ in itertools.groupby(int(each) == cpu for each in cpus)]
        self.assertEqual(stretches[-3:], [True, False, True])

    def test_idle_cpus_count_only_their_work(self):
        [event] = self.events(*RATE, "-a", "--call-graph", "fp", "--duration", 3)
        self.assertEqual(event.weight("cpu_startup_entry"), sum(
            weight for stack, weight in self.folded("out.prof").stacks.items()
            if "cpu_startup_entry_[k]" in stack and any("softirq" in frame for frame in stack)))


class KernelFunctions(GuestCase):
    def test_one_is_timed_with_those_inside_it(self):
        copy = shutil.copy(need_tool("dd"), self.dir)
        self.stacktop("trace", "--function", "kernel:vfs_read", "--function", "kernel:read_zero",
                      "--listing", "--format", "json", "-o", "calls.json", "--",
                      copy, "if=/dev/zero", "of=/dev/null", "count=200")
        document = json.loads((self.dir / "calls.json").read_text(encoding="utf-8"))
        calls = {call["name"].split(":")[-1]: call for call in document["calls"]}
        self.assertEqual((calls["read_zero"]["count"], calls["read_zero"]["timed"]), (200, 200))
        self.assertGreater(calls["vfs_read"]["total"], calls["read_zero"]["total"])
        self.assertEqual({call["depth"] for call in document["listing"]
                          if "read_zero" in call["name"]}, {1})

    def test_an_ordinary_user_is_sent_to_sudo(self):
        done = self.stacktop("trace", "--function", "kernel:vfs_read", "--", "true", user=True,
                             status=1)
        self.assertIn("sudo", done.stderr)
