"""Public profiles from other projects, against values that other tools computed for them."""

import collections
import csv
import re
from decimal import Decimal

from harness import Case, need_corpus

NANOSECONDS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 1000, "us": 1000}

# The peer that wrote these outputs loses the last sample unless a blank line follows it.
ONE_SAMPLE_SHORT = ("dd-stacks", "iperf", "java-stacks-01", "mirageos", "numa")


class ExpectedValues(Case):
    def files(self, kind):
        """Each file of a format, with its rows of the table."""
        corpus = need_corpus()
        rows = collections.defaultdict(list)
        with open(corpus / "EXPECTED.tsv", newline="", encoding="utf-8") as table:
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["format"] == kind:
                    rows[corpus / row["file"]].append(row)
        self.assertTrue(rows)
        return rows.items()

    def check(self, event, row, scale=1):
        def assert_weight(weight, text):
            self.assertAlmostEqual(Decimal(str(weight)), Decimal(text) * scale,
                                   delta=1 if scale == 10**9 else 0)
        assert_weight(event["weight"], row["total_weight"])
        if row["samples"] != "-":
            self.assertEqual(event["samples"], int(row["samples"]))
        if row["top_self_function"] != "-":
            assert_weight(event.self_weights()[row["top_self_function"]], row["top_self_weight"])
            assert_weight(max(event.self_weights().values()), row["top_self_weight"])

    def check_format(self, kind, has_units=False):
        for path, rows in self.files(kind):
            with self.subTest(path.name):
                events = self.report(path)
                for row in rows:
                    name, unit = (row["event"] + "/").split("/")[:2] if has_units else \
                        (row["event"], "")
                    matches = [event for event in events if event["name"] == name]
                    self.assertEqual(len(matches), 1, [event["name"] for event in events])
                    self.check(matches[0], row, NANOSECONDS.get(unit, 1))
                    if "default type" in row["oracle"]:
                        self.assertIs(matches[0], events[0])

    def test_perf_script(self):
        self.check_format("perf-script")

    def test_folded(self):
        self.check_format("folded")

    def test_perf_data(self):
        self.check_format("perf-data")

    def test_callgrind(self):
        self.check_format("callgrind")

    def test_pprof(self):
        self.check_format("pprof", has_units=True)

    def test_cpuprofile(self):
        self.check_format("cpuprofile", has_units=True)

    def test_speedscope(self):
        for path, rows in self.files("speedscope"):
            for row in rows:
                with self.subTest(path.name, profile=row["event"]):
                    thread, unit = re.fullmatch(r"#\d+ (.*) \[(\w+)\]", row["event"]).groups()
                    name = "time" if unit in NANOSECONDS else "count" if unit == "none" else unit
                    only = ["--comms", thread] if row["total_weight"] != "0" else []
                    events = {event["name"]: event for event in self.report(*only, path)}
                    self.check(events[name], row, NANOSECONDS.get(unit, 1))

    def test_clean_files_give_no_warning(self):
        for kind in ("perf-script", "folded", "speedscope", "cpuprofile"):
            for path, _ in self.files(kind):
                with self.subTest(path.name):
                    self.assertEqual(self.stacktop("export", "--format", "folded", path).stderr, "")


def tidy(frame):
    """What is left of a name when the peers' habits of shortening and marking are undone."""
    frame = re.sub(r"_\[[kij]\]$|\(anonymous namespace\)", "", frame)
    frame = re.sub(r"\$[A-Za-z0-9]+\$|::h[0-9a-f]{16}", "", frame)  # Rust's escapes and hashes
    return re.sub(r"^L|[\W_]", "", frame.split("(")[0])


def shapes(lines):
    """Each stack below its thread name, with tidied names, and its weight."""
    weights = collections.Counter()
    for stack, weight in lines:
        weights[tuple(map(tidy, stack[1:]))] += weight
    return weights


class StoredOutputs(Case):
    def test_stacks_equal_those_of_the_source_projects(self):
        folder = need_corpus() / "perf-script"
        stored = sorted((folder / "expected").glob("*.folded"))
        self.assertTrue(stored)
        for path in stored:
            with self.subTest(path.name):
                source = folder / (path.name.split(".")[0] + ".txt")
                names = [event["name"] for event in self.report(source)]
                ours = collections.Counter()
                for name in names if "single-line" in path.name else names[:1]:
                    ours += shapes(self.folded("--event", name, source).stacks.items())
                lines = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
                theirs = shapes((stack.split(";"), int(weight)) for stack, weight in lines)
                self.assertEqual(theirs - ours, {})
                is_short = any(part in path.name for part in ONE_SAMPLE_SHORT)
                self.assertEqual(len(ours - theirs), int(is_short))
