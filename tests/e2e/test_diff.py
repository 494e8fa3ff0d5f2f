"""stacktop diff, and choosing a moment of a recording."""

import csv
import io
import json
import shutil

from harness import Case, build_program, need_sampling


class DiffCase(Case):
    def diff(self, *arguments, **options):
        done = self.stacktop("diff", "--format", "json", *arguments, **options)
        return {row["name"]: row for row in json.loads(done.stdout)["functions"]}


class Recorded(DiffCase):
    def spin(self, name, *stretches):
        """Records a copy of the program called `name`, and returns when each stretch ran."""
        need_sampling()
        program = shutil.copy(build_program("spinners.c"), self.dir / name)
        # Each pause that a hypervisor causes adds a sample, which matters little at a high rate.
        done = self.stacktop("record", "-F", 4000, "--call-graph", "fp", "-o", f"{name}.prof", "--",
                             program, *stretches)
        return [[int(time) for time in line.split()] for line in done.stdout.splitlines()]

    def test_only_the_function_that_changed_is_marked(self):
        self.spin("old", "a", 120, "b", 120, "c", 120)
        self.spin("new", "a", 120, "b", 60, "c", 120)
        # The set times include interrupts, which a busy machine makes differ from run to run.
        rows = self.diff("old.prof", "new.prof", "-K", "--fail-above", 5)
        marked = [name for name in rows if name.startswith("spin_") and rows[name]["significant"]]
        self.assertEqual(marked, ["spin_b"])
        self.assertAlmostEqual(rows["spin_b"]["after"] / rows["spin_b"]["before"], 0.5, delta=0.15)
        slower = self.stacktop("diff", "new.prof", "old.prof", "-K", "--fail-above", 5, status=3)
        self.assertRegex(slower.stdout, r"% \* .*spin_b\n")
        self.assertNotRegex(slower.stdout, r"\*.*spin_[ac]")

    def test_runs_that_were_stopped_after_different_times_get_a_warning(self):
        need_sampling()
        target = self.start_busy(build_program("demos/shares.c"))
        self.stacktop("record", "-o", "short", "-p", target.pid, "--duration", 0.1)
        self.stacktop("record", "-o", "long", "-p", target.pid, "--", "sleep", 1)
        self.stacktop("record", "-o", "command", "--", "sleep", 0.1)
        warning = "stopped after different times"
        self.assertIn(warning, self.stacktop("diff", "short", "long").stderr)
        self.assertIn(warning, self.stacktop("diff", "command", "long").stderr)
        self.assertNotIn(warning, self.stacktop("diff", "short", "long", "--per-second").stderr)

    def test_a_spike_can_be_chosen_by_time(self):
        _, spike, _ = self.spin("app", "a", 150, "b", 150, "a", 150)
        whole = json.loads(self.stacktop("report", "--format", "json", "-K", "app.prof").stdout)
        self.assertEqual(whole["events"][0]["functions"][0]["name"], "spin_a")
        span = ",".join(f"{(time - whole['origin']) / 1e9:.6f}" for time in spike)
        chosen = self.report("app.prof", "-K", "--time", span)[0]
        self.assertEqual(chosen["functions"][0]["name"], "spin_b")
        self.assertGreater(chosen.share("spin_b"), 90)


class FromText(DiffCase):
    def setUp(self):
        super().setUp()
        self.write("before", "main;same 100\nmain;slower 50\nmain;gone 50\n")
        self.write("after", "main;same 100\nmain;slower 90.5\nmain;new 9.5\n")

    def test_static_functions_are_apart_only_if_both_sides_tell_them_apart(self):
        self.write("plain", "main;work 30\nmain;work;work 10\nmain;step@a.c 7\nmain;step 3\n")
        self.write("apart", "main;work@a.c 30\nmain;work@a.c;work@b.c 10\nmain;step@a.c 7\n"
                            "main;step 3\n")
        for sides in ("plain", "apart"), ("apart", "plain"):
            rows = self.diff(*sides, "--fail-above", 1)
            self.assertEqual({name: (row["before"], row["after"], row["total"]["after"])
                              for name, row in rows.items()},
                             {"main": (0, 0, 50), "work": (40, 40, 40), "step@a.c": (7, 7, 7),
                              "step": (3, 3, 3)})
            self.assertIn("main;work;work 10 10\n",
                          self.stacktop("diff", *sides, "--format", "folded").stdout)

    def test_filters_take_a_static_function_by_either_name(self):
        self.write("apart", "main;work@a.c 30\nmain;work@b.c 10\nmain;worker 7\n")
        for option, name, weight in (("--focus", "work", 40), ("--focus", "work@b.c", 10),
                                     ("--drop", "work", 7)):
            self.assertEqual(self.report("apart", option, name)[0]["weight"], weight)

    def test_without_counts_nothing_is_claimed(self):
        rows = self.diff("before", "after")
        self.assertEqual({name: (row["before"], row["after"]) for name, row in rows.items()},
                         {"main": (0, 0), "same": (100, 100), "slower": (50, 90.5),
                          "gone": (50, 0), "new": (0, 9.5)})
        self.assertEqual({row["significant"] for row in rows.values()}, {None})

    def test_the_gate_sees_a_rise_that_a_fall_makes_up_for(self):
        done = self.stacktop("diff", "before", "after", "--fail-above", 20, status=3)
        self.assertIn("slower", done.stderr)
        self.stacktop("diff", "before", "after", "--fail-above", 21)
        self.stacktop("diff", "before", "before", "--fail-above", 0)

    def test_every_output_format(self):
        self.stacktop("diff", "before", "after", "-o", "d.svg", "-o", "d.csv", "-o", "d.folded")
        self.assertIn("slower", (self.dir / "d.svg").read_text())
        self.assertIn("main;slower 50 90.5\n", (self.dir / "d.folded").read_text())
        rows = list(csv.DictReader(io.StringIO((self.dir / "d.csv").read_text())))
        self.assertEqual((rows[0]["name"], rows[0]["before"], rows[0]["after"]),
                         ("gone", "50", "0"))

    def test_refusals(self):
        self.assertIn("two files", self.stacktop("diff", "before", status=2).stderr)
        self.assertIn("cannot hold",
                      self.stacktop("diff", "before", "after", "-o", "x.prof", status=2).stderr)
        self.assertIn("absent", self.stacktop("diff", "before", "absent", status=1).stderr)
        self.write("cycles", "app 1 1.0: 5 cycles:\n\t10 f (/app)\n")
        self.write("clock", "app 1 1.0: 5 cpu-clock:\n\t10 f (/app)\n")
        self.assertIn("cannot compare", self.stacktop("diff", "cycles", "clock", status=1).stderr)
