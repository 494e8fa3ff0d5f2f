"""Reading the text of `perf script`."""

from harness.reading import ReadingCase
from samples import SCRIPT


def sample(header, *names):
    """A sample whose frames, leaf first, are in one program."""
    frames = "".join(f"\t{0x500 + i:16x} {name}+0x4 (/opt/tool)\n" for i, name in enumerate(names))
    return f"{header}\n{frames}\n"


def threads(event):
    return {row["name"]: (row["pid"], row["tid"], row["weight"]) for row in event["threads"]}


class Headers(ReadingCase):
    def test_thread_names_that_look_like_fields(self):
        names = ["[gc 12]", "3", "add", "tmux: server", "a [004]", "kworker/0:1", "#2 helper", "U"]
        text = "".join(sample(f"{name} 80/{81 + i} [003] 2.00000{i}: {10 + i} cycles:", "spin")
                       for i, name in enumerate(names))
        self.assertEqual(threads(self.event(text)),
                         {name: (80, 81 + i, 10 + i) for i, name in enumerate(names)})
        self.assertIn("[003]", self.stacktop("script", self.dir / "profile").stdout)

    def test_each_choice_of_fields(self):
        for header, name, tid, event, weight in [
            ("job 2  4100  7.500000:        900 cycles:u: ", "job 2", 4100, "cycles:u", 900),
            ("job 2  4100 [001] U      7.500000: cycles: ", "job 2", 4100, "cycles", 1),
            ("job  4100 2024-05-06 07:08:09.100000  7.5:  900 cycles:", "job", 4100, "cycles", 900),
            ("job 2  4100 cycles: ", "job 2", 4100, "cycles", 1),
            ("job  4100        900 cycles: ", "job", 4100, "cycles", 900),
            ("job        900 cycles: ", "job", 0, "cycles", 900),
            ("tmux: server cycles: ", "tmux: server", 0, "cycles", 1),
            ("job  4100  7.500000000:        900 ", "job", 4100, "events", 900),
            ("job  4100/4100 ", "job", 4100, "samples", 1),
            ("dd ", "dd", 0, "samples", 1),
            (":-1    -1 [000]  7.5: cpu/event=0x3c/: ", ":-1", 0, "cpu/event=0x3c/", 1),
            ("       900 ", "", 0, "events", 900),
            ("", "", 0, "samples", 1),
        ]:
            chain = sample(header, "leaf", "main")
            flat = f"{header} {0x401136:16x} leaf+0x4 (/opt/tool) ilen: 2 insn: 01 c2\n"
            for text in (chain, flat):
                with self.subTest(text):
                    found = self.event(3 * text)
                    self.assertEqual((found["name"], found["unit"], found["samples"]),
                                     (event, "count", 3))
                    self.assert_self(found, {"leaf": 3 * weight})
                    self.assertEqual([(row["name"], row["tid"]) for row in found["threads"]],
                                     [(name, tid)])

    def test_periods_and_events_alone(self):
        self.assert_self(self.event(2 * "       900 cycles: \n"), {"[no stack]": 1800})

    def test_periods_weigh_and_samples_count(self):
        text = 4 * sample("t 1 1.0: 2 cycles:", "start") + sample("t 1 1.1: 1992 cycles:", "grind")
        event = self.event(text)
        self.assertEqual((event["samples"], event["weight"]), (5, 2000))
        self.assertAlmostEqual(event.share("grind"), 99.6)

    def test_events_stay_apart(self):
        events = self.events(sample("t 1 1.0: 700 cycles:", "alu") +
                             sample("t 1 1.1: 2 branch-misses:", "alu") +
                             sample("t 1 1.2: 300 cycles:", "search") +
                             sample("t 1 1.3: 18 branch-misses:", "search"))
        self.assert_self(events["cycles"], {"alu": 700, "search": 300})
        self.assert_self(events["branch-misses"], {"alu": 2, "search": 18})

    def test_gaps_between_samples_cost_nothing(self):
        event = self.event("".join(sample(f"t 1 {time}: 4000000 cpu-clock:", name) for time, name in
                                   [("2.000", "wake"), ("95.000", "sum"), ("95.004", "sum")]))
        self.assertEqual(event["unit"], "nanoseconds")
        self.assert_self(event, {"wake": 4000000, "sum": 8000000})

    def test_arguments_of_tracepoints_are_not_frames(self):
        events = self.events(
            "   ls 9 [000] 3.000010: syscalls:sys_enter_write: fd: 0x00000001, count: 0x00000020\n"
            "   ls 9 [000] 3.000020: syscalls:sys_enter_sync:\n"
            "   ls 9 [000] 3.000030: workqueue:start: work ffff888012345678 function flush\n"
            "   ls 9 [000] 3.000040: raw:exit: 12 = 0 (3, ab)\n")
        self.assertEqual(len(events), 4)
        for event in events.values():
            self.assert_self(event, {"[no stack]": 1})

    def test_lost_samples_count_and_other_records_do_not(self):
        event = self.event("t 1 0.9: PERF_RECORD_COMM exec: t:1/1\nPERF_RECORD_FINISHED_ROUND\n" +
                           sample("t 1 1.0: 5 cycles:", "f") + "t 1 1.1: PERF_RECORD_LOST lost 6\n")
        self.assertEqual((event["samples"], event["lost"]), (1, 6))

    def test_facts_of_the_header(self):
        self.assertEqual(self.document(SCRIPT)["meta"]["host"], "bench")


class Frames(ReadingCase):
    def test_kernel_inlined_and_unknown_frames(self):
        self.assertEqual(self.stacks(SCRIPT), {
            "web worker;[web];parse(char const*);scan_[i];copy_page_[k]": 250000,
            "dd;main;copy": 250000})
        self.assertIn("web worker;[web];parse(char const*);copy_page_[k]",
                      self.stacks(SCRIPT, "--no-inline"))
        self.assertEqual(self.stacks(SCRIPT, "--event", "block:rq_issue"), {"dd;submit_[k]": 1})

    def test_source_lines(self):
        rows = self.events(SCRIPT, "--sort", "srcline")["cpu-clock:u"]["functions"]
        self.assertIn(("dd.c", 88, 250000),
                      [(row["file"], row["line"], row["self"]) for row in rows])

    def test_names_stay_whole(self):
        names = ["Hook<void (int)>::run", "Hook<void (bool)>::clear", "operator+", "f (x) [clone]",
                 "(anonymous namespace)::Less::operator()", "Lazy: a.js:3", "Ptr::operator->"]
        text = "".join(sample(f"t 1 1.0: {i + 1} cycles:", name) for i, name in enumerate(names))
        self.assert_self(self.event(text), {name: i + 1 for i, name in enumerate(names)})

    def test_paths_with_parentheses(self):
        event = self.event("t 1 1.0: 1 cycles:\n\t10 f (/opt/a (2)/lib.so (deleted))\n")
        self.assertEqual([(row["name"], row["module"]) for row in event["functions"]],
                         [("f", "lib.so")])

    def test_addresses_without_symbols(self):
        self.assertEqual(self.stacks("t 1 1.0: 2 cycles:\n\t4a0 (/opt/tool)\n\t5b0\n"),
                         {"t;0x5b0;tool+0x4a0": 2})

    def test_last_sample_needs_no_line_end(self):
        self.assertEqual(self.stacks("calc 4 6.0: 9 cycles:\n\t31 inner (/c)\n\t42 outer (/c)"),
                         {"calc;outer;inner": 9})

    def test_remarks_between_samples_are_not_frames(self):
        one = sample("t 1 1.0: 5 cycles:", "f")
        document = self.document(one + "Warning:\n2 out of order events recorded.\n" + one +
                                 "3 out of order events recorded.\n")
        self.assertEqual([row["name"] for row in document["events"][0]["functions"]], ["f"])
        self.assertRegex(document["warnings"][0], 'skipped 3 lines.*line 4: "Warning:"')

    def test_frames_of_a_damaged_header_join_no_other_sample(self):
        text = sample("t 1 1.0: 5 cycles:", "f") + sample("t 1 1.?", "g")
        self.assertEqual(self.stacks(text), {"t;f": 5})
