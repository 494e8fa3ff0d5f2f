"""The screen in all kinds of terminal, and the terminal after the screen."""

import os
import pty
import re
import select
import signal
import subprocess

from harness import STACKTOP, Case, Folded, wait_for
from harness.runs import state_of

PROFILE = """main;parse;read;sys_read_[k] 50
main;parse 20
main;draw;描画 25
main;\033]0;owned\007\033[2Jevil 5
"""
COLOUR = r"\033\[(\d+;)*[34][0-8][;m]"


class Terminal(Case):
    def setUp(self):
        super().setUp()
        self.write("p.folded", PROFILE)

    def show(self, *arguments, **options):
        screen = self.screen(*arguments, "p.folded", **options)
        screen.wait("sys_read")
        return screen

    def modes(self, screen):
        return self.command("stty", "-g", "-F", screen.property("pane_tty")).stdout

    def assert_restored(self, screen, modes):
        flags = ("alternate_on", "cursor_flag", "mouse_any_flag")
        wait_for(lambda: [screen.property(flag) for flag in flags] == ["0", "1", "0"],
                 "the ordinary screen")
        wait_for(lambda: self.modes(screen) == modes, "the shell's modes")

    def under_shell(self):
        """A screen whose terminal outlives stacktop, its first modes, and stacktop's pid."""
        screen = self.screen(f"set -m; ulimit -c 0; stty -g >modes; "
                             f"sh -c 'echo $$ >pid; exec {STACKTOP} p.folded'; "
                             f"echo status $?; read line; fg; sleep 60", shell=True)
        screen.wait("sys_read")
        return screen, (self.dir / "modes").read_text(), int((self.dir / "pid").read_text())

    def test_quitting_signals_and_crashes_restore_the_terminal(self):
        for number in (0, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT):
            with self.subTest(signal=number):
                screen, modes, pid = self.under_shell()
                self.assertNotEqual(self.modes(screen), modes)
                if number:
                    os.kill(pid, number)
                else:
                    screen.press("q")
                screen.wait(r"status \d")
                self.assert_restored(screen, modes)

    def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(self):
        screen, modes, pid = self.under_shell()
        screen.press("C-z")
        wait_for(lambda: state_of(pid) == "T", "stacktop to stop")
        self.assert_restored(screen, modes)
        screen.press("Enter")
        screen.wait("sys_read")
        screen.press("3")
        screen.wait(r"\[3 Icicle\]")
        self.assertEqual(screen.property("mouse_any_flag"), "1")

    def test_it_ends_when_the_terminal_goes_without_a_signal(self):
        master, slave = pty.openpty()
        process = self.start(STACKTOP, "p.folded", env={"TERM": "xterm"}, stdin=slave,
                             stdout=slave, stderr=subprocess.DEVNULL)
        os.close(slave)
        seen = b""
        while b"sys_read" not in seen and select.select([master], [], [], 60)[0]:
            seen += os.read(master, 65536)
        os.close(master)
        self.assertEqual(process.wait(60), 0)

    def test_names_stay_text_and_wide_ones_keep_their_columns(self):
        screen = self.show(size=(80, 24))
        screen.press("3")
        text = screen.wait(r"描画 +25\.0%")
        self.assertRegex(text, r"(?m)^.{4}描画 {10}25\.0% read .*\n {24}sys_read")
        self.assertNotEqual(screen.property("pane_title"), "owned")

    def test_a_wrong_colour_or_key_is_found_before_the_command_runs(self):
        for option, said in (("--palette=pink", "unknown palette"), ("--key=Q=quti", "mean quit")):
            done = self.stacktop(option, "--", "touch", "ran", status=2)
            self.assertIn(said, done.stderr)
        self.assertFalse((self.dir / "ran").exists())

    def test_plain_terminals_get_ascii_and_no_colour(self):
        self.assertRegex(self.show().text(colours=True), COLOUR)
        for env in ({"NO_COLOR": "1", "LANG": "C"}, {"TERM": "vt100", "LANG": "POSIX"}):
            with self.subTest(env=env):
                text = self.show(env=env).text(colours=True)
                self.assertTrue(text.isascii())
                self.assertNotRegex(text, COLOUR)

    def test_a_terminal_without_a_description_still_works(self):
        screen = self.show(env={"TERM": "no-such-terminal", "LANG": "xx_XX.UTF-8"})
        screen.press("Down")
        screen.wait("^>.*描画")
        self.assertRegex(screen.text(colours=True), COLOUR)

    def test_resizing_down_to_nothing_and_back(self):
        screen = self.show()
        for columns, rows in ((40, 5), (2, 1), (200, 50)):
            screen.resize(columns, rows)
            screen.wait(lambda text, rows=rows: len(text.splitlines()) == rows)
        screen.wait(lambda text: "q quit" in text.splitlines()[49] and "sys_read" in text)

    def test_a_zoomed_snapshot_holds_only_the_branch_and_replaces_nothing(self):
        screen = self.show()
        screen.press("3", "Up", "Up", "Enter", "s", "Escape", "s")
        wait_for(lambda: len(list(self.dir.glob("stacktop-*.svg"))) == 2, "two snapshots")
        totals = [Folded(path.read_text()).total for path in self.dir.glob("stacktop-*.folded")]
        self.assertEqual(sorted(totals), [70, 100])
        screen.press("S", "p.folded", "Enter")
        screen.wait("name is in use")
        self.assertEqual((self.dir / "p.folded").read_text(), PROFILE)

    def test_keys_and_colours_can_be_changed(self):
        screen = self.show("--vi", "--key", "F10=quit", "--colour", "selected=white on 52")
        screen.press("j")
        screen.wait("^>.*描画")
        self.assertTrue(re.search(r"48;5;52m.*描画", screen.text(colours=True)))
        screen.press("F10")
        self.assertEqual(screen.wait_exit(), 0)
