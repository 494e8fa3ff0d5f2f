"""`stacktop annotate` and the Annotate view, on a loop with one costly line."""

import os
import re
import shutil
from unittest import SkipTest

from harness import SOURCE, Case, need_sampling, need_tool

PROGRAM = SOURCE / "tests/programs/known_calls.c"
INSTRUCTION = re.compile(r"^ *[\d.]+% +[\d.]+% +(\d+) +>? *([0-9a-f]+): ", re.M)


def line_of(comment):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if f"/* {comment} */" in text)


class Annotate(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        if "+capstone" not in self.stacktop("--version").stdout:
            raise SkipTest("built without capstone")

    def build(self, *flags):
        (self.dir / "src").mkdir(exist_ok=True)
        shutil.copy2(PROGRAM, self.dir / "src")
        self.command(need_tool("gcc"), *flags, "-o", "app", "src/known_calls.c")

    def make_recording(self, *flags):
        self.build(*flags)
        self.stacktop("record", "-o", "app.prof", "--", "./app", "200")

    def annotate(self, function, *options):
        return self.stacktop("annotate", "app.prof", function, "--stdio", *options).stdout

    def test_the_costly_line_is_the_hottest(self):
        for level in ("-O0", "-O2"):
            self.make_recording("-g", level)
            self.assertIn(f"Hottest line: known_calls.c:{line_of('costly line')} ",
                          self.annotate("inner_inline"))
            outer = self.annotate("leaf")
            self.assertIn(f"Hottest line: known_calls.c:{line_of('calls inner_inline')} ", outer)
            self.assertIn(f"inlined inner_inline:{line_of('costly line')}", outer)

    def test_a_call_has_total_cost_but_none_of_its_own(self):
        self.make_recording("-g", "-O2")
        self_share, total = re.search(r"([\d.]+)% +([\d.]+)% .* (?:call|bl).*<leaf>",
                                      self.annotate("middle")).groups()
        self.assertLess(float(self_share), 5)
        self.assertGreater(float(total), 95)

    def test_counts_equal_those_of_perf_annotate(self):
        need_tool("objdump")
        for flags in (["-O0", "-no-pie"], ["-O2"]):
            self.build("-g", *flags)
            self.command(need_tool("perf"), "record", "-No", "perf.data", "-e", "cpu-clock:u",
                         "./app", "200")
            symbol = re.search(r" t (leaf\S*)", self.command("nm", "app").stdout)[1]
            theirs = self.command(need_tool("perf"), "annotate", "--stdio", "-ns", symbol).stdout
            expected = {address: int(count) for count, address in
                        re.findall(r"^ +([1-9]\d*) +: +([0-9a-f]+): ", theirs, re.M)}
            ours = self.stacktop("annotate", "perf.data", symbol, "--stdio").stdout
            self.assertGreater(sum(expected.values()), 100, theirs)
            self.assertEqual({address: int(count) for count, address in INSTRUCTION.findall(ours)},
                             expected)

    def test_source_that_is_newer_moved_or_gone(self):
        self.make_recording("-g", "-O2")
        self.assertNotIn("Note:", self.annotate("leaf"))
        later = (self.dir / "app").stat().st_mtime + 10
        os.utime(self.dir / "src/known_calls.c", (later, later))
        self.assertIn("source is newer than the binary", self.annotate("leaf"))

        (self.dir / "src").rename(self.dir / "moved")
        text = self.annotate("leaf")
        self.assertIn(f"source not found: {self.dir}/src/known_calls.c", text)
        self.assertRegex(text, rf"% +\d+ +{line_of('calls inner_inline')}\n")
        self.assertTrue(INSTRUCTION.search(text))
        self.assertIn("/* calls inner_inline */",
                      self.annotate("leaf", "--source-map", f"{self.dir}/src={self.dir}/moved"))

    def test_a_rebuilt_binary_is_not_disassembled(self):
        self.make_recording("-g", "-O2")
        self.build("-g", "-O0")
        text = self.annotate("leaf")
        self.assertIn("has changed since it was run", text)
        self.assertNotIn("div", text.split("Instruction")[1])

    def test_refusals(self):
        self.make_recording("-O2")
        self.assertIn("build app with -g", self.annotate("leaf"))
        self.assertIn("did you mean leaf", self.stacktop("annotate", "app.prof", "leef",
                                                         status=1).stderr)
        self.write("plain.folded", "main.main;main.prof 5\n")
        self.assertIn("neither addresses nor lines",
                      self.stacktop("annotate", "plain.folded", "main.prof", status=1).stderr)
        self.assertIn("leaf in app", self.stacktop("annotate", "leaf", "-i", "app.prof").stdout)

    def test_the_view_follows_calls_and_jumps_and_comes_back(self):
        self.make_recording("-g", "-O2")
        screen = self.screen("annotate", "app.prof", "middle")
        screen.wait(r"^>.*calls leaf")
        screen.press("Enter")
        screen.wait(r"^>.*calls inner_inline")
        screen.press("Enter")
        screen.wait(r"^>.*costly line")
        screen.press("Tab")
        hottest = re.search(r"^>.*", screen.wait(r"^>.*% +\d+ +\d+ .? *[0-9a-f]{4} "), re.M)[0]
        screen.press("n")
        screen.wait(lambda text: hottest not in text)
        screen.press("Escape", "Escape")
        screen.wait(r"^>.*calls leaf")
        screen.press("Escape")
        screen.wait("Children")
