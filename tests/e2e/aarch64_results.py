"""What tests/aarch64/run recorded in an aarch64 guest, opened by the native build."""

import json
import os
from pathlib import Path

from harness import Case
from test_python import REFUSED, THREAD_START, is_possible, script_frames

RUN = Path(os.environ["AARCH64_RUN"])


class RecordedOnAarch64(Case):
    def check_known_tree(self, folded, margin):
        print(f"complete: {100 - folded.share('[truncated]'):.2f}%")
        truth = dict(line.split() for line in (RUN / "truth.txt").read_text().splitlines())
        for path in (["parse_input", *["descend"] * 200, "checksum"], ["sort_records"],
                     ["render", "checksum"]):
            expected = 100 * int(truth[path[0]]) / int(truth["total"])
            self.assertAlmostEqual(folded.share("main", *path), expected, delta=margin, msg=folded)

    def test_the_recording_holds_the_known_call_tree(self):
        folded = self.folded(RUN / "shares.prof")
        self.assertLess(folded.share("[truncated]"), 1, folded)
        self.check_known_tree(folded, margin=5)

    def test_perf_data_unwinds_with_symfs(self):
        folded = self.folded("--symfs", RUN / "guest", RUN / "shares.data")
        # The guest's vdso is in no file, so stacks through it may be cut.
        cut = sum(weight for stack, weight in folded.stacks.items()
                  if "[truncated]" in stack and "[vdso]" not in "".join(stack))
        self.assertLess(cut, 0.02 * folded.total, folded)
        # About 200 samples, so a share's standard error is 3.5 points.
        self.check_known_tree(folded, margin=12)

    def test_annotate_disassembles_aarch64(self):
        done = self.stacktop("annotate", "--stdio", "--symfs", RUN / "guest", RUN / "shares.prof",
                             "checksum")
        self.assertRegex(done.stdout, r"eor\s+w\d+")

    def test_system_calls_have_their_names(self):
        calls = json.loads((RUN / "syscalls.json").read_text())["calls"]
        self.assertLessEqual({"openat", "clock_gettime", "write"}, {call["name"] for call in calls})

    def test_the_pmu_samples_cycles(self):
        [event] = self.report(RUN / "cycles.prof")
        self.assertEqual(event["name"], "cycles")
        phases = [event.weight(name) for name in ("parse_input", "sort_records", "render")]
        self.assertAlmostEqual(phases[2] / sum(phases), 0.5, delta=0.15)

    def test_allocations_have_their_stacks(self):
        [event] = self.report("--event", "alloc_space", RUN / "heap.prof")[:1]
        self.assertGreater(event.share("main"), 90)

    def check_python(self, recording, least_resolved):
        running = self.folded("--event", "cpu-clock", recording)
        stacks = [(script_frames(stack), weight) for stack, weight in running.stacks.items()]
        workers = [(frames, weight) for frames, weight in stacks if frames[:1] == THREAD_START[:1]]
        resolved = sum(weight for _, weight in workers)
        share = resolved / (resolved + running.weight(REFUSED))
        print(f"{recording.name}: {100 * share:.1f}% resolved")
        self.assertGreater(share, least_resolved, running)
        self.assertEqual([frames for frames, _ in workers if not is_possible(frames)], [])
        self.assertIn("long_loop", {name for frames, _ in workers for name in frames})
        waiting = self.folded("--event", "off-cpu", recording)
        self.assertIn([*THREAD_START, "rest"], map(script_frames, waiting.stacks))

    def test_python_frames_as_root(self):
        self.check_python(RUN / "python-root.prof", 0.98)

    def test_python_frames_as_a_user(self):
        # This kernel grants no short turns, so a reader is sometimes kept waiting.
        self.check_python(RUN / "python-user.prof", 0.7)
