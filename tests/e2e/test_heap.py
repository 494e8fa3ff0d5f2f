"""Memory: the resident size, and who allocates, holds and leaks."""

import json
import os
import re
import shutil
import signal
import subprocess

from harness import STACKTOP, Case, build_program, need_sampling, need_tool
from harness.tracing import need_tracefs

MIB = 1 << 20
ROUNDS = 10_000
KINDS = {"by_calloc": 1, "by_realloc": 2, "by_alignment": 3, "by_new": 4, "by_mmap": 5,
         "by_mremap": 6, "in_thread": 7, "in_child": 8}
GROWER = """
kept = []
def hoard():
    kept.append(bytearray(1 << 20))
def squander():
    return bytearray(2 << 20)
for _ in range(30):
    hoard()
    squander()
import os; os._exit(0)
"""


class HeapCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.leaks = build_program("leaks.cc", "-g")

    def record_heap(self, *arguments, **options):
        return self.stacktop("record", "--mode", "heap", "-o", "heap.prof", *arguments, **options)

    def event(self, name, *arguments):
        return self.report("--event", name, *arguments, "heap.prof")[0]


class Resident(HeapCase):
    def test_it_is_what_the_kernel_says(self):
        target = self.start(need_tool("python3"), "-c",
                            "held = b'x' * (64 << 20); print(flush=True); input()",
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        target.stdout.readline()
        self.stacktop("record", "-o", "run.prof", "--duration", "0.3", "-p", target.pid)
        with open(f"/proc/{target.pid}/statm", encoding="ascii") as statm:
            truth = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
        document = json.loads(self.stacktop("report", "--format", "json", "run.prof").stdout)
        self.assertAlmostEqual(document["resident"], truth, delta=2 * MIB)

    def test_growth_is_in_the_verdict_with_the_next_step(self):
        screen = self.screen("--", self.leaks, "slow", size=(160, 30))
        screen.wait(r"RSS [\d.]+ MiB")
        screen.wait(r"memory \+[\d.]+ MiB/s.*--mode heap")


class Launched(HeapCase):
    def check_churn(self, user):
        """The leaks get some 600 samples: a share is good to 2 points, and the total to 4%."""
        need_sampling(user)
        self.record_heap("--", self.leaks, "churn", ROUNDS, user=user)
        in_use = self.report("heap.prof")[0]
        self.assertEqual(in_use["name"], "inuse_space")
        self.assertAlmostEqual(in_use.share("leak_much"), 75, delta=10)
        self.assertAlmostEqual(in_use.share("leak_little"), 25, delta=10)
        self.assertAlmostEqual(in_use["weight"] / (4000 * ROUNDS), 1, delta=0.2)
        self.assertEqual(in_use.weight("churn"), 0)
        self.assertGreater(self.event("alloc_space").share("churn"), 80)
        self.assertAlmostEqual(self.event("peak_space").weight("brief_peak") / MIB, 100, delta=15)

    def test_leaks_churn_and_a_peak_are_told_apart(self):
        self.check_churn(user=False)

    def test_the_same_for_an_ordinary_user(self):
        self.check_churn(user=True)

    def test_every_allocation_is_exact(self):
        self.record_heap("--every-allocation", "--", self.leaks, "churn", 100)
        self.assertEqual(self.event("inuse_space").weight("leak_much"), 300_000)
        self.assertEqual(self.event("inuse_objects").weight("leak_much"), 1000)
        self.assertEqual(self.event("alloc_objects").weight("churn"), 20_000)
        self.assertEqual(self.event("peak_space").weight("brief_peak"), 100 * MIB)

    def test_a_program_that_frees_everything_is_no_empty_profile(self):
        source = self.write("tidy.c", """#include <stdlib.h>
            int main(void) { void *volatile block = malloc(1 << 20); free(block); }""")
        self.command(need_tool("cc"), "-o", "tidy", source)
        self.assertIn("0 B of inuse_space", self.record_heap("--", "./tidy").stderr)
        self.assertRegex(self.stacktop("report", "heap.prof").stdout, "0 B in use; .*alloc_space")

    def test_each_way_to_allocate(self):
        done = self.record_heap("--every-allocation", "--", self.leaks, "kinds")
        self.assertEqual(done.stdout, "caught\n")
        in_use = self.event("inuse_space")
        self.assertEqual({name: in_use.weight(name) / MIB for name in KINDS}, KINDS)

    def test_script_frames_own_what_they_allocate(self):
        self.record_heap("--", need_tool("python3"), self.write("grower.py", GROWER))
        in_use = self.event("inuse_space")
        self.assertAlmostEqual(in_use.weight("hoard") / MIB, 30, delta=1)
        self.assertEqual(in_use.weight("squander"), 0)

    def test_a_range_has_what_grew_in_it(self):
        self.record_heap("--duration", "2", "--", self.leaks, "slow", status=None)
        parts = [self.event("inuse_space", "--time", span)["weight"] for span in ("0,1", "1,")]
        self.assertTrue(all(parts))
        self.assertAlmostEqual(sum(parts), self.event("inuse_space")["weight"], delta=2)

    def test_copies_and_exports_have_the_same_totals(self):
        self.record_heap("--", self.leaks, "churn", 1000)
        names = ("inuse_space", "inuse_objects", "alloc_space", "alloc_objects", "peak_space")
        totals = {name: self.event(name)["weight"] for name in names}
        self.assertEqual(self.folded("heap.prof").total, totals["inuse_space"])
        for copy in ("copy.prof", "copy.pb.gz"):
            self.stacktop("export", "heap.prof", "-o", copy)
            events = self.report(copy)
            self.assertEqual({event["name"]: event["weight"] for event in events
                              if event["name"] in names}, totals, copy)
            self.assertEqual(events[0]["name"], "inuse_space")

    def test_a_static_program_is_told_why_not(self):
        program = build_program("leaks.cc", "-static")
        self.assertRegex(self.record_heap("--", program, status=1).stderr,
                         r"linked statically.*--mode heap -p PID")

    def test_the_target_and_its_later_children_outlive_stacktop(self):
        script = (f"print('up', flush=True); input(); import os; os.system('{self.leaks} kinds');"
                  "print(sum(len(b'x' * n) for n in range(30000)))")
        recorder = self.start(
            STACKTOP, "record", "--mode", "heap", "--every-allocation", "-o", "x.prof",
            "--", need_tool("python3"), "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), b"up\n")
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
        self.assertEqual(recorder.communicate(b"\n")[0], b"caught\n%d\n" % sum(range(30000)))


class Attached(HeapCase):
    def start_on_private_libc(self, *arguments):
        need_tracefs()
        libraries = self.command("ldd", self.leaks).stdout
        shutil.copy(re.search(r"libc\.so\S* => (\S+)", libraries)[1], self.dir)
        return self.start_busy(self.leaks, *arguments, env={"LD_LIBRARY_PATH": str(self.dir)})

    def test_the_probes_end_before_they_cripple(self):
        target = self.start_on_private_libc("churn", 10 ** 8)
        screen = self.screen("--mode", "heap", "-p", target.pid, size=(200, 40))
        screen.press("!")
        screen.wait("above the limit")

    def test_the_leak_leads(self):
        target = self.start_on_private_libc("slow")
        screen = self.screen("--mode", "heap", "-p", target.pid)
        screen.wait(r"Heap: .* in use; leak_much")
        self.assertIsNone(target.poll())
