"""Reading folded stacks, pprof, gperftools, speedscope, .cpuprofile and callgrind files."""

import json

import samples
from harness.reading import ReadingCase


def reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))


class FoldedStacks(ReadingCase):
    def test_marks_fractions_and_comments(self):
        self.assertEqual(self.stacks(samples.FOLDED), {
            "serve;parse;scan_[i];read_[k]": 7, "serve;reply (net.py:12);Socket::send_[j]": 2.5,
            "[truncated];idle": 3})
        self.assertIn("serve;parse", self.stacks(samples.FOLDED, "--no-inline", "-K"))

    def test_recursion_counts_once(self):
        event = self.event("run;descend;descend;check;descend 3\nrun;rest 9\n")
        self.assertEqual({row["name"]: (row["self"], row["total"]) for row in event["functions"]},
                         {"run": (0, 12), "descend": (3, 3), "check": (0, 3), "rest": (9, 9)})

    def test_two_weights_on_every_line_are_before_and_after(self):
        events = self.events("a;b 4 6\na 1 0\n")
        self.assertEqual(list(events), ["after", "before"])
        self.assert_self(events["before"], {"b": 4, "a": 1})
        self.assert_self(events["after"], {"b": 6})

    def test_a_cut_line_does_not_hide_that_there_are_two_weights(self):
        document = self.document("a;b 4 6\n" * 12 + "a;c 3")
        self.assertEqual([event["weight"] for event in document["events"]], [72, 48])
        self.assertIn("line 13", document["warnings"][0])

    def test_names_that_end_in_numbers(self):
        self.assert_self(self.event("a;worker 4 6\na;b 1\n"), {"worker 4": 6, "b": 1})
        self.assert_self(self.event("a;worker 4  6\n"), {"worker 4": 6})

    def test_forms_of_numbers(self):
        self.assert_self(self.event("a 1e+06\nb\t.25\nb 0.125\n#<Class>;c 2\n 4\n"),
                         {"a": 1000000, "b": 0.375, "c": 2, "[no stack]": 4})

    def test_doubtful_numbers_are_skipped_aloud(self):
        document = self.document("a;b 5\na;c 1,250\na;d -3\na;e 1\na;f 1\n")
        self.assertEqual(document["events"][0]["weight"], 7)
        self.assertRegex(document["warnings"][0], 'skipped 2 lines.*line 2: "a;c 1,250"')


class Pprof(ReadingCase):
    TYPES = ["items/count", "made/bytes", "kept/bytes"]

    def test_units_counts_and_threads(self):
        event = self.events(samples.PPROF)["cpu"]
        self.assertEqual((event["unit"], event["samples"]), ("nanoseconds", 4))
        self.assertEqual(self.stacks(samples.PPROF), {"main;serve;parse": 30000, "serve": 10000})

    def test_default_type_is_found_by_its_string(self):
        events = self.events(samples.pprof(self.TYPES, [("a;b;c;d", [3, 96, 32])], default="made"))
        self.assertEqual([(name, event["weight"]) for name, event in events.items()],
                         [("made", 96), ("items", 3), ("kept", 32)])

    def test_without_a_default_it_is_the_last(self):
        events = self.events(samples.pprof(self.TYPES, [("a", [3, 96, 32])]))
        self.assertEqual(next(iter(events)), "kept")

    def test_negative_values_are_an_event_of_their_own(self):
        document = self.document(samples.pprof(["kept/bytes"], [("a", [8]), ("b", [-5])]))
        self.assertEqual({event["name"]: event["weight"] for event in document["events"]},
                         {"kept": 8, "kept (negative)": 5})
        self.assertIn("below zero", document["warnings"][0])

    def pruned(self, stacks, **patterns):
        return samples.pprof(["n/count"], [(stack, [1]) for stack in stacks], **patterns)

    def test_dropped_frames_go_with_all_that_they_call(self):
        expected = {"a;malloc;brk": "a", "b;xmalloc": "b;xmalloc", "r;c\td\tmalloc;f": "r;c;d_[i]",
                    "g;operator new[](unsigned long)": "g", "h;rt.call32;i": "h;rt.call32;i",
                    "j;rt.gc;k": "j", "rt.main;l;malloc": "rt.main;l", "m;__free": "m"}
        data = self.pruned(expected, drop=r"malloc|(?:__)?free|operator new(\[\])?|rt\..*",
                           keep=r"rt\.call\d+")
        self.assertEqual(set(self.stacks(data)), set(expected.values()))

    def test_a_pattern_that_could_take_for_ever_is_not_applied(self):
        for pattern in ("((b{99}){99}){99}", "b" + "+" * 40, "(b*)*", r"(b)\1", "(" * 4000, "b(",
                        "b?" * 2000):
            with self.subTest(pattern[:20]):
                document = self.document(self.pruned(["a;b"], drop=pattern))
                self.assertEqual(len(document["events"][0]["functions"]), 2)
                self.assertIn("too complex", document["warnings"][0])

    def test_refusals(self):
        twin = (5, samples.message((1, 1), (2, 0)))
        self.assert_refused(samples.pprof(["n/count"], [("a", [1])], extra=[twin]), "one id")
        self.assert_refused(samples.pprof(self.TYPES, [("a", [1])]), "does not match")
        stray = (2, samples.message((1, 99), (2, 1)))
        self.assert_refused(samples.pprof(["n/count"], [], extra=[stray]), "location.*missing")
        self.assert_refused(samples.PPROF[:-3], "cut short")


class Gperftools(ReadingCase):
    def test_each_word_size_and_byte_order(self):
        for word in ("<Q", ">Q", "<I", ">I"):
            with self.subTest(word):
                data = samples.gperftools([(3, [0x10, 0x10, 0x21]), (1, [0x30])], "", word, 500)
                self.assertEqual(self.stacks(data), {"0x20;0x10": 1500000, "0x30": 500000})

    def test_addresses_become_offsets_in_their_files(self):
        self.assertEqual(self.stacks(samples.GPERFTOOLS, "--event", "samples"),
                         {"web+0x11ff;web+0x1010": 5, "0x7f0010": 2})

    def test_a_cut_profile_keeps_its_whole_stacks(self):
        document = self.document(samples.GPERFTOOLS[:80])
        self.assertEqual(document["events"][0]["samples"], 5)
        self.assertIn("cut short", document["warnings"][0])


class Speedscope(ReadingCase):
    def evented(self, *events, end=10):
        events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
        return json.dumps({"profiles": [{"unit": "none", "endValue": end, "events": events}],
                           "shared": {"frames": [{"name": "a"}, {"name": "b"}]}})

    def test_profiles_are_threads_in_any_key_order(self):
        for text in (samples.SPEEDSCOPE, reversed_keys(samples.SPEEDSCOPE)):
            self.assertEqual(self.stacks(text), {
                "main;serve": 1500000, "main;serve;parse": 4000000,
                "helper;serve": 250000000, "helper;serve;parse": 750000000})

    def test_units_stay_apart(self):
        events = self.events(samples.SPEEDSCOPE.replace("milliseconds", "bytes"))
        self.assertEqual({name: (event["unit"], event["weight"]) for name, event in events.items()},
                         {"bytes": ("bytes", 5.5), "time": ("nanoseconds", 1000000000)})

    def test_idle_time_is_nobodys_and_open_frames_last_to_the_end(self):
        self.assertEqual(self.stacks(self.evented(("O", 0, -2), ("C", 0, 1), ("O", 1, 6))),
                         {"a": 3, "b": 4})

    def test_events_out_of_order_give_a_warning(self):
        document = self.document(self.evented(("O", 0, 4), ("O", 1, 3)))
        self.assertIn("earlier than the one before", document["warnings"][0])

    def test_refusals(self):
        self.assert_refused(self.evented(("O", 0, 0), ("C", 1, 1)), "closes a frame")
        self.assert_refused(self.evented(("O", 2, 0)), "frame that is missing")
        self.assert_refused(samples.SPEEDSCOPE.replace("1.5,", ""), "differ in number")
        self.assert_refused(samples.SPEEDSCOPE[:-9], "cut short")
        self.assert_refused(samples.SPEEDSCOPE.replace("1.5", "NaN"), "malformed near byte")


class Cpuprofile(ReadingCase):
    TOP = "(anonymous) web.js:1:1"

    def changed(self, **fields):
        return json.dumps({**json.loads(samples.CPUPROFILE), **fields})

    def test_samples_and_time_in_any_key_order(self):
        for text in (samples.CPUPROFILE, reversed_keys(samples.CPUPROFILE)):
            self.assertEqual(self.stacks(text), {self.TOP: 1, self.TOP + ";parse": 2})
            self.assert_self(self.events(text)["time"], {self.TOP: 200000, "parse": 550000})

    def test_a_step_back_in_time_keeps_the_total(self):
        self.assertEqual(self.events(self.changed(timeDeltas=[300, -20, 90]))["time"]["weight"],
                         370000)

    def test_hit_counts_serve_where_there_are_no_samples(self):
        self.assertEqual(self.event(self.changed(samples=[]))["weight"], 3)

    def test_functions_of_one_name_stay_apart(self):
        nodes = [samples.script_node(2, "get", line=4), samples.script_node(3, "get", line=20)]
        self.assertEqual(self.stacks(self.changed(nodes=nodes)), {"get": 2, "get web.js:5:1": 1})

    def test_refusals(self):
        nodes = [samples.script_node(2, "a", [3]), samples.script_node(3, "b", [2])]
        self.assert_refused(self.changed(nodes=nodes), "its own caller")
        self.assert_refused(self.changed(samples=[9]), "node that is missing")


class Callgrind(ReadingCase):
    def test_self_costs_and_calls(self):
        events = self.events(samples.CALLGRIND)
        self.assertEqual(
            {row["name"]: (row["module"], row["self"], row["total"])
             for row in events["Ir"]["functions"]},
            {"serve": ("web", 4, 94), "inflate": ("libz.so", 90, 90)})
        self.assert_self(events["Dr"], {"serve": 1, "inflate": 20})
        self.assertTrue(events["Ir"]["inferred"])

    def test_two_positions_and_a_name_defined_twice(self):
        self.assert_self(self.event("positions: instr line\nevents: Ir\nfn=(4) probe\n0x7f0 12 8\n"
                                    "+3 -2 9\nfn=(4) probe\n+1 * 3\n"), {"probe": 20})

    def test_a_call_without_a_count_is_no_self_cost(self):
        self.assert_self(self.event("events: T\nfi=a.py\nfn=f\n1 2\ncfn=g\ncalls=0 5\n1 40\n"
                                    "fn=g\n5 40\n"), {"f": 2, "g": 40})

    def test_calls_listed_one_by_one_add_up(self):
        once = "fn=g\n5 10\nfn=f\n1 1\ncfn=g\ncalls=1 0 0\n2 10\n"
        self.assertEqual(self.event("events: Time\n" + 3 * once).weight("f"), 33)

    def test_jumps_define_names_and_parts_add_up_by_event(self):
        events = self.events("events: A B\nfn=(1) f\n1 1 2\njfn=(2) g\njump=1 9\n1\ntotals: 1 2\n"
                             "part: 2\nevents: B A\nfn=(2)\n9 30 0x10\ntotals: 30 16\n")
        self.assert_self(events["A"], {"f": 1, "g": 16})
        self.assert_self(events["B"], {"f": 2, "g": 30})

    def test_wrong_totals_give_a_warning(self):
        document = self.document(samples.CALLGRIND.replace("totals: 94", "totals: 95"))
        self.assertIn("add up to 94", document["warnings"][0])

    def test_derived_events_and_long_names_in_any_order(self):
        lines = ["event: Miss = I + D : misses", "event: Cost=Ir+10 Miss + 0x2*D",
                 "event: I : lookups (bytes)"]
        body = "fn=f\n1 100 1 2\n2 5\ncfn=g\ncalls=1 1\n3 7 1\nfn=g\n1 7 1\n"
        for header in (["events: Ir I D", *lines], [*lines, "events: Ir I D"]):
            events = self.events("\n".join([*header, body]))
            self.assertEqual(list(events), ["Ir", "lookups", "D", "Miss", "Cost"])
            self.assert_self(events["Cost"], {"f": 139, "g": 17})
            self.assertEqual(events["Cost"].weight("f"), 156)

    def test_what_the_header_cannot_mean_gives_a_warning(self):
        for line, warning in [("event: X = X + Ir", "X is left out"), ("version: 2", "version 2")]:
            document = self.document(f"{line}\nevents: Ir\nfn=f\n1 3\n")
            self.assertEqual([event["weight"] for event in document["events"]], [3])
            self.assertIn(warning, document["warnings"][0])
