"""Files made on the spot by other profilers, against those profilers' own reports."""

import collections
import glob
import itertools
import json
import os
import re
import shutil

import samples
from harness import build_program, need_sampling, need_tool, run_alone
from harness.reading import ReadingCase

LOOPS = 8_000_000  # a few tenths of a second in graph.c

GO_PROGRAM = """\
package main

import ("os"; "runtime/pprof"; "sort"; "time")

func shuffle(items []int) { for i := range items { items[i] = i * 7919 % 10007 } }

func main() {
    out, _ := os.Create("cpu.pprof")
    pprof.StartCPUProfile(out)
    items := make([]int, 20000)
    for start, i := time.Now(), 0; i < 100 || time.Since(start) < 300*time.Millisecond; i++ {
        shuffle(items)
        sort.Ints(items)
    }
    pprof.StopCPUProfile()
}
"""

NODE_PROGRAM = """\
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function churn() { let text = ''; for (let i = 0; i < 3e5; i++) text += i; return text.length; }
for (const end = Date.now() + 250; Date.now() < end;) fib(25);
churn();
"""


def by_name(event, column):
    weights = collections.Counter()
    for row in event["functions"]:
        weights[re.sub(r"@[\w/-]+\.c$", "", row["name"])] += row[column]
    return +weights


class Peers(ReadingCase):
    def test_callgrind(self):
        self.command(need_tool("valgrind"), "--tool=callgrind", "--callgrind-out-file=out",
                     "--dump-instr=yes", "--collect-jumps=yes", build_program("graph.c", "-O0"))
        event = self.event((self.dir / "out").read_bytes())

        def annotated(*options):
            text = self.command(need_tool("callgrind_annotate"), "--threshold=100", "--auto=no",
                                "--show-percs=no", *options, "out").stdout
            costs = collections.Counter()
            for cost, name in re.findall(r"^ *([\d,]+) +\S*?:(.*?)(?: \[.*\])?$", text, re.M):
                costs[name] += int(cost.replace(",", ""))
            return costs
        self.assertEqual(by_name(event, "self"), annotated())
        inclusive = annotated("--inclusive=yes")
        for name in ("main", "thrice", "ping", "shared_work"):
            self.assertEqual(event.weight(name), inclusive[name], name)

    def test_gprof(self):
        for flags in (["-fPIE", "-pie"], ["-no-pie"]):
            with self.subTest(flags):
                program = build_program("graph.c", "-O0", "-pg", *flags)
                self.command(program, LOOPS)
                text = self.command(need_tool("gprof"), "-b", program).stdout
                events = {event["name"]: event for event in self.report(program, "gmon.out")}
                self.assert_self(events["calls"],
                                 {"shared_work": 5, "ping": 3, "pong": 2, "thrice": 1})
                self.assertGreater(events["cpu"]["weight"], 0)
                rows = re.findall(r"^\[\d+\] +[\d.]+ +([\d.]+) +([\d.]+) +[\d+]* +(\w+) [\[<]",
                                  text, re.M)
                self.assertLessEqual({"main", "thrice", "ping"}, {name for _, _, name in rows})
                for own, children, name in rows:  # printed to 0.01 s
                    self.assertAlmostEqual(events["cpu"].weight(name, "self") / 1e9, float(own),
                                           delta=0.006, msg=text)
                    self.assertAlmostEqual(events["cpu"].weight(name) / 1e9,
                                           float(own) + float(children), delta=0.011, msg=text)

    def test_gmon_finds_its_program_or_asks_for_it(self):
        program = build_program("graph.c", "-O0", "-pg", "-no-pie")
        self.command(program)
        data = (self.dir / "gmon.out").read_bytes()
        shutil.copy(build_program("graph.c", "-O0"), self.dir / "a.out")
        self.assert_refused(data, "program that wrote it is not beside it")
        self.assertIn("do not fit", str(self.document(data, "--binary", "a.out")["warnings"]))
        shutil.copy(program, self.dir / "tool")
        self.assertEqual(self.stacks(data, "--event", "calls")["shared_work"], 5)
        shutil.copy(program, self.dir / "twin")
        self.assert_refused(data, "several programs")

    def test_gperftools(self):
        run_alone()
        libraries = glob.glob("/usr/lib/*/libprofiler.so.0")
        if not libraries:
            self.skipTest("gperftools' libprofiler is not installed")
        program = build_program("graph.c", "-O0")
        self.command(program, LOOPS, env={"LD_PRELOAD": libraries[0], "CPUPROFILE": "out"})
        text = self.command(need_tool("google-pprof"), "--text", "--no-auto-signal-frm", program,
                            "out").stdout
        event = self.report("--event", "samples", "out")[0]
        self.assertEqual(event["weight"], int(re.search(r"Total: (\d+)", text)[1]))
        rows = re.findall(r"^ *(\d+) +\S+ +\S+ +(\d+) +\S+ (main|thrice|p[io]ng|shared_work)$",
                          text, re.M)
        self.assertIn("shared_work", [name for _, _, name in rows])
        for own, total, name in rows:
            self.assertEqual((event.weight(name, "self"), event.weight(name)),
                             (int(own), int(total)), name)
        self.assertNotIn("newer", self.stacktop("report", "--stdio", "out").stderr)
        os.utime(self.dir / "out", (0, 0))
        self.assertIn("is newer than the profile", self.stacktop("report", "--stdio", "out").stderr)

    def test_code_whose_file_offset_differs_from_its_address(self):
        need_tool("ld.lld")
        program = build_program("graph.c", "-O0", "-fPIE", "-pie", "-fuse-ld=lld")
        segments = self.command(need_tool("readelf"), "-lW", program).stdout
        offset, address = (int(word, 16) for word in
                           re.search(r"LOAD +(\S+) +(\S+).* R E", segments).groups())
        self.assertNotEqual(offset, address)
        symbols = self.command(need_tool("nm"), program).stdout
        thrice = int(re.search(r"(\w+) t thrice", symbols)[1], 16)
        base, page = 0x7e0000000000, ~0xfff
        start = base + (address & page)
        mapping = f"{start:x}-{start + 0x4000:x} r-xp {offset & page:08x} 08:01 5 {program}\n"
        data = samples.gperftools([(1, [base + thrice + 8])], mapping)
        self.assertEqual(self.stacks(data, "--event", "samples"), {"thrice": 1})

    def test_go(self):
        run_alone()
        self.write("main.go", GO_PROGRAM)
        self.go("run", "main.go")
        text = self.go("tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0",
                       "cpu.pprof").stdout
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)", text, re.M)
        event = self.report("--event", "samples", "cpu.pprof")[0]
        self.assertGreater(event["weight"], 0)
        self.assertEqual(by_name(event, "self"), {name: int(own) for own, _, name in rows if
                                                  own != "0"})
        self.assertEqual(by_name(event, "total"), {name: int(total) for _, total, name in rows})

    def test_node(self):
        """node prints no report, so the samples in its file are counted here."""
        self.command(need_tool("node"), "--cpu-prof", "--cpu-prof-name=out",
                     self.write("main.js", NODE_PROGRAM))
        text = (self.dir / "out").read_text()
        profile = json.loads(text)
        names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
        counts = collections.Counter(names[node] for node in profile["samples"])
        events = self.events(text)
        self.assertEqual(events["samples"]["weight"], len(profile["samples"]))
        self.assertGreater(counts["fib"], 0)
        for name in ("fib", "churn", "(garbage collector)"):
            self.assertEqual(events["samples"].weight(name, "self"), counts[name])
        latest = max(itertools.accumulate(profile["timeDeltas"]))  # some deltas can be negative
        self.assertEqual(events["time"]["weight"], 1000 * latest)

    def test_perf_script(self):
        need_sampling()
        perf = need_tool("perf")
        self.command(perf, "record", "-e", "cpu-clock", "-g", "-N", "-o", "perf.data",
                     build_program("graph.c", "-O0"), LOOPS // 4)
        text = self.command(perf, "report", "--stdio", "--no-children", "-g", "none", "-F",
                            "sample,sym").stdout
        theirs = dict(re.findall(r"^ *(\d+) +\[\.\] (ping|shared_work) *$", text, re.M))
        self.assertIn("shared_work", theirs.values())
        for fields in (["-F", "+pid"], ["-G"], ["-F", "ip,sym"], ["-F", "comm,period,ip,sym,dso"]):
            with self.subTest(fields):
                event = self.event(self.command(perf, "script", *fields).stdout)
                for count, name in theirs.items():
                    self.assertEqual(event.weight(name, "self_samples"), int(count))
