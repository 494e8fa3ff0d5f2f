"""Machines that are not this one: many CPUs, CPUs that come online, and particular PMUs."""

import json
import os
import signal
import time
from pathlib import Path

from harness import STACKTOP, build_program, cpu_time, need_root, need_tool, run_alone, wait_for
from harness.programs import preloading
from harness.targets import MILLISECOND, TargetCase

DEEP = """
__attribute__((noinline)) void deep(void) { volatile char room[48000] = {1}; for (;;) room[0]++; }
int main(void) { deep(); }
"""


class ServerCase(TargetCase):
    def pretend(self, cpus, **more):
        self.write("online", cpus)
        return {**preloading("other_machine.c"), "ONLINE_CPUS": str(self.dir / "online"), **more}

    def run_for(self, target, milliseconds):
        start = cpu_time(target.pid)
        wait_for(lambda: cpu_time(target.pid) - start > milliseconds * MILLISECOND, "its work")


class ManyCpus(ServerCase):
    def setUp(self):
        super().setUp()
        need_root()

    def test_descriptors_do_not_grow_as_threads_times_cpus(self):
        target = self.crowd("many", 300)
        recorder = self.recorder("--mode", "wall", "-p", target.pid, env=self.pretend("0-127"))
        held = len(os.listdir(f"/proc/{recorder.pid}/fd"))
        self.run_for(target, 300)
        recorder.send_signal(signal.SIGINT)
        [clock] = [event for event in self.finish(recorder) if event["name"] == "cpu-clock"]
        self.assertGreater(clock.weight("work"), 0)
        self.assertLess(held, 10 * (300 + 128))

    def test_a_stall_loses_only_its_own_samples(self):
        run_alone()
        target = self.crowd("many", 300)
        recorder = self.recorder("-p", target.pid, env=self.pretend("0-127"))
        self.run_for(target, 1000)
        start = cpu_time(target.pid)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.15)
        recorder.send_signal(signal.SIGCONT)
        stalled = cpu_time(target.pid) - start
        self.run_for(target, 2000)
        recorder.send_signal(signal.SIGINT)
        [event] = self.finish(recorder)
        self.assertGreater(event["lost"], 0)
        # On two busy CPUs the sampler has small stalls of its own.
        self.assertLess(event["lost"] * MILLISECOND,
                        1.5 * stalled + 300 * MILLISECOND + self.stolen())

    def test_a_deep_stack_is_whole(self):
        self.command(need_tool("gcc"), "-O2", "-o", "deep", self.write("deep.c", DEEP))
        target = self.start_busy(self.dir / "deep")
        [event] = self.events("-p", target.pid, "--duration", "0.3", env=self.pretend("0-127"))
        self.assertEqual(event["truncated"], 0)
        self.assertGreater(event.weight("main"), 0)
        self.assertIn("128 CPUs lock 128 MiB", self.stacktop("report", "-v", "out.prof").stderr)

    def test_a_launched_command_keeps_its_children_and_no_stranger(self):
        self.start_busy("sh", "-c", "while :; do :; done")
        [event] = self.events("--", build_program("crowd.c"), "forks", 100,
                              env=self.pretend("0-63"))
        self.assertEqual({thread["name"] for thread in event["threads"]} - {"stacktop"}, {"crowd"})
        self.assertGreater(len(event["threads"]), 10)


class ArrivingCpus(ServerCase):
    def check(self, user):
        if os.sched_getaffinity(0) < {0, 1}:
            self.skipTest("there is only one CPU")
        target = self.start_busy(need_tool("taskset"), "-c", "1", build_program("demos/shares.c"),
                                 user=user)
        recorder = self.recorder("-p", target.pid, env=self.pretend("0"), user=user)
        self.write("online", "0-1")
        maps = Path(f"/proc/{recorder.pid}/maps")
        wait_for(lambda: maps.read_text().count("perf_event") == 2, "a second ring")
        self.run_for(target, 300)
        recorder.send_signal(signal.SIGINT)
        self.assertGreater(self.finish(recorder)[0].weight("main"), 0)

    def test_their_samples_come(self):
        self.check(user=False)

    def test_for_an_ordinary_user_too(self):
        self.check(user=True)


class Pmus(ServerCase):
    def on_made_up_pmus(self, *arguments, status=0):
        need_root()
        for number, name in enumerate(("cpu_core", "ibs_op", "apple_pmu"), 9001):
            (self.dir / "pmus" / name).mkdir(parents=True, exist_ok=True)
            self.write(f"pmus/{name}/type", f"{number}\n")
        self.write("pmus/cpu_core/cpus", "0\n")
        environment = [f"{name}={value}" for name, value in preloading("other_machine.c").items()]
        return self.command(need_tool("unshare"), "-m", "sh", "-c",
                            'mount --bind pmus /sys/bus/event_source/devices && exec env "$@"',
                            "sh", *environment, STACKTOP, *arguments, status=status)

    def check_sampling(self, event):
        self.on_made_up_pmus("record", "-e", event, "-o", "out.prof", "--", need_tool("taskset"),
                             "-c", "0", build_program("demos/shares.c"), "0.2")
        self.assertGreater(self.report("out.prof")[0].share("main"), 80)

    def test_a_hybrid_pmu_is_opened_on_its_own_cpus(self):
        self.check_sampling("cpu_core/config=1/")
        done = self.on_made_up_pmus("stat", "-a", "-e", "cpu_core/config=1/", "--format", "json",
                                    "--", "sleep", "0.1")
        self.assertGreater(json.loads(done.stdout or done.stderr)["counters"][0]["value"], 0)

    def test_precise_events_that_cannot_leave_guests_out(self):
        self.check_sampling("ibs_op/config=1/p")

    def test_a_pmu_that_must_leave_guests_out(self):
        self.check_sampling("apple_pmu/config=1/")
