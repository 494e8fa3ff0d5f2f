"""The screen on live targets, driven as a person would."""

import os
import re
import signal

from harness import STACKTOP, Case, Folded, build_program, need_root, need_sampling
from harness.tracing import need_tracefs

ROW = r"^[> ] +[\d.]+%.*"
CURSOR_ROW = r"^> +[\d.]+%.*"


def samples(text):
    found = re.search(r"([\d,]+) samples", text)
    return int(found[1].replace(",", "")) if found else 0


class LiveScreen(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def attach(self, mode, *options, user=False):
        start = self.start if mode == "sleep" else self.start_busy
        self.target = start(build_program("demos/modes.cc"), mode, user=user)
        return self.screen("-p", self.target.pid, "-d", "0.1", *options, user=user)

    def snapshot(self, screen):
        screen.press("s")
        saved = r"saved (?:only .*: )?(stacktop-\S+\.folded)"
        name = re.search(saved, screen.wait(saved))[1]
        self.assertIn("<svg", (self.dir / name).with_suffix(".svg").read_text())
        return Folded((self.dir / name).read_text())

    def test_the_storm_shows_kernel_frames_until_k_folds_them(self):
        need_root()
        screen = self.attach("storm")
        screen.wait(lambda text: samples(text) > 200)
        screen.press("c")
        screen.wait(ROW + r"\[k\] \w*sys_open")
        screen.press("k")
        screen.wait(lambda text: "kernel hidden" in text and "[k]" not in text)
        folded = self.snapshot(screen)
        self.assertFalse([stack for stack in folded.stacks if stack[-1].endswith("_[k]")])
        self.assertGreater(folded.share("demo::storm_loop"), 95)

    def test_an_ordinary_user_is_told_what_is_not_sampled(self):
        need_sampling(user=True)
        with open("/proc/sys/kernel/perf_event_paranoid", encoding="ascii") as setting:
            if int(setting.read()) < 2:
                self.skipTest("this machine lets everyone sample the kernel")
        screen = self.attach("storm", user=True)
        screen.wait(r"not sampled [2-9]\d%")
        screen.wait("demo::storm_loop")

    def test_a_sleeper_shows_where_it_waits_and_then_its_work(self):
        screen = self.attach("sleep")
        screen.wait(r"Waiting")
        screen.wait(r"\[wait: sleep\]")
        self.target.send_signal(signal.SIGUSR1)
        screen.wait("busy again")
        screen.wait(CURSOR_ROW + "demo::")

    def test_frequency_freeze_and_the_end_of_the_target(self):
        screen = self.attach("busy")
        screen.wait(r"cpu-clock 999 Hz +last 30 s")
        screen.press(">")
        screen.wait(r" 1999 Hz")
        screen.press("F", "250", "Enter")
        screen.wait(r" 250 Hz")
        screen.wait(CURSOR_ROW + "demo::is_prime")
        screen.press("f")
        frozen = samples(screen.wait("FROZEN"))
        screen.press("f")
        screen.wait(lambda text: samples(text) > frozen and "LIVE" in text)
        self.target.kill()
        screen.wait("target exited")
        screen.press("3")
        screen.wait(r"^demo::busy_loop")
        screen.press("q")
        self.assertEqual(screen.wait_exit(), 0)

    def test_a_snapshot_holds_the_samples_on_the_screen(self):
        screen = self.screen("-c", "1000000", "--", build_program("demos/modes.cc"), "busy")
        screen.wait(lambda text: samples(text) > 100)
        screen.press("f")
        screen.wait("FROZEN")
        folded = self.snapshot(screen)
        self.assertEqual(folded.total, samples(screen.text()) * 1000000)

    def select_spike(self, screen):
        screen.press("5")
        line = re.search(r"^.*\|sudden_spike.*$", screen.wait(r"\|sudden_spike"), re.M)[0]
        column = line.index("|sudden_spike") + 3
        screen.type(f"\033[<0;{column};8M\033[<0;{column};8m")
        screen.press("Enter", "1")
        screen.wait(CURSOR_ROW + "sudden_spike")
        self.assertGreater(self.snapshot(screen).share("sudden_spike"), 70)

    def test_a_past_spike_can_be_selected_live_and_in_the_recording(self):
        script = f"{build_program('spike.c')}; sleep 60"
        wide = (400, 40)  # names fit their phases for many seconds, while the axis grows
        screen = self.screen("--mode", "cpu", "-d", "0.1", "--", "sh", "-c", script, size=wide)
        screen.wait("LIVE")
        screen.press("5")
        screen.wait(r"\|sudden_spike.*\|steady_work")
        screen.press("f")
        screen.wait("FROZEN")
        self.select_spike(screen)
        screen.press("Escape", "S", "all.prof", "Enter")
        screen.wait("saved (only .*: )?all.prof")
        recorded = self.screen("all.prof", size=wide)
        recorded.wait(ROW + "steady_work")
        self.select_spike(recorded)

    def test_a_stream_is_live_and_keys_come_from_the_terminal(self):
        target = self.start_busy(build_program("demos/modes.cc"), "busy")
        screen = self.screen(f"{STACKTOP} record -q -o - -p {target.pid} | {STACKTOP} -",
                             shell=True)
        screen.wait(r"(?s)LIVE.*demo::is_prime")
        screen.press("2")
        screen.wait(r"\[2 Tree\]")
        target.kill()
        screen.wait("target exited")

    def test_the_picker_leads_to_the_chosen_process(self):
        seconds = 10**8 + os.getpid()  # which tells it from every other process
        target = self.start_busy(build_program("demos/modes.cc"), "busy", seconds)
        screen = self.screen()
        screen.wait("Choose a process")
        screen.press("/", f"busy {seconds}", "Enter")
        screen.wait(rf"(?s)modes {target.pid}.*demo::is_prime")

    def test_y_stops_the_system_calls_that_an_option_started(self):
        need_tracefs()
        screen = self.attach("sleep", "--syscalls")
        screen.wait("7 Calls")
        screen.press("y")
        screen.wait(r"\(off\) \w*sleep")

    def test_a_probe_counts_the_selected_function(self):
        screen = self.attach("busy")
        screen.wait("demo::count_primes")
        screen.press("/", "count_primes", "Enter", "p")
        screen.wait(r"^> +(>=)?[1-9][\d,]* .*count_primes")
        screen.wait(r"% demo::busy_loop")
        screen.press("q")
        self.assertEqual(screen.wait_exit(), 0)
