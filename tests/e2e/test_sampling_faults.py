"""After an accident to the target or to stacktop, what was collected stays; the rest is counted."""

import os
import shutil
import signal

from harness import STACKTOP, build_program, cpu_time, need_root, wait_for
from harness.machine import NOBODY
from harness.targets import MILLISECOND, TargetCase


def let_work(pid, milliseconds):
    goal = cpu_time(pid) + milliseconds * MILLISECOND
    wait_for(lambda: cpu_time(pid) > goal, "the target to work")


def stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


class Faults(TargetCase):
    def test_the_target_is_killed(self):
        target = self.crowd("orphan")
        recorder = self.recorder("-p", target.pid)
        let_work(target.pid, 300)
        target.kill()
        [event] = self.finish(recorder)
        self.assertGreater(event.weight("burn"), 200 * MILLISECOND)

    def test_the_target_is_stopped_and_continued(self):
        target = self.start_busy(build_program("demos/shares.c"))
        stop(target)
        recorder = self.recorder("-p", target.pid, "--mode", "wall")
        wait_for(lambda: (self.dir / "out.prof").stat().st_size > 100, "the first records")
        target.send_signal(signal.SIGCONT)
        let_work(target.pid, 200)
        recorder.send_signal(signal.SIGINT)
        wall = self.finish(recorder)[0]
        self.assertGreater(wall.weight("[wait: stopped]"), 0)
        self.assertGreater(wall.weight("main") - wall.weight("[wait: stopped]"), 150 * MILLISECOND)

    def test_stacktop_is_stopped_and_continued(self):
        target = self.start_busy(build_program("demos/shares.c"))
        stop(target)
        before = cpu_time(target.pid)
        recorder = self.recorder("-p", target.pid)
        stop(recorder)
        target.send_signal(signal.SIGCONT)
        let_work(target.pid, 600)
        recorder.send_signal(signal.SIGCONT)
        let_work(target.pid, 200)
        stop(target)
        recorder.send_signal(signal.SIGINT)
        [event] = self.finish(recorder)
        self.assertGreater(event["lost"], 100)
        self.assertGreater(event["samples"], 150)
        self.assert_close(event["samples"] + event["lost"],
                          (cpu_time(target.pid) - before) / MILLISECOND, 10)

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

    def test_a_fork_storm(self):
        [event] = self.events("-F", "4000", "--", build_program("crowd.c"), "forks", "1500")
        burned = 1500 * MILLISECOND // 4
        self.assertGreater(event["weight"] + event["unsampled"], burned)
        self.assertGreater(event.weight("burn"), burned / 3)
        self.assertGreater(len(event["threads"]), 500)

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
