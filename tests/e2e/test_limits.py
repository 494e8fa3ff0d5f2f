"""Input that is past a limit gets a clear refusal, in bounded time and memory."""

import bz2
import gzip
import json
import lzma
import struct

import samples
from harness.reading import CappedCase, zstd
from perf_file import PerfFile
from samples import message

MOST = 2**64 - 1
UNPACKS = "unpacks past the limit"
GROWS = "grows past the limit"
RECORDS = "more samples and other records than the limit of 4,000,000"
VALUES = "more frames and values than the limit of 32,000,000"
ROWS = "more rows under its many events than the limit of 600,000"


def bomb(start, unit, pack=gzip.compress, megabytes=1024):
    """`start`, and then `unit` again and again, packed twice so that it is tiny."""
    return gzip.compress(pack(start) + pack(unit * ((1 << 20) // len(unit))) * megabytes)


class Sizes(CappedCase):
    DEEP = 100001
    LONG = "x" * (64 * 1024 + 1)

    def test_depth(self):
        nodes = [samples.script_node(i, "f", [i + 1], url="") for i in range(1, self.DEEP + 1)]
        for contents in [
            "f;" * self.DEEP + "g 1\n",
            "t 1 1.0: 1 cycles:\n" + "\t10 f (/a)\n" * self.DEEP,
            samples.pprof(["n/count"], [("f;" * self.DEEP + "g", [1])]),
            samples.gperftools([(1, [16] * self.DEEP)], "0-20: /a\n"),
            json.dumps({"profiles": [{"samples": [[0] * self.DEEP]}]}),
            json.dumps({"nodes": nodes, "samples": [self.DEEP]}),
        ]:
            with self.subTest(contents[:20]):
                self.assert_refused(contents, "deeper than the limit of 100,000")

    def test_a_stack_at_the_limit_opens(self):
        self.assert_self(self.event("f;" * (self.DEEP - 2) + "g 1\n"), {"g": 1})

    def test_names(self):
        for name, text in samples.TEXTS.items():
            with self.subTest(name):
                text = text.replace("serve", self.LONG).replace("parse", self.LONG)
                self.assert_refused(text, "name is over the limit")
        self.assert_refused(samples.pprof(["n/count"], [(self.LONG, [1])]), "name is over")

    def test_lines_values_and_nesting(self):
        self.assert_refused("a;b 1\n" + "x" * (17 << 20), "line 2 is over the limit")
        start = '{"shared": {"frames": []}, "profiles": '
        self.assert_refused(start + '"' + "x" * (40 << 20), "value is over the limit")
        self.assert_refused(start + "[" * 300000, "nests deeper")
        self.assert_refused(start + "[" + "{}," * 4000001, "more frames and profiles")

    def test_events(self):
        self.assert_refused("".join(f"t 1 1.0: 1 e{i}:\n" for i in range(4097)), "more events")
        self.assert_refused("events: " + " ".join(f"e{i}" for i in range(4097)) + "\nfn=f\n",
                            "more events")
        self.assert_refused(samples.pprof(["n/count"] * 4097, []), "more events")

    def test_sums(self):
        for contents in [f"a;b {MOST}\na;c 1\n", 2 * f"t 1 1.0: {MOST} cycles:\n",
                         f"events: Ir\nfn=f\n1 {MOST}\n2 1\n",
                         samples.pprof(["t/seconds"], [("f", [2**62])]),
                         f"event: Twice = 2 Ir\nevents: Ir\nfn=f\n1 {MOST}\n",
                         samples.gperftools([(2**62, [16])]),
                         samples.SPEEDSCOPE.replace("1.5", "1e18")]:
            with self.subTest(contents[:20]):
                self.assert_refused(contents, "overflow|64 bits|too large")

    def test_sums_across_files_and_in_exports(self):
        huge = self.write("huge", f"a;b {MOST}\n")
        self.assert_refused("a;c 1\n", "overflows", huge)
        self.assert_refused("a;c 0.5\n", "overflow", huge)
        done = self.stacktop("export", huge, "-o", "out.pb.gz", status=1)
        self.assertIn("overflow the 63 bits", done.stderr)
        for name in ("folded", "callgrind", "speedscope", "script", "json", "csv"):
            self.assertIn(str(MOST), self.stacktop("export", huge, "--format", name).stdout, name)

    def test_a_comparison_of_the_largest_weights_is_exact(self):
        before = self.write("before", f"a {MOST}\n")
        after = self.write("after", f"b {MOST}\n")
        done = self.stacktop("diff", before, after, "--format", "json")
        self.assertEqual({row["name"]: (row["before"], row["after"])
                          for row in json.loads(done.stdout)["functions"]},
                         {"a": (MOST, 0), "b": (0, MOST)})
        done = self.stacktop("diff", before, self.write("half", "a 0.5\n"), status=None)
        self.assertRegex(done.stdout + done.stderr, r"overflow|-100\.0")

    def test_counts_in_headers_reserve_nothing(self):
        recording = PerfFile()
        recording.event()
        recording.sample(1, 16)
        whole = recording.as_file()
        for offset in range(16, 72, 8):
            for count in (2**31, 2**40, MOST):
                data = whole[:offset] + struct.pack("<Q", count) + whole[offset + 8:]
                self.assert_survives(data)
        self.assert_survives(samples.GPERFTOOLS[:48] + struct.pack("<Q", 2**60))
        self.assert_survives(samples.PPROF + b"\x32" + samples.varint(2**40))


class Bombs(CappedCase):
    def test_each_compression(self):
        packers = [gzip.compress, lzma.compress, zstd]
        packers += [] if "-bzip2" in self.stacktop("--version").stdout else [bz2.compress]
        for pack in packers:
            with self.subTest(pack.__module__):
                self.assert_refused(bomb(b"a;b 1\n", b"\n", pack), UNPACKS)

    def test_layers_and_empty_members(self):
        packed = b"a;b 1\n"
        for _ in range(5):
            packed = gzip.compress(packed)
        self.assert_refused(packed, "packed more than 4 times")
        self.assert_refused(bomb(gzip.compress(b"a;b 1\n"), gzip.compress(b"")), UNPACKS)

    def test_a_huge_window(self):
        header = b"\x28\xb5\x2f\xfd\x00" + bytes([30 - 10 << 3])
        self.assert_refused(header + b"\x21\x00\x00a 1\n", "window over the limit")

    def test_formats_that_are_held_whole(self):
        for start, unit in [(samples.PPROF, message((6, b"x" * 100))),
                            (b"PERFILE2" + struct.pack("<Q", 104), b"\1"),
                            (b'{"profiles": [{"weights": [', b"1,")]:
            with self.subTest(start[:12]):
                self.assert_refused(bomb(start, unit), GROWS)

    def test_items_that_take_time_but_no_memory(self):
        for start, unit, cause in [
            (samples.pprof(["n/count"], []), message((2, message((2, 0)))), RECORDS),
            (b"events: Ir\nfn=f\n", b"1 0\n", RECORDS),
            (b"a;b 1\n", b";" * 1000 + b"b 1\n", VALUES),
        ]:
            with self.subTest(start[:12]):
                self.assert_refused(bomb(start, unit, megabytes=40), cause)

    def test_events_multiply_the_rows_of_a_report(self):
        def profile(values, depth):
            stack = ";".join("f" * depth)
            types = [f"e{i}/count" for i in range(len(values))]
            return gzip.compress(samples.pprof(types, [(stack, values)] * 2))

        self.assert_refused(profile([1] * 1000, 1000), ROWS)
        self.assert_refused(profile([1] + [0] * 1499, 90000), VALUES)
        events = self.events(profile([1] * 200, 50)).values()
        self.assertEqual([event["weight"] for event in events], [2] * 200)

    def test_one_name_in_many_places(self):
        self.assert_refused(f"events: Ir\nfn={'f' * 65000}\n" + "+1 1\n" * 9000, GROWS)

    def test_inlined_frames_in_a_deep_stack(self):
        stack = ";".join(["\t".join("f" * 128)] * 50000)
        self.assert_refused(gzip.compress(samples.pprof(["n/count"], [(stack, [1])])), GROWS)
