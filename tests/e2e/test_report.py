"""The text, JSON and CSV reports."""

import csv
import io

from harness import Case

SAMPLES = """\
web 10/10 [000] 1.000: 600 cycles:
\tffffffff81000010 ksys_write ([kernel.kallsyms])
\t20 write (/lib/libc.so)
\t30 main (/bin/web)

pool 10/11 [001] 2.000: 300 cycles:
\t40 parse (/bin/web)
\t30 main (/bin/web)

pool 10/11 [001] 3.000: 100 cycles:
\t50 hash (/bin/web)
\t44 parse (/bin/web)
\t30 main (/bin/web)

pool 10/11 [001] 3.000: 7 page-faults:
\t40 parse (/bin/web)
"""


def fields(row, keys):
    return [row[key] for key in keys.split()]


class Reports(Case):
    def setUp(self):
        super().setUp()
        self.write("in", SAMPLES)

    def selves(self, *flags):
        rows = self.report("in", *flags)[0]["functions"]
        return {row["name"]: row["self"] for row in rows if row["self"]}

    def test_json_lists_every_event_thread_and_function(self):
        cycles, faults = self.report("in")
        self.assertEqual(fields(cycles, "name samples weight lost truncated"),
                         ["cycles", 3, 1000, 0, 0])
        self.assertEqual([fields(row, "pid tid name weight") for row in cycles["threads"]],
                         [[10, 10, "web", 600], [10, 11, "pool", 400]])
        self.assertEqual(fields(cycles["functions"][1], "name module self total self_samples"),
                         ["parse", "web", 300, 400, 1])
        self.assertEqual(len(cycles["functions"]), 5)
        self.assertEqual(faults["weight"], 7)

    def test_selecting_flags(self):
        for flags, expected in [
                (["--event", "page-faults"], {"parse": 7}),
                (["--time", "0.5,1.5"], {"parse": 300}),
                (["--tid", "10"], {"ksys_write": 600}),
                (["--comms", "pool"], {"parse": 300, "hash": 100}),
                (["--dsos", "libc.so", "-K"], {"write": 600}),
                (["-U"], {"ksys_write": 600, "[user]": 400}),
                (["--sort", "comm"], {"web": 600, "pool": 400}),
                (["--percent-limit", "35", "--no-children"], {"ksys_write": 600})]:
            with self.subTest(flags):
                self.assertEqual(self.selves(*flags), expected)

    def test_text_has_a_summary_rows_and_call_graphs(self):
        text = self.stacktop("report", "in", "--stdio").stdout
        self.assertRegex(text, r"# Hotspots: +60.0% +600 +ksys_write")
        self.assertIn("Event 'cycles': 3 samples, weight 1000", text)
        self.assertRegex(text, r" 40.00% +30.00% +300 +1 +web +\[\.\] parse\n")
        callees = self.stacktop("report", "-i", "in", "-g").stdout
        self.assertRegex(callees, r"main\n +\|-- +60.00% write\n +\| +ksys_write\n"
                                  r" +`-- +40.00% parse\n +`-- +10.00% hash\n")
        callers = self.stacktop("report", "-i", "in", "-g", "--no-children", "-scomm,sym").stdout
        self.assertRegex(callers, r"pool +\[\.\] hash\n +`-- +10.00% parse\n +main\n")

    def test_health_never_rounds_up_to_all(self):
        self.write("cut", "main;work 99999\n[truncated];work 1\n")
        self.assertIn("stacks 99.9% complete", self.stacktop("report", "cut").stdout)
        self.write("unnamed", SAMPLES * 100 + "web 10/10 4.0: 1 cycles:\n\t9 [unknown] (/a)\n")
        self.assertIn("names 99%", self.stacktop("report", "unnamed").stdout)

    def test_names_stay_text(self):
        self.write("odd", b'=SUM(A1);\x1b[31mred;say "a,b";bad\xff;@x 1\n')
        for output in ("text", "json", "csv"):
            text = self.stacktop("report", "odd", "--format", output, text=False).stdout.decode()
            self.assertNotIn("\x1b", text)
        names = {row["name"] for row in csv.DictReader(io.StringIO(text))}
        self.assertEqual(names, {"'=SUM(A1)", "?[31mred", 'say "a,b"', "bad?", "'@x"})

    def test_weights_past_double_precision_are_exact(self):
        self.write("big", "a 9007199254740993\nb 2\n")
        self.assertEqual(self.report("big")[0]["weight"], 9007199254740995)
