"""After an accident to the target or to stacktop, what was collected stays; the rest is counted."""

import fcntl
import os
import re
import resource
import shutil
import signal
from pathlib import Path

from harness import (SMALL_SAMPLES, STACKTOP, Folded, build_program, cpu_time, need_root, need_tool,
                     wait_for)
from harness.machine import NOBODY, need_memory_limits
from harness.runs import RecordRun, ScreenRun, freeze
from harness.targets import MILLISECOND, TargetCase
from harness.tracing import need_tracefs

# One is written as the run goes, and the other at its end.
OUTPUTS = ("-o", "out.prof", "-o", "out.folded")


def let_work(pid, milliseconds):
    goal = cpu_time(pid) + milliseconds * MILLISECOND
    wait_for(lambda: cpu_time(pid) > goal, "the target to work")


def bytes_used(pid, field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class Faults:
    """Each test runs once for `record`, and once for the screen. `RUN` says which."""

    def busy_target(self):
        return self.start_busy(build_program("demos/shares.c", "-g"))

    def attach(self, target, *arguments):
        return self.RUN(self, "-p", target.pid, *OUTPUTS, *arguments)

    def exported(self):
        return Folded((self.dir / "out.folded").read_text())

    def kept(self, run, status=0):
        """The default event of a run that has been ended, in which both outputs agree."""
        if status is not None:
            self.assertEqual(run.status(), status, run.said())
        self.assertNotIn("cut short", self.stacktop("export", "out.prof").stderr)
        event = self.report("out.prof")[0]
        self.assertEqual(self.exported().total, event["weight"])
        return event

    def assert_accounted_for(self, event, weight, milliseconds):
        """At 999 Hz: there are samples, and what they lack is said to be lost."""
        self.assertGreater(weight, 0)
        self.assertGreater(weight + event["lost"] * MILLISECOND, milliseconds * MILLISECOND)

    def small_disk(self, size):
        """The path of a new, small file system, mounted in a namespace of its own."""
        need_root()
        (self.dir / "disk").mkdir()
        holder = self.start(need_tool("unshare"), "--mount", "sh", "-c",
                            f"mount -t tmpfs -o size={size} tmpfs disk && >ready && sleep 600")
        wait_for(lambda: (self.dir / "ready").exists() or holder.poll() is not None, "the mount")
        if holder.poll() is not None:
            self.skipTest("cannot mount a tmpfs in a private namespace")
        return Path(f"/proc/{holder.pid}/cwd/disk")

    def narrow_fifo(self):
        """The reading end of pipe.prof, which holds one page."""
        os.mkfifo(self.dir / "pipe.prof")
        descriptor = os.open(self.dir / "pipe.prof", os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(descriptor, True)
        pipe = open(descriptor, "rb")
        self.addCleanup(pipe.close)
        return pipe

    def outgrow_the_fifo(self):
        wait_for(lambda: (self.dir / "out.prof").stat().st_size > 8000, "more than a pipeful")

    def test_the_target_is_killed(self):
        target = self.crowd("orphan")
        run = self.attach(target)
        let_work(target.pid, 300)
        target.kill()
        run.quit_after_stop("target exited")
        event = self.kept(run)
        self.assert_accounted_for(event, event.weight("burn"), 200)

    def test_the_target_is_stopped_and_continued(self):
        target = self.busy_target()
        freeze(target.pid)
        run = self.attach(target, "--mode", "wall")
        wait_for(lambda: (self.dir / "out.prof").stat().st_size > 100, "the first records")
        target.send_signal(signal.SIGCONT)
        let_work(target.pid, 200)
        run.quit()
        wall = self.kept(run)
        self.assertGreater(wall.weight("[wait: stopped]"), 0)
        self.assert_accounted_for(wall, wall.weight("main") - wall.weight("[wait: stopped]"), 150)

    def test_stacktop_is_stopped_and_continued(self):
        target = self.busy_target()
        freeze(target.pid)
        before = cpu_time(target.pid)
        run = self.attach(target, "--mode", "cpu")
        freeze(run.pid)
        target.send_signal(signal.SIGCONT)
        let_work(target.pid, 600)
        os.kill(run.pid, signal.SIGCONT)
        let_work(target.pid, 200)
        freeze(target.pid)
        run.quit()
        event = self.kept(run)
        self.assertGreater(event["lost"], 100)
        self.assertGreater(event["samples"], 100)
        self.assert_same_time((event["samples"] + event["lost"]) * MILLISECOND,
                              cpu_time(target.pid) - before, 10)

    def test_the_terminal_goes(self):
        target = self.busy_target()
        run = self.attach(target)
        let_work(target.pid, 200)
        run.screen.close()
        event = self.kept(run, status=None)
        self.assert_accounted_for(event, event.weight("main"), 100)
        self.assertIsNone(target.poll())

    def test_the_disk_fills_under_the_recording(self):
        disk = self.small_disk("8k")
        target = self.busy_target()
        run = self.RUN(self, "-p", target.pid, "-F", 4000, "-o", disk / "a.prof", "-o",
                       disk / "a.svg", "-o", "out.folded", env={"TMPDIR": self.dir})
        run.quit_after_stop("no space left")
        self.assertEqual(run.status(), 1)
        self.assertRegex(run.said(), r"cannot write .*a\.prof: no space left.*; free")
        self.assertEqual(os.listdir(disk), ["a.prof"])
        done = self.stacktop("export", disk / "a.prof")
        self.assertIn("cut short", done.stderr)
        self.assertTrue(0 < Folded(done.stdout).total <= self.exported().total)
        self.assertIsNone(target.poll())

    def test_the_disk_is_too_small_for_the_only_output(self):
        disk = self.small_disk("4k")
        target = self.busy_target()
        run = self.RUN(self, "-p", target.pid, "-o", disk / "a.svg", env={"TMPDIR": self.dir})
        let_work(target.pid, 200)
        run.quit()
        self.assertEqual(run.status(), 1)
        [rescued] = self.dir.glob("stacktop-*.prof")
        self.assertRegex(run.said(), f"(?s)no space left.*kept in {rescued}")
        self.assertEqual(rescued.stat().st_mode & 0o777, 0o600)
        [event] = self.report(rescued)
        self.assert_accounted_for(event, event.weight("main"), 100)

    def test_descriptors_run_out(self):
        target = self.start("sh", "-c", 'until [ -e go ]; do :; done; exec "$0"',
                            build_program("demos/shares.c"))
        run = self.attach(target)
        let_work(target.pid, 100)
        resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (8, 8))
        self.write("go", "")
        let_work(target.pid, 300)
        run.quit_after_warning("too many open files.*ulimit -n")
        event = self.kept(run)
        self.assert_accounted_for(event, event["weight"], 250)

    def check_memory_runs_low(self, limit, field):
        need_memory_limits()
        target = self.busy_target()
        # Reading symbols and debug info takes memory in leaps, so the limit comes after that.
        run = self.attach(target, "-e", "cpu-clock:u")
        wait_for(lambda: "shuffle" in self.stacktop("export", "out.prof", "--symfs", self.dir,
                                                    status=None).stdout, "the inlined functions")
        most = bytes_used(run.pid, field) + (6 << 20)
        resource.prlimit(run.pid, limit, (most, most))
        run.quit_after_stop("memory is running out")
        self.assertGreater(self.kept(run, status=1).share("main"), 90)
        self.assertRegex(run.said(), "memory is running out.*; allow more")

    def test_memory_runs_low(self):
        self.check_memory_runs_low(resource.RLIMIT_DATA, "VmData")

    def test_the_kernel_throttles_an_event(self):
        """This tracepoint counts nanoseconds, so one tick can bring more than the limit allows."""
        need_tracefs()
        target = self.busy_target()
        most = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
        run = self.attach(target, "-e", "sched:sched_stat_runtime", "-F", min(most, 100000),
                          "--call-graph", "fp", "--mode", "cpu")
        let_work(target.pid, 200)
        run.quit_after_warning("the kernel paused sched:sched_stat_runtime")
        event = self.kept(run)
        self.assertGreater(event["samples"], 0)
        self.assertGreater(event["lost"], 0)

    def test_a_fork_storm(self):
        run = self.RUN(self, *OUTPUTS, *SMALL_SAMPLES, "-F", 4000, "--mode", "cpu", "--",
                       "sh", "-c", 'until [ -e go ]; do sleep 0.02; done; exec "$0" forks 1500',
                       build_program("crowd.c"))
        self.write("go", "")
        run.quit_after_stop("exited, status 0")
        event = self.kept(run)
        burned = 1500 * MILLISECOND // 4
        self.assertGreater(event["weight"], burned)
        self.assertGreater(event.weight("burn"), burned / 3)
        self.assertGreater(len(event["threads"]), 500)

    def test_a_slow_reader_holds_nothing_up_and_every_sample_is_accounted_for(self):
        pipe = self.narrow_fifo()
        run = self.attach(self.busy_target(), "-F", 4000, "-o", "pipe.prof")
        self.outgrow_the_fifo()
        run.quit()
        self.write("piped.prof", pipe.read())
        direct, piped = self.kept(run), self.report("piped.prof")[0]
        self.assertEqual(piped["samples"] + piped["lost"], direct["samples"] + direct["lost"])


class WhileRecording(Faults, TargetCase):
    RUN = RecordRun

    def test_address_space_runs_low(self):
        self.check_memory_runs_low(resource.RLIMIT_AS, "VmSize")

    def test_a_reader_that_never_comes_back_costs_no_other_output(self):
        self.narrow_fifo()
        run = self.attach(self.busy_target(), "-F", 4000, "-o", "pipe.prof")
        self.outgrow_the_fifo()
        run.quit_after_warning("Ctrl-C gives up")
        wait_for((self.dir / "out.folded").exists, "the export")
        run.quit()
        self.assertGreater(self.kept(run, status=128 + signal.SIGINT).share("main"), 90)


class WhileWatching(Faults, TargetCase):
    RUN = ScreenRun


class Others(TargetCase):
    def test_a_launched_command_survives_our_death(self):
        recorder = self.recorder("--", "sh", "-c",
                                 "touch began; until [ -e go ]; do sleep 0.02; done; touch ended")
        wait_for((self.dir / "began").exists, "the command to start")
        recorder.kill()
        recorder.wait()
        self.write("go", "")
        wait_for((self.dir / "ended").exists, "the command to finish its work")

    def test_a_command_that_changes_its_user_is_reported_as_out_of_reach(self):
        need_root()
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("the scratch folder is mounted nosuid")
        program = shutil.copy(build_program("demos/shares.c"), self.dir)
        os.chown(program, NOBODY, NOBODY)
        os.chmod(program, 0o4755)
        self.events("--", program, "0.4")
        self.assertRegex(self.run_.stderr, "shares .* is no longer sampled.*setuid")

    def test_any_limit_on_descriptors_gives_a_profile_or_a_cure(self):
        target = self.crowd("pair")
        for limit in range(8, 48, 3):
            done = self.command("sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh", STACKTOP,
                                "record", "-p", target.pid, "--duration", "0.05",
                                "-o", "out.folded", status=None)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            if done.returncode == 1:
                self.assertRegex(done.stderr, "(?i)too many open files|ulimit -n")
        self.assertIsNone(target.poll())
