"""Cut and damaged files give a result or a clear error, in bounded time and memory.

STACKTOP_TEST_ALL_DAMAGE=1 tries every file of the corpus cut at 20 points, and with bytes flipped
in 20 ways. Otherwise a fixed few of those trials run.
"""

import json
import os
import random
import resource
from decimal import Decimal

import samples
from harness import SOURCE, need_corpus
from harness.machine import IS_SANITIZED
from harness.reading import ReadingCase

POINTS = 20
MOST_CPU_SECONDS = 5
MOST_BYTES = 1 << 30


def cap_resources():
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))


def damaged(data, trial):
    """Trials below POINTS cut the data; the others flip bytes, half of them near its start."""
    if trial < POINTS:
        return data[:len(data) * (trial + 1) // (POINTS + 1)]
    dice = random.Random(trial * len(data))
    copy = bytearray(data)
    reach = len(data) if trial % 2 else min(len(data), 2048)
    for _ in range(dice.choice([1, 4, 32])):
        copy[dice.randrange(reach)] ^= dice.choice([0xff, 1 << dice.randrange(8)])
    return bytes(copy)


class Damage(ReadingCase):
    def check(self, data):
        done = self.stacktop("report", "--format", "json", self.write("damaged", data), status=None,
                             preexec_fn=cap_resources)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotRegex(done.stderr, "out of memory|Sanitizer|runtime error")
        if done.returncode == 1:
            self.assertRegex(done.stderr, "(?m)^stacktop: .+; .+")
            return
        for event in json.loads(done.stdout, parse_float=Decimal)["events"]:
            self.assertEqual(sum(row["self"] for row in event["functions"]), event["weight"])

    def check_files(self, files, trials_each):
        for name, data in files:
            trials = range(2 * POINTS)
            if not os.environ.get("STACKTOP_TEST_ALL_DAMAGE"):
                trials = random.Random(name).sample(trials, trials_each)
            for trial in trials:
                with self.subTest(name, trial=trial):
                    self.check(damaged(data, trial))

    def test_our_own_samples(self):
        self.check_files(samples.FILES.items(), 10)

    def test_corpus(self):
        paths = sorted(path for path in need_corpus().glob("*/*") if path.is_file())
        self.assertTrue(paths)
        self.check_files(((path.name, path.read_bytes()) for path in paths), 2)

    def test_cases_that_fuzzing_found(self):
        paths = sorted((SOURCE / "tests/fuzz/cases").glob("*/*"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(str(path.relative_to(SOURCE))):
                self.check(path.read_bytes())
