"""A pinned event that loses its place on the hardware, as a preloaded library imitates it."""

import json

from harness.programs import preloading
from harness.targets import TargetCase


class Evictions(TargetCase):
    EVENTS = ("-e", "page-faults:D,minor-faults:D")

    def test_sampling_names_the_event_that_stopped(self):
        self.events(*self.EVENTS, "--", "true")
        self.assertNotIn("no room", self.run_.stderr)
        self.events(*self.EVENTS, "--", "true", env=preloading("crowded_pmu.c"))
        self.assertRegex(self.run_.stderr, "no room for page-faults:D.*; .*:D")
        self.assertNotIn("no room for minor-faults", self.run_.stderr)
        self.assertIn("no room", self.stacktop("report", "--format", "json", "out.prof").stdout)

    def test_a_count_that_stopped_on_one_thread_is_not_shown(self):
        target = self.crowd("pair")
        done = self.stacktop("stat", *self.EVENTS, "-p", target.pid, "--format", "json", "--",
                             "sleep", "0.1", env=preloading("crowded_pmu.c"))
        self.assertEqual([(counter["state"], counter["value"] is None)
                          for counter in json.loads(done.stderr)["counters"]],
                         [("not counted", True), ("counted", False)])

    def test_no_later_interval_shows_it_as_zero(self):
        done = self.stacktop("stat", "-e", "page-faults:D", "-I", "50", "-x,", "--", "sleep", "0.2",
                             env=preloading("crowded_pmu.c"))
        self.assertEqual({line.split(",")[1] for line in done.stderr.splitlines()
                          if "page-faults" in line}, {"<not counted>"})
