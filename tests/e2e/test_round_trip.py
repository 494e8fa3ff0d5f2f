"""Random profiles with awkward names, written in each format and read back."""

import collections
import csv
import io
import random
import re
from xml.etree import ElementTree

import samples
from harness.reading import ReadingCase

SEEDS = range(8)
PIECES = ["main", "a b", "7", " 42", "0x1f", "+0x10", "(", ")", " (x)", "[k]", "<T, U>", "::", "#",
          "\"", "'", "\\", "&lt", "%s", "=", "fn=", "(1)", ": ", "1.5:", "größe", "計算", "𝛑", "/",
          "{", "}", ",", "*", "-", "$ ", "Warning:", "->", "@", "|"]


def awkward_name(dice):
    return "".join(dice.choices(PIECES, k=dice.randint(1, 4))).strip()


def random_stacks(seed, recursive=True):
    dice = random.Random(seed)
    names = [awkward_name(dice) for _ in range(25)]
    stacks = collections.Counter()
    for _ in range(dice.choice([1, 3, 60])):
        frames = dice.choices(names, k=dice.randint(0, 7))
        root = "r" + dice.choice(names)  # folded text changes a root that starts like a comment
        stack = ";".join([root, *(frames if recursive else sorted(set(frames)))])
        stacks[stack] += dice.randint(1, 10**dice.randint(0, 13))
    return stacks


def as_pprof(stacks):
    return samples.pprof(["cpu/nanoseconds"], [(stack, [stacks[stack]]) for stack in stacks])


def costs(event):
    return {row["name"]: (row["self"], row["total"]) for row in event["functions"]}


def costs_of_stacks(stacks):
    own, total = collections.Counter(), collections.Counter()
    for stack, weight in stacks.items():
        frames = stack.split(";")
        own[frames[-1]] += weight
        total.update(dict.fromkeys(frames, weight))
    return {name: (own[name], total[name]) for name in total}


def path_weights(stacks):
    """The weight of each node of the call tree, its root too."""
    paths = collections.Counter()
    for stack, weight in stacks.items():
        frames = tuple(stack.split(";"))
        paths.update({frames[:depth]: weight for depth in range(len(frames) + 1)})
    return paths.values()


class RoundTrip(ReadingCase):
    def rewritten(self, contents, name):
        self.stacktop("export", self.write("source", contents), "-o", name)
        return (self.dir / name).read_bytes()

    def check_stacks(self, name):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                stacks = random_stacks(seed)
                found = self.stacks(self.rewritten(as_pprof(stacks), name))
                self.assertEqual({stack.rstrip(): found[stack] for stack in found}, dict(stacks))

    def check_kinds_of_frame(self, name):
        """Kernel, inlined and JIT frames, markers and fractions."""
        self.assertEqual(self.stacks(self.rewritten(samples.FOLDED, name)),
                         self.stacks(samples.FOLDED))

    def check_threads_and_counts(self, name):
        before = next(iter(self.events(samples.SCRIPT).values()))
        after = next(iter(self.events(self.rewritten(samples.SCRIPT, name)).values()))
        for key in ("unit", "samples", "weight", "threads"):
            self.assertEqual(after[key], before[key])
        self.assertEqual(costs(after), costs(before))

    def check(self, name):
        self.check_stacks(name)
        self.check_kinds_of_frame(name)
        self.check_threads_and_counts(name)

    def test_folded(self):
        self.check_stacks("out.folded")
        self.check_kinds_of_frame("out.folded")

    def test_pprof(self):
        self.check("out.pb.gz")

    def test_speedscope(self):
        self.check("out.speedscope.json")

    def test_recording(self):
        self.check("out.prof")

    def test_perf_script(self):
        self.check("out.script")

    def test_the_formats_that_are_only_written_agree_with_the_stacks(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                stacks = {stack: 1 + weight % 10 for stack, weight in random_stacks(seed).items()}
                source = samples.pprof(["n/count"], [(stack, [stacks[stack]]) for stack in stacks])
                self.assertEqual(costs(self.event(source)), costs_of_stacks(stacks))
                table = self.stacktop("report", "--format", "csv", "profile").stdout
                self.assertCountEqual([(int(row["self"]), int(row["total"]))
                                       for row in csv.DictReader(io.StringIO(table))],
                                      costs_of_stacks(stacks).values())
                titles = ElementTree.fromstring(self.rewritten(source, "out.svg")).iterfind(
                    ".//{*}g/{*}title")
                self.assertCountEqual([int(re.search(r"\((\d+) [^(]*$", title.text)[1])
                                       for title in titles], path_weights(stacks))

    def test_callgrind(self):
        """A call graph holds every self cost, and without recursion every total too."""
        for seed in SEEDS:
            with self.subTest(seed=seed):
                source = as_pprof(random_stacks(seed, recursive=seed % 2))
                before = self.event(source)
                after = self.event(self.rewritten(source, "out.callgrind"))
                self.assertEqual((after["name"], after["unit"]), ("cpu", "nanoseconds"))
                self.assert_self(after, {row["name"]: row["self"] for row in before["functions"]
                                         if row["self"]})
                if seed % 2 == 0:
                    self.assertEqual(costs(after), costs(before))

    def test_callgrind_keeps_a_call_graph(self):
        self.assertEqual(costs(self.event(self.rewritten(samples.CALLGRIND, "out.callgrind"))),
                         costs(self.events(samples.CALLGRIND)["Ir"]))
