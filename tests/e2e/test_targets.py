"""Every kind of target is found, followed through its threads and children, and counted once."""

import os
import signal
import subprocess
from pathlib import Path
from unittest import SkipTest

from harness import (SMALL_SAMPLES, STACKTOP, build_program, cpu_time, need_root, need_sampling,
                     need_tool, wait_for)
from harness.targets import MILLISECOND, TargetCase, printed_times, thread_ids

PHASES = ("parse_input", "sort_records", "render")
BRIEFLY = ("--duration", "0.4")


def pids_of(event):
    return {thread["pid"] for thread in event["threads"]}


class Launching(TargetCase):
    def check_shares(self, event, truth):
        doubtful = event["lost"] * MILLISECOND + self.stolen()  # it may all fall in one phase
        for phase in PHASES:
            self.assertAlmostEqual(event.share(phase), 100 * truth[phase] / truth["total"],
                                   delta=3 + 100 * doubtful / truth["total"])
        self.assert_sampled(event, truth["total"], 5)

    def test_shares_and_total_match_the_programs_own_timing(self):
        [event] = self.events("--", build_program("demos/shares.c"), "1")
        self.check_shares(event, printed_times(self.run_.stdout))

    def test_they_also_match_across_changes_of_frequency(self):
        program = build_program("demos/shares.c")
        script = f"{program} 2 > truth; echo > done"
        screen = self.screen(*SMALL_SAMPLES, "-o", "out.prof", "--", "sh", "-c", script)
        screen.wait(r"999 Hz")
        for frequency in (2500, 499, 1500, 4000):
            screen.press("F")
            screen.type(str(frequency))
            screen.press("Enter")
            screen.wait(lambda text: f"{frequency} Hz" in text.replace(",", "")
                        or (self.dir / "done").exists())
        wait_for((self.dir / "done").exists, "the program to end")
        screen.press("q")
        screen.wait_exit()
        [event] = self.report("out.prof")
        self.check_shares(event, printed_times((self.dir / "truth").read_text()))
        self.assertGreater(event["samples"], 1.2 * event["weight"] / MILLISECOND)

    def test_an_ordinary_user_is_told_how_much_kernel_time_is_missing(self):
        need_sampling(user=True)
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
            raise SkipTest("ordinary users may sample the kernel here")
        [event] = self.events("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000",
                              user=True)
        self.assertIn("kernel time is not sampled", self.run_.stderr)
        self.assertGreater(event.share("[not sampled]"), 75)
        self.assertEqual(event.weight("[not sampled]"), event["unsampled"])

    def test_the_command_starts_as_it_would_without_us(self):
        show = "ulimit -Sn; grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"
        limit = (need_tool("prlimit"), "--nofile=200:1000")
        self.events("--", "sh", "-c", show, prefix=limit)
        self.assertRegex(self.run_.stdout, r"\A200\nSigBlk:\s0{16}\n")
        self.assertEqual(self.run_.stdout, self.command(*limit, "sh", "-c", show).stdout)

    def test_a_delay_leaves_out_the_start(self):
        script = f"{build_program('demos/shares.c')} 0.1; exec {build_program('crowd.c')} orphan"
        stacks = self.record("-D", "1500", "--duration", "0.3", "--", "sh", "-c", script)
        self.assertEqual({stack[0] for stack in stacks.stacks}, {"left"})

    def test_a_fixed_period_is_each_samples_weight(self):
        [event] = self.events("-c", "2000000", "--", build_program("demos/shares.c"), "0.2")
        self.assertEqual(event["weight"] - event.weight("[not sampled]"),
                         2 * MILLISECOND * event["samples"])
        self.assert_same_time(event["weight"], printed_times(self.run_.stdout)["total"], 10)

    def test_frame_pointers_alone_give_stacks(self):
        program = build_program("demos/shares.c", "-O0", "-fno-omit-frame-pointer")
        stacks = self.record("--call-graph", "fp", "-m", "16", "--", program, "0.2")
        self.assertGreater(stacks.share("main", "render", "checksum"), 35, stacks)

    def test_several_events_and_groups_are_sampled_at_once(self):
        events = self.events("-e", "{cpu-clock,page-faults/period=1/},task-clock", "--",
                             build_program("demos/shares.c"), "0.3")
        self.assertEqual([event["unit"] for event in events],
                         ["nanoseconds", "count", "nanoseconds"])
        self.assertGreater(events[1]["weight"], 20)
        self.assert_same_time(events[2]["weight"], events[0]["weight"], 10)


class Attaching(TargetCase):
    def accounted_share(self, target, prefix=(), user=False):
        """Sampled and unsampled time, against the CPU time of a target that runs only meanwhile."""
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        before = cpu_time(target.pid)
        recorder = self.recorder("-p", target.pid, prefix=prefix, user=user)
        target.send_signal(signal.SIGCONT)
        wait_for(lambda: cpu_time(target.pid) - before > 800 * MILLISECOND, "the target to work")
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        recorder.send_signal(signal.SIGINT)
        [event] = self.finish(recorder)
        return event, cpu_time(target.pid) - before

    def test_a_thousand_threads(self):
        event, used = self.accounted_share(self.crowd("many", "1000"))
        self.assert_sampled(event, used, 8)
        self.assertGreater(event.share("burn"), 90)

    def test_threads_that_come_and_go_are_sampled_or_shown_as_missing(self):
        event, used = self.accounted_share(self.crowd("churn"))
        self.assert_same_time(event["weight"], used, 8)
        self.assertGreater(event.weight("work_briefly"), used / 2)

    def test_threads_born_during_the_attach_count_exactly_once(self):
        target = self.crowd("grow")
        recorder = self.recorder("-p", target.pid, "-e", "page-faults", "-c", "1",
                                 "--call-graph", "fp")
        wait_for(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 401, "all the threads")
        target.send_signal(signal.SIGUSR1)
        [event] = self.finish(recorder)
        self.assertEqual((event.weight("touch_pages", "self"), event["lost"]), (400 * 10, 0))

    def test_a_process_whose_main_thread_has_exited(self):
        target = self.crowd("orphan")
        wait_for(lambda: ") Z" in Path(f"/proc/{target.pid}/stat").read_text(), "main to exit")
        stacks = self.record("-p", target.pid, *BRIEFLY)
        self.assertGreater(stacks.share("left", "work", "burn"), 90, stacks)

    def test_several_processes_by_number_and_name(self):
        first = self.crowd("orphan")
        name = f"named-{os.getpid()}-beyond-15-letters"
        (self.dir / name).symlink_to(build_program("demos/shares.c"))
        second = self.start_busy(self.dir / name)
        [event] = self.events("-p", f"{first.pid},{name}", "-ag", "--", "sleep", "0.4")
        self.assertEqual(pids_of(event), {first.pid, second.pid})
        self.assertIsNone(first.poll())

    def test_children_from_before_the_attach_are_pointed_out_until_they_are_named(self):
        parent = self.start("sh", "-c", "sleep 600 & echo $!; wait", stdout=subprocess.PIPE)
        child = int(parent.stdout.readline())
        if not Path(f"/proc/{parent.pid}/task/{parent.pid}/children").exists():
            raise SkipTest("this kernel does not list a process's children")
        cure = f"-p {parent.pid},$(pgrep -d, -P {parent.pid})"
        for command in ("record", "stat"):
            alone, both = (self.stacktop(command, "-p", pids, "true").stderr
                           for pids in (parent.pid, f"{parent.pid},{child}"))
            self.assertIn(cure, alone)
            self.assertNotIn("children", both)

    def test_one_thread(self):
        target = self.crowd("pair")
        [event] = self.events("-t", thread_ids(target.pid)["right"], *BRIEFLY)
        self.assertEqual([thread["name"] for thread in event["threads"]], ["right"])

    def test_a_user(self):
        need_root()
        user = 40000 + os.getpid() % 20000
        target = self.start_busy(need_tool("setpriv"), f"--reuid={user}",
                                 build_program("demos/shares.c"))
        [event] = self.events("-u", user, *BRIEFLY)
        self.assertEqual(pids_of(event), {target.pid})

    def test_whole_cpus(self):
        need_root()
        cpus = sorted(os.sched_getaffinity(0))
        target = self.start_busy(need_tool("taskset"), "-c", cpus[0],
                                 build_program("demos/shares.c"))
        for choice, wanted in ((["-a"], True), (["-C", cpus[0]], True),
                               (["-C", cpus[-1]], len(cpus) == 1)):
            [event] = self.events(*choice, "--call-graph", "fp", *BRIEFLY)
            self.assertEqual(target.pid in pids_of(event), wanted, choice)

    def test_a_cgroup(self):
        need_root()
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        hierarchies = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
        if not hierarchies or any("perf_event" in mount[3] for mount in mounts):
            raise SkipTest("perf events are not on a unified cgroup hierarchy")
        group = Path(hierarchies[0]) / f"stacktop-test-{os.getpid()}"
        try:
            group.mkdir()
        except OSError as error:
            raise SkipTest(f"cannot create a cgroup: {error}") from error
        self.addCleanup(group.rmdir)
        inside, outside = (self.start_busy(build_program("demos/shares.c")) for _ in range(2))
        (group / "cgroup.procs").write_text(str(inside.pid))
        [event] = self.events("--cgroup", f"/{group.name}", *BRIEFLY)
        self.assertEqual(pids_of(event), {inside.pid}, outside.pid)
        self.assertLess(event["unsampled"], event["weight"] / 2 + self.stolen())

    def test_too_few_descriptors_as_root(self):
        need_root()
        bystander = self.crowd("orphan")
        event, used = self.accounted_share(self.crowd("many", "300"),
                                           prefix=(need_tool("prlimit"), "--nofile=200"))
        self.assertNotIn(bystander.pid, pids_of(event))
        self.assert_sampled(event, used, 12)

    def test_too_few_descriptors_as_an_ordinary_user(self):
        need_sampling(user=True)
        target = self.crowd("many", "300", user=True)
        wait_for(lambda: cpu_time(target.pid) > 200 * MILLISECOND, "the busy threads to show")
        limit = 100 + 10 * os.cpu_count()
        [event] = self.events("-p", target.pid, *BRIEFLY, user=True,
                              prefix=(need_tool("prlimit"), f"--nofile={limit}"))
        self.assertRegex(self.run_.stderr, r"only the busiest \d+ of 300 threads.*ulimit -n")
        self.assertGreaterEqual(len(event["threads"]), 2)


class Refusals(TargetCase):
    def refuses(self, pattern, *arguments, prefix=(), status=1, **options):
        done = self.command(*prefix, STACKTOP, "record", *arguments, status=status, **options)
        self.assertRegex(done.stderr, rf"\Astacktop: .*{pattern}.*\n\Z")
        self.assertIn("; ", done.stderr)

    def test_targets_that_do_not_exist(self):
        self.refuses("no such process", "-p", "99999999")
        self.refuses("none is named", "-p", "no-program-is-named-so")
        self.refuses("no such thread", "-t", "99999999")
        self.refuses("no such user", "-u", "no-user-is-named-so")
        self.refuses("no such cgroup", "--cgroup", "/no/such/group")
        self.refuses("not online", "-C", "65000")
        self.refuses("no list of CPUs", "-C", "3-1", status=2)
        self.refuses("not found", "--", "no-program-is-named-so", status=127)

    def test_a_zombie(self):
        zombie = self.start("true", stderr=subprocess.DEVNULL)
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        self.refuses("has exited", "-p", zombie.pid)

    def test_what_needs_privileges(self):
        need_root()
        need_sampling(user=True)
        self.refuses(r"another user \(root\).*sudo", "-p", self.crowd("asleep").pid, user=True)
        self.refuses("real-time priority", "-r", "5", "--", "true", user=True,
                     prefix=(need_tool("prlimit"), "--rtprio=0"))
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
            self.refuses("perf_event_paranoid.*sudo", "-a", user=True)

    def test_a_rate_above_the_kernels_limit(self):
        self.refuses("perf_event_max_sample_rate", "-F", "2000000", "--", "true")

    def test_branch_records_where_the_cpu_has_none(self):
        if list(Path("/sys/bus/event_source/devices").glob("cpu*/caps/branches")):
            raise SkipTest("this CPU has branch records")
        self.refuses("LBR.*--call-graph dwarf", "--call-graph", "lbr", "--", "true")

    def test_seccomp_and_the_command_is_not_run(self):
        self.refuses("seccomp", "--", "touch", "ran", prefix=[build_program("forbid_perf.c")])
        self.assertFalse((self.dir / "ran").exists())

    def test_locked_memory(self):
        need_sampling(user=True)
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
            raise SkipTest("the kernel does not limit locked memory here")
        no_locking = {"user": True, "prefix": (need_tool("prlimit"), "--memlock=0")}
        self.refuses("locked memory.*ulimit -l", "-m", "4096", "--", "true", **no_locking)
        [event] = self.events("--", build_program("demos/shares.c"), "0.2", **no_locking)
        self.assertGreater(event.share("main"), 90)


class RealTime(TargetCase):
    def test_cpu_time_includes_the_exits_of_children(self):
        script = "for i in {1..2400}; do (:); done; times"
        [event] = self.events("--", "bash", "-c", script)
        used = sum(float(time[2:-1]) for time in self.run_.stdout.split()) * 1000 * MILLISECOND
        # /proc rounds the children's user and kernel time down to ticks of 10 ms, and the samples
        # of a second may fall short by a tenth through chance.
        self.assertAlmostEqual(event["weight"], used,
                               delta=used / 10 + 25 * MILLISECOND + self.stolen())

    def test_a_time_namespace_does_not_stretch_the_run(self):
        need_root()
        prefix = (need_tool("unshare"), "--time", "--fork", "--monotonic", "200000")
        self.events("--", build_program("demos/shares.c"), "0.1", prefix=prefix)
        text = self.command(STACKTOP, "report", "--stdio", "out.prof").stdout
        self.assertRegex(text, r"Elapsed: +([\d.]+ ms|\d\d?\.\d+ s)")
