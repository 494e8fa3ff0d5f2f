"""Traces, the stacks that BPF tools and DTrace print, cProfile's files and heap profiles."""

import csv
import json
import math
import pstats
import struct
import sys
from unittest import SkipTest

import samples
from harness import SOURCE, build_program, need_sampling
from harness.reading import ReadingCase

PUBLIC_FILES = SOURCE.parent / "shared" / "more-formats"


def span(phase, name, time, **fields):
    return {"ph": phase, "name": name, "ts": time, "pid": 1, "tid": 1, **fields}


class Traces(ReadingCase):
    def nested(self, *events):
        """The microseconds of each stack."""
        return {stack: time / 1000 for stack, time in self.stacks(json.dumps(events)).items()}

    def test_spans_and_samples(self):
        events = self.events(samples.TRACE)
        self.assertEqual(list(events), ["samples", "time", "duration"])
        self.assert_self(events["duration"], {"serve": 15000, "parse": 3000, "scan": 2000})
        self.assert_self(events["time"], {"onRequest": 10000})
        for event in events.values():
            self.assertEqual([(thread["tid"], thread["name"]) for thread in event["threads"]],
                             [(4, "web worker")])

    def test_of_two_equal_spans_the_one_that_ended_later_is_outside(self):
        self.assertEqual(self.nested(span("X", "inner", 0, dur=5), span("X", "outer", 0, dur=5)),
                         {"outer;inner": 5})
        self.assertEqual(self.nested(span("B", "outer", 0), span("B", "inner", 0),
                                     span("E", "inner", 5), span("E", "outer", 5)),
                         {"outer;inner": 5})

    def test_ends_that_are_missing_or_stray(self):
        self.assertEqual(self.nested(span("E", "early", 0), span("B", "main", 1),
                                     span("B", "caught", 2), span("B", "thrown", 3),
                                     span("E", "caught", 5), span("X", "last", 8, dur=2)),
                         {"main": 4, "main;caught": 1, "main;caught;thrown": 2, "main;last": 2})

    def test_the_totals_that_clang_adds_are_no_spans(self):
        self.assertEqual(self.nested(span("X", "Source", 0, dur=9),
                                     span("X", "Total Source", 0, dur=9, tid=2,
                                          args={"count": 1, "avg ms": 0})), {"Source": 9})

    def test_longest_and_the_chart(self):
        screen = self.screen(self.write("t.json", samples.TRACE), "-e", "duration", size=(100, 24))
        screen.wait("from file")
        screen.press("8")
        screen.wait(r"^> +20.0 us .*serve.*\n +5.00 us .*parse")
        screen.press("Enter", "9")
        screen.wait(r"^.?serve .*\n +.?parse .*\n +.?scan")

    def test_our_own_export(self):
        need_sampling()
        self.stacktop("record", "--mode", "wall", "-o", "run.prof", "-o", "run.trace.json", "--",
                      build_program("stalls.c"), "10")
        recorded, exported = (self.report(name)[0] for name in ("run.prof", "run.trace.json"))
        self.assertAlmostEqual(exported.weight("query") / recorded.weight("query"), 1, delta=0.1)


class CountedStacks(ReadingCase):
    def test_bpftrace(self):
        self.assertEqual(self.stacks(samples.BPFTRACE), {
            "web;serve;parse;entry_SYSCALL_64_after_hwframe_[k];do_syscall_64_[k];copy_page_[k]": 7,
            "web;serve;scan": 2})

    def test_the_waits_of_bcc_are_time(self):
        event = self.events(samples.BCC)["off-cpu"]
        self.assertEqual((event["unit"], event.weight("parse")), ("nanoseconds", 1_500_000))

    def test_dtrace(self):
        self.assertEqual(self.stacks(samples.DTRACE), {"serve;parse": 7, "serve;memcpy": 2})


class Others(ReadingCase):
    def test_cprofile_agrees_with_pstats(self):
        self.command(sys.executable, "-m", "cProfile", "-o", "run.pstats",
                     self.write("year.py", "import calendar; calendar.calendar(2000)"))
        theirs = pstats.Stats(str(self.dir / "run.pstats"))
        time, calls = self.report("run.pstats")
        self.assertEqual(calls["weight"], theirs.total_calls)
        self.assertAlmostEqual(time["weight"] / 1e9, theirs.total_tt, places=5)
        (count, _, own, total, _), = (value for key, value in theirs.stats.items()
                                      if key[2] == "formatyear")
        self.assertEqual(calls.weight("formatyear", "self"), count)
        self.assertAlmostEqual(time.weight("formatyear", "self") / 1e9, own, places=6)
        self.assertAlmostEqual(time.weight("formatyear") / 1e9, total, places=6)

    def test_heap_samples_are_scaled_by_their_chance(self):
        events = self.events(samples.GO_HEAP)
        scale = 1 / (1 - math.exp(-2))  # blocks of twice the mean distance between samples
        self.assert_self(events["inuse_space"], {"parse": int(3145728 * scale)})
        self.assert_self(events["alloc_objects"], {"parse": int(4 * scale)})
        jemalloc = "heap_v2/512\n  t*: 2: 2048 [0: 0]\n@ 0x4011a6\n  t*: 2: 2048 [0: 0]\n"
        self.assertEqual(self.document(jemalloc)["events"][0]["weight"], int(2048 * scale))

    def test_a_heap_of_v8(self):
        self.assert_self(self.events(samples.HEAPPROFILE)["inuse_space"],
                         {"serve": 64, "parse": 4096})

    def test_the_java_variant_of_gperftools(self):
        words = [0, 3, 1, 10000, 0, 5, 2, 3, 4, 0, 1, 0]
        names = b"0x3 Cart.total (Cart.java:12)\n0x4 Shop.main (Shop.java:3)\n"
        self.assertEqual(self.stacks(struct.pack(f"<{len(words)}Q", *words) + names,
                                     "--weight", "samples"), {"Shop.main;Cart.total": 5})

    def test_frames_that_close_out_of_order_in_one_instant(self):
        events = [("O", 0, 0), ("O", 1, 0), ("C", 0, 4), ("C", 1, 4)]
        document = {"shared": {"frames": [{"name": "Main"}, {"name": "Parse"}]}, "profiles": [{
            "type": "evented", "unit": "none", "startValue": 0, "endValue": 4,
            "events": [dict(zip(("type", "frame", "at"), event)) for event in events]}]}
        self.assertEqual(self.stacks(json.dumps(document)), {"Main;Parse": 4})


class PublicFiles(ReadingCase):
    WEIGHTS = {"go.dtrace": 178, "clang13-time-trace.json": 300_804_000,
               "devtools141-no-arg-data.json": 421, "devtools69-simple.json": 2051,
               "unclosed-array.json": 14_000, "cppbench.heap": 80_935_293,
               "node10.heapprofile": 525_704, "print1.pstats": 67_269,
               "cProfile-py2.pstats": 3_869_287_000}

    def test_each_gives_its_weight_or_is_refused(self):
        if not PUBLIC_FILES.is_dir():
            raise SkipTest("the public files are not at ../shared/more-formats")
        with open(PUBLIC_FILES / "SOURCES.tsv", encoding="utf-8") as table:
            for row in csv.DictReader(table, delimiter="\t"):
                with self.subTest(row["file"]):
                    if "refused" in row["expected"]:
                        self.stacktop("report", PUBLIC_FILES / row["file"], status=1)
                    elif row["file"] in self.WEIGHTS:
                        self.assertEqual(self.report(PUBLIC_FILES / row["file"])[0]["weight"],
                                         self.WEIGHTS[row["file"]])
