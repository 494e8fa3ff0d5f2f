"""stacktop trace: function probes and system calls."""

import json
import os
import signal
import subprocess

from harness import (SMALL_SAMPLES, SOURCE, STACKTOP, Case, build_program, cpu_time, need_sampling,
                     need_tool, wait_for)
from harness.runs import freeze
from harness.tracing import need_probes_across_forks, need_tracefs, probes_of

MILLISECOND = 1_000_000
FEW_CALLS = 200


class Trace(dict):
    """The JSON of a run. `calls` has its rows by name, and `run` is the finished process."""

    def __init__(self, path, run=None):
        super().__init__(json.loads(path.read_text()))
        self.calls = {call["name"].split("(")[0]: call for call in self["calls"]}
        self.run = run

    def columns(self, *keys):
        return {name: tuple(call[key] for key in keys) for name, call in self.calls.items()}

    def callers(self, name):
        return {caller["name"]: caller["count"] for caller in self.calls[name]["callers"]}


class TraceCase(Case):
    def setUp(self):
        super().setUp()
        self.program = build_program("calls.c")

    def trace(self, *arguments, **options):
        done = self.stacktop("trace", "-o", "calls.json", *arguments, **options)
        return Trace(self.dir / "calls.json", done)

    def wait_for_recorded(self, text):
        wait_for(lambda: text in self.stacktop("trace", "-i", "calls.prof", status=None).stdout,
                 f"{text} in the recording")

    def start_waiting_threads(self, calls, user=False):
        target = self.start(self.program, "threads", calls, user=user, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        self.assertEqual(target.stdout.readline(), b"ready\n")
        return target

    def start_probing(self, target, user=False):
        """Returns once the probe is armed, which is before the recording gets its first block."""
        tracer = self.start(STACKTOP, "trace", "-p", target.pid, "--function", "counted", "-o",
                            "calls.json", "-o", "calls.prof", "-q", user=user)
        self.wait_for_recorded("counted")
        return tracer

    def count_in_threads(self, calls, user, held_up=False):
        """Traces two threads that precede the attach, and two that follow it."""
        for old in self.dir.glob("calls.*"):
            old.unlink()
        target = self.start_waiting_threads(calls, user)
        tracer = self.start_probing(target, user=user)
        if held_up:
            freeze(tracer.pid)
        target.stdin.close()
        self.assertEqual(target.wait(), 0)
        tracer.send_signal(signal.SIGCONT)
        self.assertEqual(tracer.wait(), 0)
        return Trace(self.dir / "calls.json"), tracer

    def assert_exact(self, trace, calls):
        self.assertEqual(trace.columns("count", "lower_bound"), {"counted": (calls, False)})
        self.assertEqual(trace.callers("counted"), {"often": calls * 4 // 5, "seldom": calls // 5})
        recorded = self.folded("calls.prof")
        self.assertEqual((recorded.total, recorded.weight("seldom", "counted")),
                         (calls, calls // 5))

    def check_threads_before_and_after(self, user):
        """The rings hold all these calls, so no load on the machine can excuse a loss."""
        trace, tracer = self.count_in_threads(FEW_CALLS, user, held_up=True)
        self.assert_exact(trace, FEW_CALLS)
        return trace, tracer

    def check_flood(self, user):
        """On a busy machine the rings overflow, and then that must be said."""
        trace, _ = self.count_in_threads(100_000, user)
        counted = trace.calls["counted"]
        if counted["lower_bound"]:
            self.assertIn(counted["count"], range(FEW_CALLS, 100_000))
            self.assertIn("lower bounds", " ".join(trace["warnings"]))
        else:
            self.assert_exact(trace, 100_000)
        return counted


class CallPaths(TraceCase):
    def test_calls_from_one_place_are_told_apart_by_their_callers(self):
        need_tracefs()
        for what in ("--function", "leaf"), ("--syscalls",):
            self.stacktop("trace", *what, "-o", "calls.prof", "--", build_program("two_paths.c"),
                          500)
            stacks = self.folded("calls.prof")
            self.assertEqual((stacks.weight("early"), stacks.weight("late")), (1500, 500), stacks)


class Functions(TraceCase):
    def setUp(self):
        need_tracefs()
        super().setUp()

    def test_every_call_of_old_and_new_threads_counts(self):
        trace, tracer = self.check_threads_before_and_after(user=False)
        self.assertEqual(trace.calls["counted"]["timed"], FEW_CALLS)
        self.assertEqual(probes_of(tracer.pid), [])

    def test_a_flood_of_calls_is_exact_or_said_not_to_be(self):
        counted = self.check_flood(user=False)
        self.assertTrue(counted["lower_bound"] or counted["timed"] == 100_000, counted)

    def test_every_call_of_children_that_end_one_by_one_counts(self):
        need_probes_across_forks()
        for _ in range(4):  # whether a probe would be lost is up to the scheduler
            trace = self.trace("--function", "counted", "--", self.program, "forks", 20)
            self.assertEqual(trace.calls["counted"]["count"], 36 * 20)

    def test_latency_agrees_with_the_programs_own_timing(self):
        trace = self.trace("--function", "nap", "--", self.program, "nap", 0)
        nap, own = trace.calls["nap"], int(trace.run.stdout)
        self.assertEqual((nap["count"], sum(bar["count"] for bar in nap["histogram"])), (51, 51))
        self.assertAlmostEqual(nap["p50"], own, delta=0.2 * own)
        self.assertTrue(nap["p50"] <= nap["p99"] <= nap["max"] < nap["total"], nap)

    def test_rates_leave_out_the_time_that_it_takes_to_remove_probes(self):
        trace = self.trace("--function", "nap", "--function", "take_naps", "--syscalls", "--",
                           self.program, "nap", 0)
        spans = [call["count"] / call["per_second"] for call in trace["calls"]]
        self.assertAlmostEqual(min(spans), max(spans), delta=0.01 * max(spans))

    def test_recursion_nests_and_counts_once_in_the_total(self):
        trace = self.trace("--function", "desc*", "--function", "nap", self.program, "descend", 3)
        self.assertEqual([(call["name"], call["depth"]) for call in trace["listing"]],
                         [("descend", 0), ("nap", 1), ("descend", 1), ("nap", 2), ("descend", 2),
                          ("nap", 3)])
        descend = trace.calls["descend"]
        self.assertGreater(descend["max"], 6 * MILLISECOND)
        self.assertEqual(descend["total"], descend["max"])
        for stack in trace.calls["nap"]["stacks"]:
            self.assertEqual((stack["frames"][0], stack["frames"][-1]), ("descend", "_start"))

    def test_a_program_that_forks_and_throws_is_unharmed(self):
        program = build_program("throws.cc")
        usual = self.command(program, status=7)
        trace = self.trace("--function", "app::*", "--", program, status=7)
        self.assertEqual(trace.run.stdout, usual.stdout)
        need_probes_across_forks()
        self.assertEqual({name: call["count"] for name, call in trace.calls.items()},
                         {"app::crossed": 180, "app::risky": 180, "app::rest": 120})
        self.assertEqual(set(trace.columns("timed").values()), {(120,)})
        crossed = [call for call in trace["listing"] if "crossed" in call["name"]]
        self.assertEqual({call["depth"] for call in crossed}, {0})
        self.assertEqual(sum(call["duration"] is None for call in crossed), 60)

    def test_longjmp_across_timed_functions_is_harmless(self):
        trace = self.trace("--function", "catcher", "--function", "crossed", "--function", "leap",
                           self.program, "jump", 200)
        self.assertEqual(trace.run.stdout, "100 jumps\n")
        self.assertEqual(trace.columns("count", "timed"),
                         {"catcher": (200, 200), "crossed": (200, 100), "leap": (200, 100)})

    def test_the_entry_point_is_not_timed(self):
        trace = self.trace("--function", "_start", self.program, "loop", 1)
        self.assertEqual((trace.calls["_start"]["count"], trace.calls["_start"]["p50"]), (1, None))

    def test_goroutines_are_timed_while_their_stacks_move(self):
        self.go("build", "-o", "growing", SOURCE / "tests/programs/growing.go")
        trace = self.trace("--function", "main.descend", "--function", "main.work", "./growing")
        levels, own = map(int, trace.run.stdout.split())
        self.assertEqual(levels, 2000)
        self.assertEqual(trace.callers("main.descend"), {"main.descend": 1980, "main.work": 20})
        self.assertEqual(trace.columns("timed"), {"main.descend": (2000,), "main.work": (20,)})
        self.assertAlmostEqual(trace.calls["main.work"]["p50"], own, delta=0.2 * own)
        self.assertLess(trace.calls["main.descend"]["total"], trace.calls["main.work"]["total"])

    def test_rust_is_timed_between_its_panics(self):
        self.rustc("panics.rs")
        trace = self.trace("--function", "panics::risky", "./panics")
        panics, own = map(int, trace.run.stdout.split())
        (risky,) = trace["calls"]
        self.assertEqual((panics, risky["count"], risky["timed"]), (10, 30, 20))
        self.assertAlmostEqual(risky["p50"], own, delta=0.2 * own)

    def test_library_calls_count_from_before_main(self):
        library = build_program("probed_library.c", "-shared", "-fPIC")
        program = build_program("probed_library.c", "-DPROGRAM", str(library))
        program = program.rename(program.with_name("user"))
        trace = self.trace("--function", "probed_library:lookup", "--function", "chosen",
                           program, 9)
        self.assertEqual(trace.callers("lookup"), {"main": 9, "prepare": 1})
        self.assertEqual(trace.calls["chosen"]["count"], 9)
        later = self.trace("--function", f"{library}:lookup", "sh", "-c",
                           f"{program} 4; {program} 5")
        self.assertEqual(later.calls["lookup"]["count"], 11)

    def test_a_program_is_found_behind_a_wrapper(self):
        trace = self.trace("--function", "counted", "env", "A=1", self.program, "loop", 7)
        self.assertEqual(trace.callers("counted"), {"often": 7})

    def test_a_program_is_found_in_a_shell_command_before_the_shells_libraries(self):
        # The C library has a function called step.
        program = build_program("calls.c", "-Dcounted=step")
        path = {"PATH": f"{program.parent}:{os.environ['PATH']}"}
        trace = self.trace("--function", "step", "sh", "-c", f"{program} loop 3;calls loop 4",
                           env=path)
        self.assertEqual(trace.callers("step"), {"often": 7})
        self.assertNotIn("may be missed", " ".join(trace["warnings"]))

    def test_a_program_that_a_script_hides_is_said_to_be_missed(self):
        (self.dir / "script").write_text(f"{self.program} loop 3")
        done = self.stacktop("trace", "--function", "counted", "sh", "script", status=1)
        self.assertIn("what that runs is not loaded yet; give the program's path", done.stderr)
        trace = self.trace("--function", "qsort", "sh", "script")
        self.assertIn("may be missed", " ".join(trace["warnings"]))

    def test_a_probe_that_fires_too_fast_switches_itself_off(self):
        trace = self.trace("--function", "counted", "--probe-limit", 100, self.program, "loop",
                           100_000_000)
        self.assertTrue(trace.calls["counted"]["lower_bound"])
        self.assertIn("switched itself off", trace.run.stderr)

    def test_after_kill_9_the_target_runs_on_and_the_next_run_tidies_up(self):
        target = self.start_waiting_threads(400_000_000)
        tracer = self.start_probing(target)
        self.assertEqual([line[0] for line in probes_of(tracer.pid)], ["p", "p"])
        tracer.send_signal(signal.SIGKILL)
        tracer.wait()
        target.stdin.close()
        self.assertEqual(target.wait(timeout=60), 0)  # an armed probe would make it take an hour
        self.trace("--function", "counted", self.program, "loop", 1)
        self.assertEqual(probes_of(tracer.pid), [])

    def test_text_has_the_table_histogram_and_callers(self):
        text = self.stacktop("trace", "--function", "counted", self.program, "loop", 1234).stderr
        self.assertRegex(text, r"1,234 .* counted\n")
        self.assertRegex(text, r"\.\. .*\|#")
        self.assertIn("1,234 often <- main", text)

    def test_p_probes_the_selected_function_and_samples_stay_whole(self):
        target = self.start_busy(self.program, "grind", 10**9)
        screen = self.screen("-p", target.pid, "-o", "seen.prof")
        screen.wait("grind_once")
        screen.press("/")
        screen.type("grind_once")
        screen.press("Enter", "p")
        wait_for(lambda: self.stacktop("trace", "-i", "seen.prof", status=None).stdout.count("|#"),
                 "timed calls")
        screen.press("q")
        screen.wait_exit()
        samples = self.folded("seen.prof")
        self.assertGreater(samples.weight("_start", "main", "grind_once"),
                           0.97 * samples.weight("grind_once"), samples)
        self.assertGreater(self.folded("seen.prof", "--event", "calls:grind_once").total, 0)

    def test_the_time_that_a_probe_takes_is_shown_under_its_caller(self):
        """About one sample in a hundred falls in the probe's page, so it takes thousands."""
        samples = self.record(*SMALL_SAMPLES, "-F", 5000, "--function", "counted", "--",
                              self.program, "loop", 40000)
        self.assertGreater(samples.weight("_start", "main", "often", "[uprobes]"),
                           0.95 * samples.weight("[uprobes]"), samples)


class UnusualEnds(TraceCase):
    def setUp(self):
        need_tracefs()
        super().setUp()
        self.program = build_program("call_ends.c", "-O2", "-fexceptions")

    def trace_mode(self, mode, *functions):
        return self.trace(*(f"--function={name}" for name in functions), self.program, mode)

    def trace_until_timed(self, mode, *functions):
        """Call sites are armed a moment after their first call, so the program runs until told."""
        tracer = self.start(STACKTOP, "trace", *(f"--function={name}" for name in functions), "-o",
                            "calls.json", "-o", "calls.prof", "-q", self.program, mode)

        def all_are_timed():
            done = self.stacktop("trace", "-i", "calls.prof", "-o", "part.json", status=None)
            calls = Trace(self.dir / "part.json").calls if done.returncode == 0 else {}
            return all(name in calls and calls[name]["timed"] >= 20 for name in functions)

        wait_for(all_are_timed, "timed calls")
        (self.dir / "stop").touch()
        self.assertEqual(tracer.wait(), 0)
        return Trace(self.dir / "calls.json")

    def provide_plugin(self):
        (self.dir / "plugin.so").symlink_to(build_program("throwing_plugin.cc", "-shared", "-fPIC"))

    def test_a_tail_call_is_part_of_the_call_and_no_time_is_cut(self):
        names = ("jumps_here", "jumps_to_library", "jumps_by_pointer", "jumps_or_returns", "nap",
                 "usleep@plt")
        trace = self.trace_until_timed("tail", *names)
        for call in trace["listing"]:
            self.assertFalse(0 < (call["duration"] or 0) < 2 * MILLISECOND, call)
        for name, call in trace.calls.items():
            self.assertGreater(call["total"], 2 * MILLISECOND * call["timed"], name)
            self.assertEqual(call["why_untimed"] is None, call["timed"] == call["count"], name)
        self.assertEqual([(call["name"], call["depth"]) for call in trace["listing"][:2]],
                         [("jumps_here", 0), ("nap", 1)])

    def test_the_target_of_a_tail_call_gets_no_probe_and_an_unseen_end_is_explained(self):
        run = self.stacktop("trace", "--function=jumps_to_busy", "-o", "calls.json", "-o",
                            "calls.prof", "-q", self.program, "target")
        self.assertEqual(run.stdout, "untouched\n")
        trace = Trace(self.dir / "calls.json")
        self.assertEqual(trace.columns("count", "lower_bound", "timed", "p50"),
                         {"jumps_to_busy": (1, False, 0, None)})
        self.assertIn("tail call", trace.calls["jumps_to_busy"]["why_untimed"])
        self.assertIn("1 of jumps_to_busy not timed: ended in a tail call",
                      self.stacktop("trace", "-i", "calls.prof").stdout)

    def test_a_plugin_that_is_loaded_later_throws_through_a_probed_function(self):
        self.provide_plugin()
        trace = self.trace_mode("plugin", "relays")
        self.assertEqual(trace.run.stdout, "5 caught\n")
        self.assertEqual(trace.columns("count", "timed"), {"relays": (10, 5)})
        self.assertIn("exception", trace.calls["relays"]["why_untimed"])

    def test_a_tail_call_that_throws_is_not_ended_by_what_its_site_does_next(self):
        self.provide_plugin()
        call = self.trace_until_timed("tail-plugin", "jumps_by_pointer").calls["jumps_by_pointer"]
        self.assertLessEqual(call["timed"], call["count"] / 2)

    def test_a_function_sees_its_true_callers(self):
        trace = self.trace_mode("look", "looks_back")
        self.assertEqual(trace.run.stdout, self.command(self.program, "look").stdout)
        self.assertEqual(trace.calls["looks_back"]["timed"], 1)

    def test_a_cancelled_thread_cleans_up(self):
        trace = self.trace_mode("cancel", "blocks")
        self.assertEqual(trace.run.stdout, "cleaned up\n")
        self.assertEqual(trace.columns("count", "timed"), {"blocks": (1, 0)})
        self.assertIn("no call returned", " ".join(trace["warnings"]))

    def test_coroutines_keep_their_own_times(self):
        trace = self.trace_mode("switch", "yields", "resumes")
        self.assertEqual(trace.columns("count", "timed"), {"yields": (12, 10), "resumes": (12, 12)})
        self.assertGreater(trace.calls["yields"]["p50"], 3.9 * MILLISECOND)

    def test_a_handler_on_another_stack_ends_no_call(self):
        trace = self.trace_mode("signal", "is_interrupted", "nap")
        self.assertEqual(trace.columns("timed"), {"is_interrupted": (5,), "nap": (5,)})


class Breakpoints(TraceCase):
    def setUp(self):
        need_sampling(user=True)
        super().setUp()

    def test_an_ordinary_user_gets_the_counts(self):
        trace, _ = self.check_threads_before_and_after(user=True)
        self.assertIsNone(trace.calls["counted"]["p50"])
        self.assertIn("sudo", " ".join(trace["warnings"]))

    def test_a_flood_of_calls_is_exact_or_said_not_to_be(self):
        self.check_flood(user=True)

    def test_four_functions_of_a_command_fit(self):
        names = ("catcher", "crossed", "leap", "main")
        trace = self.trace(*(f"--function={name}" for name in names), self.program, "jump", 10,
                           user=True)
        self.assertEqual([trace.calls[name]["count"] for name in names], [10, 10, 10, 1])
        self.assertEqual(trace.callers("leap"), {"crossed": 10})

    def test_breakpoints_are_said_to_miss_what_a_wrapper_runs(self):
        trace = self.trace("--function", "libc:qsort", "env", self.program, "loop", 1, user=True)
        self.assertIn("launch the program directly", " ".join(trace["warnings"]))

    def test_refusals_name_the_cure(self):
        for arguments, cure in ((["--function=countd"], "did you mean counted?"),
                                (["--function=libnone:f"], "give the file's path"),
                                (["--function=*a*"], "sudo"), (["--syscalls"], "sudo")):
            done = self.stacktop("trace", *arguments, self.program, "nap", 0, user=True, status=1)
            self.assertIn(cure, done.stderr)
            self.assertEqual(done.stdout, "")


class SystemCalls(TraceCase):
    def setUp(self):
        need_tracefs()
        super().setUp()

    def test_counts_and_errors_equal_straces(self):
        self.command(need_tool("strace"), "-f", "-c", "-U", "name,calls,errors", "-o", "strace",
                     self.program, "kernel", 2000)
        lines = (self.dir / "strace").read_text().splitlines()
        rows = [line.split() + ["0"] for line in lines[2:-2]]
        trace = self.trace("--syscalls", self.program, "kernel", 2000)
        self.assertEqual(trace.columns("count", "errors"),
                         {row[0]: (int(row[1]), int(row[2])) for row in rows})
        self.assertEqual(trace.calls["close"]["errnos"], {"EBADF": 1})
        heaviest = trace.calls["getppid"]["stacks"][0]
        self.assertEqual(heaviest["count"], 2000)
        self.assertIn("call_the_kernel", heaviest["frames"])

    def test_probes_add_no_calls_of_their_own(self):
        alone = self.trace("--syscalls", self.program, "loop", 100)
        probed = self.trace("--syscalls", "--function", "counted", self.program, "loop", 100)
        self.assertEqual(probed.columns("count"), {**alone.columns("count"), "counted": (100,)})

    def test_lost_events_make_lower_bounds(self):
        target = self.start_busy(self.program, "kernel", 10**12)
        tracer = self.start(STACKTOP, "trace", "-p", target.pid, "-m", 16, "-o", "calls.json", "-o",
                            "calls.prof", "-q")
        self.wait_for_recorded("getppid")
        tracer.send_signal(signal.SIGSTOP)
        stopped_at = cpu_time(target.pid)
        wait_for(lambda: cpu_time(target.pid) > stopped_at + 50 * MILLISECOND, "the rings to fill")
        tracer.send_signal(signal.SIGCONT)
        self.wait_for_recorded(">=")
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(), 0)
        trace = Trace(self.dir / "calls.json")
        self.assertTrue(trace.calls["getppid"]["lower_bound"])
        self.assertIn("lower bounds", " ".join(trace["warnings"]))
