"""Short output, and the command lines that users of perf type without thinking."""

import json
import re
from unittest import SkipTest

from harness import SOURCE, Case, need_sampling, need_tool
from harness.tracing import need_tracefs

COMMANDS = ("top", "record", "report", "export", "script", "annotate", "diff", "stat", "trace",
            "list", "doctor", "help", "completions", "version")


class WithoutSampling(Case):
    def test_help_fits_a_screen_and_points_onward(self):
        for words in ([], *([command] for command in COMMANDS)):
            lines = self.stacktop(*words, "--help").stdout.splitlines()
            self.assertLess(len(lines), 24, words)
            self.assertLessEqual(max(map(len, lines)), 80, words)
        self.assertIn("stacktop help keys", self.stacktop("help").stdout)
        self.assertIn("stacktop help report", self.stacktop("report", "-h").stdout)
        self.assertIn("--fold-module", self.stacktop("help", "report").stdout)

    def test_version_is_a_command(self):
        self.assertEqual(self.stacktop("version").stdout, self.stacktop("--version").stdout)

    def test_other_commands_of_perf_point_to_their_counterparts(self):
        for words, cure in ((["sched", "record", "--", "true"], "--mode wall"),
                            (["lock", "contention", "-b"], "--mode offcpu"), (["mem"], "stat -d")):
            self.assertIn(cure, self.stacktop(*words, status=2).stderr)

    def test_diff_alone_compares_the_last_two_recordings(self):
        self.assertIn("record twice", self.stacktop("diff", status=2).stderr)
        for weight in (10, 30):
            self.write("in.folded", f"main;work {weight}\n")
            self.stacktop("export", "in.folded", "-o", "stacktop.prof")
        document = json.loads(self.stacktop("diff", "--format", "json").stdout)
        self.assertEqual((document["before"], document["after"]), (10, 30))

    def test_max_stack_ends_call_graphs(self):
        self.write("in.folded", "aa;bb;cc;dd 10\n")
        text = self.stacktop("report", "in.folded", "-g", "callee", "--no-children",
                             "--max-stack", "2").stdout
        self.assertIn("% cc\n", text)
        self.assertNotIn("bb", text)

    def test_a_merged_function_goes_by_each_of_its_names(self):
        self.write("in.folded", "main;audit | render;leaf 10\nmain;prerender 5\n")
        for name in ("audit", "render", "rend*", "audit | render"):
            self.assertEqual(self.stacktop("export", "in.folded", "--focus", name).stdout,
                             "audit | render;leaf 10\n", name)


class WithSampling(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def record_app(self, *flags):
        self.command(need_tool("gcc"), "-O0", *flags, "-o", "app",
                     SOURCE / "tests/programs/known_calls.c")
        return self.stacktop("record", "--", "./app", "200")

    def test_the_heading_is_short_unless_asked_for(self):
        self.assertNotIn("stripped", self.record_app("-g").stderr)
        lines = self.stacktop("report").stdout.splitlines()
        heading = [line for line in lines if re.match("#(?! Warning)", line)]
        self.assertLessEqual(len(heading), 11, lines)
        whole = self.stacktop("report", "--header-only").stdout
        self.assertRegex(whole, r"(?s)# Platform: .*# Event 'cpu-clock'")
        self.assertNotRegex(whole, r"(?m)^[^#]")
        self.assertRegex(self.stacktop("report", "-s", "srcfile", "--no-children").stdout,
                         r"Source file\n .*known_calls\.c\n")

    def test_stripped_files_are_mentioned_once(self):
        self.record_app("-s")
        for words in (["report"], ["diff", "stacktop.prof", "stacktop.prof"]):
            done = self.stacktop(*words)
            self.assertEqual((done.stdout + done.stderr).count(": stripped"), 1, words)

    def test_annotate_takes_the_hottest_function_or_a_symbol(self):
        if "+capstone" not in self.stacktop("--version").stdout:
            raise SkipTest("built without capstone")
        self.record_app("-g")
        leaf = self.stacktop("annotate", "leaf").stdout
        for words in ([], ["stacktop.prof"], ["-s", "leaf"], ["--symbol=leaf", "stacktop.prof"]):
            self.assertEqual(self.stacktop("annotate", *words).stdout, leaf, words)
        if "%rbp" in leaf:
            self.assertRegex(self.stacktop("annotate", "-M", "intel").stdout, "mov +rbp, rsp")

    def traced(self, *arguments):
        self.stacktop("trace", "-o", "calls.json", *arguments)
        calls = json.loads((self.dir / "calls.json").read_text())["calls"]
        return {call["name"]: call["count"] for call in calls}

    def test_trace_counts_the_chosen_system_calls(self):
        need_tracefs()
        copy = ("--", "dd", "if=/dev/zero", "of=/dev/null", "count=7", "status=none")
        self.assertEqual(self.traced("-e", "writ*", *copy), {"write": 7})
        others = self.traced("-e", "!write,close", *copy)
        self.assertEqual({"read", "write", "close"} & set(others), {"read"})
        self.assertIn("did you mean write",
                      self.stacktop("trace", "-e", "wrte", *copy, status=2).stderr)

    def test_trace_takes_names_as_the_screen_shows_them(self):
        self.write("app.cc", """
            namespace outer { namespace inner { template <class T> struct Box {
                __attribute__((noinline)) int open(int n) { return n + 1; } }; } }
            int main() { outer::inner::Box<long> box; int n = 0;
                         while (n < 5) n = box.open(n); return 0; }""")
        self.command(need_tool("g++"), "-O0", "-o", "app", "app.cc")
        for name in ("outer::inner::Box<>::open", "…Box<>::open", "Box::open"):
            self.assertEqual(list(self.traced("--function", name, "--", "./app").values()), [5])
