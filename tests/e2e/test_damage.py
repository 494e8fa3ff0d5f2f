"""Cut and damaged files give a result or a clear error, in bounded time and memory.

STACKTOP_TEST_ALL_DAMAGE=1 tries every file of the corpus cut at 20 points, and with bytes flipped
in 20 ways. Otherwise a fixed few of those trials run.
"""

import os
import random

import samples
from harness import SOURCE, need_corpus
from harness.reading import CappedCase

POINTS = 20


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


class Damage(CappedCase):
    MOST_CPU_SECONDS = 5

    def check_files(self, files, trials_each):
        for name, data in files:
            trials = range(2 * POINTS)
            if not os.environ.get("STACKTOP_TEST_ALL_DAMAGE"):
                trials = random.Random(name).sample(trials, trials_each)
            for trial in trials:
                with self.subTest(name, trial=trial):
                    self.assert_survives(damaged(data, trial))

    def test_our_own_samples(self):
        self.check_files(samples.FILES.items(), 10)

    def test_corpus(self):
        paths = sorted(path for path in need_corpus().glob("*/**/*") if path.is_file())
        self.assertTrue(paths)
        self.check_files(((path.name, path.read_bytes()) for path in paths), 2)

    def test_cases_that_fuzzing_found(self):
        paths = sorted((SOURCE / "tests/fuzz/cases").glob("*/*"))
        paths = [path for path in paths if not path.read_bytes().startswith(b"\x7fELF")]
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(str(path.relative_to(SOURCE))):
                self.assert_survives(path.read_bytes())
