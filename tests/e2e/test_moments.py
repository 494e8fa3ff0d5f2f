"""Single slow moments: the longest waits and calls, the Chart, and its export."""

import json

from harness import Case, build_program, need_root, need_sampling

STALL = 120_000_000


class Moments(Case):
    def record_stalls(self, *options, user=False):
        need_sampling(user)
        (self.dir / "out.prof").unlink(missing_ok=True)
        self.stacktop("record", "--mode", "wall", *options, "-o", "out.prof", "--",
                      build_program("stalls.c", "-g"), "40", user=user)

    def test_the_longest_wait_is_the_stall_and_not_the_idle_one(self):
        for user in False, True:
            self.record_stalls(user=user)
            report = json.loads(self.stacktop("report", "--format", "json", "out.prof").stdout)
            first = report["longest"][0]
            self.assertEqual([name for name in first["stack"] if name in ("handle", "query")],
                             ["handle", "query"])
            self.assertGreater(first["duration"], 0.95 * STALL)
            self.assertGreater(first["start"], 300_000_000)
            self.assertEqual(first["tid"], int(report["meta"]["pids"]))

    def test_three_keys_lead_to_the_chart_of_the_slow_request(self):
        need_root()
        self.record_stalls("--function", "handle", "--function", "query")
        screen = self.screen("out.prof", size=(80, 24))
        screen.wait("from file")
        screen.press("8")
        screen.wait(r"^> +1\d\d ms .*\d\d:\d\d:\d\d\.\d{3} +stalls +handle +call")
        screen.press("Enter", "9")
        screen.wait(r"^.?handle .* ms.*\n.?query .* ms")

    def test_the_timeline_finds_the_stall(self):
        self.record_stalls()
        screen = self.screen("out.prof", size=(100, 24))
        screen.wait("from file")
        screen.press("5")
        screen.wait("hottest function.*!")

    def test_the_exported_trace_nests_and_has_the_stall(self):
        self.record_stalls()
        self.stacktop("export", "out.prof", "-o", "out.trace.json")
        events = json.loads((self.dir / "out.trace.json").read_text())["traceEvents"]
        open_spans, lengths = [], []
        for event in events:
            if event["ph"] == "B":
                open_spans.append(event)
            elif event["ph"] == "E":
                begun = open_spans.pop()
                self.assertGreaterEqual(event["ts"], begun["ts"])
                lengths += [event["ts"] - begun["ts"]] * (begun["name"] == "query")
        self.assertEqual(open_spans, [])
        self.assertGreater(max(lengths) * 1000, 0.95 * STALL)

    def test_trace_keeps_the_slowest_calls_and_takes_a_threshold(self):
        need_root()
        self.stacktop("trace", "--function", "handle", "--function", "query", "--listing",
                      "--time-filter", "100ms", "--format", "json", "-o", "calls.json", "--",
                      build_program("stalls.c", "-g"), "20")
        traced = json.loads((self.dir / "calls.json").read_text())
        self.assertEqual([call["name"] for call in traced["slowest"][:2]], ["handle", "query"])
        self.assertGreater(min(call["duration"] for call in traced["listing"]), 100_000_000)
        self.assertEqual([call["count"] for call in traced["calls"]], [20, 20])
