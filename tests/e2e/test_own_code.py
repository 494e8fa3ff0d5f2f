"""From the library's hot functions to the user's own, in a real C++ program."""

import re

from harness import Case, build_program, need_sampling


class OwnCode(Case):
    def test_library_time_goes_to_the_functions_that_caused_it(self):
        need_sampling()
        recording = self.dir / "shop.prof"
        program = build_program("library_heavy.cc", "-g")
        truth = float(self.stacktop("record", "-o", recording, "--", program).stdout)

        whole, mine = self.folded(recording), self.folded("--mine", recording)
        self.assertEqual(mine.total, whole.total)
        copying = sum(weight for stack, weight in mine.stacks.items()
                      if stack[-1].startswith("shop::copy_stock"))
        # Some 300 samples or more have a standard error under 3 points.
        self.assertAlmostEqual(copying / mine.total, truth, delta=0.15)

        text = self.stacktop("report", "--mine", "--no-children", recording).stdout
        self.assertEqual(set(re.findall(r"\[\.\] (.*)", text)[:2]),
                         {"shop::copy_stock", "shop::index_prices"})

        focused = self.folded("--focus", "shop::copy_stock", recording)
        self.assertGreaterEqual(focused.total, copying)
        missed = self.stacktop("report", "--focus", "shop::copy_stok", recording)
        self.assertIn("did you mean shop::copy_stock?", missed.stderr)

    def test_an_unnamed_leaf_names_its_caller(self):
        script = "app 1 1.0: 1000 cpu-clock:\n\t4970 [unknown] (/usr/lib/libz.so.1)\n" \
                 "\t5000 deflate (/usr/lib/libz.so.1)\n\t1000 main (/srv/app)\n\n"
        text = self.stacktop("report", self.write("perf.txt", script)).stdout
        self.assertRegex(text, r"\[\.\] \S+ \(in deflate\)")
