"""A file opens on positive evidence of its format, or not at all."""

import gzip
import json

import samples
from harness.reading import ReadingCase

# What the message must hold, and the start of such a file.
FOREIGN = [
    ("Java Flight Recorder.*jfrconv", b"FLR\0\0\2\0\1" + bytes(60)),
    ("Firefox or samply", json.dumps({"meta": {"preprocessedProfileVersion": 48}, "libs": []})),
    ("Firefox or samply", json.dumps({"meta": {"interval": 1, "stackwalk": 1}, "threads": []})),
    ("heaptrack.*heaptrack_print", "v 10500 3\nX ./mill\nI 1000 3a000\n" + "t 2 1\n+ 3\n" * 30),
    ("massif.*xtree-memory", "desc: (none)\ncmd: ./mill\ntime_unit: i\n#---\nsnapshot=0\n"),
    ("flame graph SVG", '<?xml version="1.0"?>\n<svg>\n<text>Flame Graph</text>\n</svg>\n'),
    ("GHC.*inferno", "\tMon May  6 07:08 2024 Time and Allocation Profiling Report  (Final)\n\n" +
     "MAIN   MAIN   <built-in>   120   0   0.0   0.1   100.0  100.0\n" * 9),
    ("importtime", "import time: self [us] | cumulative | imported package\n" +
     "import time:       310 |        420 |   codecs\n" * 9),
    ("perf's -D", "0x108 [0x50]: event: 69\n.\n. ... raw event: size 80 bytes\n"
     ".  0000:  45 00 00 00 00 00 50 00  E.....P.\n"),
    ("perf report", "# Samples: 9  of event 'cycles'\n#\n    90.00%  mill  mill  [.] grind\n"),
    ("pprof -raw", "PeriodType: cpu nanoseconds\nPeriod: 1000\nSamples:\nsamples/count\n" +
     "          4   40000000: 1 2 3 \n" * 9),
    ("DTrace output without stacks", "CPU     ID      FUNCTION:NAME\n  0   1204     read:entry\n"),
    ("bpftrace output without stacks", "Attaching 1 probe...\n@[mill]: 12\n@[oven]: 3\n"),
    ("Go profile.*debug=1", "goroutine profile: total 3\n3 @ 0x43a1b6 0x4067cc\n"),
    ("V8 heap snapshot", json.dumps({"snapshot": {"meta": {"node_fields": []}}, "nodes": []})),
]

NO_PROFILES = {
    "memory table": "Total:        16384000 kB\nFree:            812344 kB\n",
    "labels and values": "batch: 63\nhigh: 378\ncount: 12\n",
    "aligned counters": "InReceives                  \t120\nInErrors                    \t3\n",
    "columns": "cpu0 120 4 77 9000\ncpu1 130 2 71 9100\n",
    "coverage": "mode: set\n" + "mill/a.go:5.16,7.2 1 1\n" * 20,
    "log": "2024-05-06 07:08:09 status installed mill:amd64 1.2\n" * 20,
    "access log": '10.0.0.1 - - [10/Oct/2020:13:55:36] "GET /a;id=1 HTTP/1.1" 200 2326\n' * 5,
    "coloured log": "\033[0;32mINFO\033[0m request done status 200\n" * 5,
    "log with modules": "INFO [mill::main] served request in 23\n" * 5,
    "system log": "May  6 07:08:09 host mill[3]: path a;b took 12\n" * 5,
    "routes": "fe80::1 dev eth0 metric 256\nfe80::/64 dev eth1 metric 1024\n",
    "table with semicolons": "name;date;v\nbob;2020-01-01 10\nal;2020-01-02 11\n",
    "loop": "for(i=0;i<3;i++) x += 2\n",
    "logger": "INFO:root: started\n" * 20,
    "log with times": "0.125: [GC pause 12M->3M]\n" * 20,
    "changelog": "Version 1.2:\n  faster\nVersion 1.1:\n  smaller\n",
    "settings": "# The port.\n# Any will do.\nPort 22\n",
    "settings like callgrind's": "version: 1\nevents: push\n",
    "assembly": "start:\n\tadd r1, r2\n\tdec r1\n",
    "source": "int a = 1; // step 1\nint b = 2; // step 2\n",
    "one line of JSON": '{"name": "mill", "size": 12, "tags": ["a"]}\n',
    "JSON with profiles": '{"profiles": {"debug": {"port": 80}}}',
    "JSON with functions": '{"functionName": "resize", "memory": 128}',
    "one long line": "var a=1;" * 40000,
}


class Refusals(ReadingCase):
    def test_known_formats_are_named(self):
        for message, contents in FOREIGN:
            with self.subTest(message):
                path = self.write("profile", contents)
                self.assertRegex(self.stacktop("report", path, status=1).stderr,
                                 f"looks like .*{message}")

    def test_our_own_flame_graph_is_named(self):
        self.stacktop("export", self.write("in", samples.FOLDED), "-o", "out.svg")
        self.assertIn("flame graph SVG", self.stacktop("report", "out.svg", status=1).stderr)

    def test_other_text_is_unknown(self):
        for name, text in NO_PROFILES.items():
            with self.subTest(name):
                self.assert_refused(text, "unknown format")

    def test_the_keys_or_fields_of_a_format_are_not_enough(self):
        self.assert_refused('{"shared": {"frames": []}}', "no profiles")
        self.assert_refused('{"nodes": [{"functionName": "resize"}]}', "neither samples")
        self.assert_refused('{"nodes": [{"id": 1}], "timeDeltas": []}', "no functions")
        self.assert_refused(samples.message((6, b""), (6, b"a"), (6, b"b")), "no sample types")

    def test_a_good_start_does_not_excuse_the_rest(self):
        for start in ("a;b 1\n", "t 1 1.0: 5 cycles:\n\t10 f (/t)\n\n", "\t10 f (/t)\n\n",
                      "events: Ir\nfn=f\n1 2\n"):
            with self.subTest(start):
                text = start * (300000 // len(start)) + "not so\n" * 100000
                self.assert_refused(text, "lines are not .*not so")
                piped = self.stacktop("export", "-", input=gzip.compress(text.encode()),
                                      text=False, status=1)
                self.assertEqual(piped.stdout, b"")

    def test_a_few_stray_lines_may_outnumber_a_short_profile(self):
        for text in ("a;b 5\n", "t 1 1.0: 5 cycles:\n"):
            document = self.document("Starting up\nAll set\nGoing on\n" + text)
            self.assertEqual(document["events"][0]["weight"], 5)

    def test_the_signs_of_another_format_may_be_stray_lines(self):
        document = self.document("import time: 3 | 4 | codecs\n" + "a;b 5\n" * 3)
        self.assertEqual(document["events"][0]["weight"], 15)

    def test_a_message_among_stacks_is_skipped(self):
        for line in ("Error: connection refused on port 8080", "listening on port 80"):
            path = self.write("in", f"main;a 10\nWeb Content 5\n{line}\nmain;b 20\n")
            done = self.stacktop("export", path)
            self.assertCountEqual(done.stdout.splitlines(),
                                  ["main;a 10", "Web Content 5", "main;b 20"])
            self.assertIn("skipped 1 line", done.stderr)

    def test_the_name_or_the_option_is_evidence_of_folded_text(self):
        text = "GC Thread 5\nWeb Content 10\noperator new 20\n"
        for name, flags in (("a.folded", ()), ("a.collapsed", ()), ("a", ("--format", "folded"))):
            self.assertEqual(self.stacktop("export", self.write(name, text), *flags).stdout, text)
            self.stacktop("export", self.write(name, NO_PROFILES["access log"]), *flags, status=1)

    def test_functions_without_callers_are_folded_text(self):
        names = ["main", "operator new(unsigned long)", "load (a.py:3)", "0x4011a6", "[unknown]"]
        self.assert_self(self.event("".join(f"{name} 2\n" for name in names)),
                         dict.fromkeys(names, 2))
