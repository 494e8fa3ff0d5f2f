"""Event names, `stacktop list`, and sampling on other events than the clock."""

import json
import os
import re

from harness import STACKTOP, Case, build_program, need_root, need_sampling, need_tool
from harness.tracing import need_tracefs

FIELDS = ("type", "config", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle",
          "exclude_host", "precise_ip", "pinned", "bp_type")


class Encodings(Case):
    def assert_as_perf(self, *names):
        perf = need_tool("perf")
        said = self.stacktop("stat", "-v", "-e", ",".join(names), "--", "true").stderr
        for name in names:
            shown = self.command(perf, "stat", "-vv", "-e", name, "true", status=None).stderr
            if "perf_event_attr:" not in shown:
                self.skipTest(f"perf does not show how it encodes {name}")
            first_try = shown.split("perf_event_attr:")[1].split("-----")[0]
            theirs = dict(re.findall(r"^\s+(\w+)\s+(\w+)", first_try, re.M))
            line = re.search(f"stacktop: {re.escape(name)} is (.*)", said).group(1)
            ours = dict(field.split("=") for field in line.split())
            self.assertEqual({field: int(ours[field], 0) for field in FIELDS},
                             {field: int(theirs.get(field, "0"), 0) for field in FIELDS}, name)

    def test_names_and_modifiers_are_encoded_as_perf_does(self):
        need_root()
        need_sampling()
        if os.path.exists("/sys/bus/event_source/devices/cpu_core"):
            self.skipTest("perf opens each event once for each kind of core")
        self.assert_as_perf(
            "cycles:u", "instructions:k", "branches:pp", "branch-misses:D", "cache-references:I",
            "cache-misses:G", "bus-cycles:uk", "stalled-cycles-frontend", "idle-cycles-backend",
            "ref-cycles:h", "task-clock", "faults", "major-faults", "migrations",
            "L1-dcache-load-misses", "L1-icache-loads", "LLC-stores", "dTLB-store-misses",
            "iTLB-loads", "branch-load-misses", "node-prefetches", "r1a8:u", "mem:0x1000:w")

    def test_events_of_sysfs_are_encoded_as_perf_does(self):
        need_root()
        need_sampling()
        if not os.path.exists("/sys/bus/event_source/devices/msr/events/tsc"):
            self.skipTest("there is no msr PMU")
        self.assert_as_perf("msr/tsc/", "msr/event=0x4/")


class Listing(Case):
    def names(self, *arguments, **options):
        done = self.stacktop("list", "--format", "json", *arguments, **options)
        return [event["name"] for event in json.loads(done.stdout)["events"]]

    def test_what_is_listed_can_be_counted(self):
        for user in (False, True):
            need_sampling(user)
            names = self.names("hw", "sw", "cache", user=user)
            self.assertIn("page-faults", names)
            self.stacktop("stat", "-e", ",".join(names), "-o", f"{user}.json", "true", user=user)
            for counter in json.loads((self.dir / f"{user}.json").read_text())["counters"]:
                self.assertIn(counter["state"], ("counted", "not counted"), counter)

    def test_patterns_select(self):
        need_sampling()
        self.assertEqual(self.names("m*-faults"), ["minor-faults", "major-faults"])
        self.assertIn("  cpu-clock ", self.stacktop("list", "CLOCK").stdout)
        self.assertIn("no event", self.stacktop("list", "no-such-thing").stderr)

    def test_a_wrong_name_gets_the_nearest(self):
        for command in ("stat", "record"):
            done = self.stacktop(command, "-e", "page-fualts", "--", "true", status=2)
            self.assertIn("did you mean page-faults?", done.stderr)


class Sampling(Case):
    def test_cycles_work_with_or_without_a_pmu(self):
        need_sampling()
        done = self.stacktop("record", "-e", "cycles,page-faults", "--",
                             build_program("demos/modes.cc"), "busy", "0.2")
        first, second = self.report("stacktop.prof")
        self.assertEqual(first["name"], "cpu-clock" if "instead" in done.stderr else "cycles")
        self.assertEqual(second["name"], "page-faults")
        self.assertGreater(min(first["samples"], second["samples"]), 0)

    def test_a_watchpoint_gives_the_stacks_that_touch_a_variable(self):
        program = build_program("calls.c", "-pie", "-fPIE")
        for user in (False, True):
            need_sampling(user)
            both = self.record("-e", "mem:watched", "--", program, "touch", 20, user=user)
            self.assertEqual(both.weight("main", "write_variable"), 20, both)
            self.assertEqual(both.weight("main", "read_variable"), 40, both)
        done = self.stacktop("stat", "-x,", "-e", "mem:watched/8:w", "--", program, "touch", 20)
        self.assertRegex(done.stderr, r"^20,,mem:watched/8:w,")

    def test_a_burst_of_watchpoint_hits_fits_the_rings(self):
        need_root()
        need_sampling()
        stacks = self.record("-e", "mem:watched:w", "--", build_program("two_paths.c"), 250)
        self.assertEqual((stacks.weight("early"), stacks.weight("late")), (750, 250), stacks)

    def test_a_watchpoint_on_a_wrong_symbol_does_not_start_the_program(self):
        need_sampling()
        done = self.stacktop("record", "-e", "mem:wathced", build_program("calls.c"), "nap", 0,
                             status=1)
        self.assertIn("did you mean watched?", done.stderr)
        self.assertEqual(done.stdout, "")


class Tracepoints(Case):
    def setUp(self):
        super().setUp()
        need_tracefs()

    def test_they_are_listed_counted_and_sampled_with_their_fields(self):
        program = build_program("calls.c")
        self.assertIn("  sched:sched_switch\n", self.stacktop("list", "sched:*").stdout)
        counted = self.stacktop("stat", "-x,", "-e", "syscalls:sys_enter_getp*id", "--", program,
                                "kernel", 500).stderr
        self.assertRegex(counted, r"(?m)^500,,syscalls:sys_enter_getppid,")
        self.assertRegex(counted, r"(?m)^0,,syscalls:sys_enter_getpgid,")
        self.stacktop("record", "-e", "sched:sched_switch", "--", program, "descend", 3)
        self.assertGreaterEqual(self.folded("stacktop.prof").weight("main", "descend"), 3)
        self.assertRegex(self.stacktop("script", "stacktop.prof").stdout,
                         r"prev_comm=calls .*prev_state=1\(S\)")

    def test_a_mount_of_our_own_is_seen_by_nobody(self):
        script = (f"umount -l /sys/kernel/tracing /sys/kernel/debug; mount --make-rshared /; "
                  f"{STACKTOP} stat -e sched:sched_switch cat /proc/self/mounts /proc/$$/mounts")
        done = self.command(need_tool("unshare"), "--mount", "sh", "-c", script)
        self.assertRegex(done.stderr, r"\d +sched:sched_switch")
        self.assertNotIn("/sys/kernel/tracing", done.stdout)

    def test_an_ordinary_user_is_told_what_is_missing(self):
        done = self.stacktop("record", "-e", "sched:sched_switch", "true", user=True, status=1)
        self.assertIn("sudo", done.stderr)
