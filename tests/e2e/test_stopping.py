"""Stopping kills nothing unasked, and quitting loses nothing."""

import os
import signal
import subprocess

from harness import STACKTOP, Case, build_program, need_root, need_sampling, wait_for


class Lingering(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.program = build_program("lingers.c")
        self.env = {"TMPDIR": str(self.dir)}

    def read(self, name):
        path = self.dir / name
        return path.read_text() if path.exists() else ""

    def pid(self):
        return int(wait_for(lambda: self.read("pid"), "the command to start"))

    def let_finish(self, request):
        self.write("go", "")
        wait_for(lambda: "clean" in self.read("log"), "a clean end")
        self.assertEqual(self.read("log").split(), [request, "clean"])

    def background(self, *arguments):
        return self.start(STACKTOP, *arguments, "--", self.program, env=self.env, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def await_waiting(self, process):
        self.assertTrue(any("waiting up to 10 s" in line for line in process.stderr))

    def watch(self, *command):
        screen = self.screen("-d", "0.1", "--", *(command or [self.program]), env=self.env)
        screen.wait(r"(?s)\bmain\b.*q quit, end command")
        return screen


class WithoutScreen(Lingering):
    def test_a_duration_writes_the_output_and_then_waits(self):
        for command, output in (("record", "a.folded"), ("stat", "a.txt")):
            with self.subTest(command):
                (self.dir / "go").unlink(missing_ok=True)
                process = self.background(command, "--duration", "0.3", "-o", output)
                self.await_waiting(process)
                self.assertRegex(self.read(output), "main|elapsed")
                self.let_finish("TERM")
                self.assertEqual(process.stdout.read(), "flushing\nshut down\n")
                self.assertEqual(process.wait(), 0)

    def test_a_script_gets_its_pipes_back_from_a_command_that_stays(self):
        process = self.background("record")
        self.pid()
        process.terminate()
        output, errors = process.communicate(timeout=60)
        self.assertEqual((process.returncode, output), (0, "flushing\n"))
        self.assertIn(f"(pid {self.pid()}) has not ended, and is left running", errors)
        self.let_finish("TERM")
        rest, = self.dir.glob("stacktop-output-*")
        wait_for(lambda: rest.read_text() == "shut down\n", "its last output")

    def test_only_a_second_request_kills(self):
        process = self.background("stat", "--duration", "0.2")
        self.await_waiting(process)
        process.terminate()
        self.assertIn("a second signal kills it", process.stderr.readline())
        self.assertEqual(self.read("log").split(), ["TERM"])
        wait_for(lambda: process.terminate() or process.poll() is not None, "the second request")
        self.assertIn(f"killed {self.program.name} (pid {self.pid()})", process.stderr.read())
        self.assertFalse(os.path.exists(f"/proc/{self.pid()}"))

    def test_what_a_shell_leaves_behind_is_asked_and_waited_for(self):
        process = self.background("record", "--duration", "0.5", "--", "sh", "-c", '"$1"; true')
        self.await_waiting(process)
        self.let_finish("TERM")
        self.assertEqual(process.wait(), 0)

    def test_a_signal_for_the_group_is_not_doubled(self):
        for command, name in (("record", "TERM"), ("stat", "INT")):
            with self.subTest(command):
                for earlier in ("go", "pid"):
                    (self.dir / earlier).unlink(missing_ok=True)
                process = self.background(command)
                self.pid()
                # Two signals that come together are one, so the command takes the group's first.
                process.send_signal(signal.SIGSTOP)
                os.killpg(process.pid, signal.Signals["SIG" + name])
                wait_for(lambda: self.read("log"), "the request")
                process.send_signal(signal.SIGCONT)
                self.await_waiting(process)
                self.let_finish(name)
                self.assertEqual(process.wait(), 7)

    def test_what_a_signal_for_the_group_orphans_is_waited_for(self):
        process = self.background("record", "--", "sh", "-c", '"$1"; true')
        self.pid()
        os.killpg(process.pid, signal.SIGTERM)
        self.await_waiting(process)
        self.let_finish("TERM")

    def test_hangups_ask_once_and_never_kill(self):
        process = self.background("record")
        self.pid()
        process.send_signal(signal.SIGHUP)
        self.await_waiting(process)
        process.send_signal(signal.SIGHUP)
        self.let_finish("TERM")
        self.assertEqual(process.wait(), 7)

    def test_the_terminals_ctrl_c_is_not_doubled(self):
        screen = self.screen("stat", "--", self.program)
        self.pid()
        screen.press("C-c")
        screen.wait("(?s)elapsed.*Ctrl-C kills it")
        self.let_finish("INT")
        self.assertEqual(screen.wait_exit(), 7)

    def test_the_command_and_its_output_outlive_stacktop(self):
        process = self.background("record", "--duration", "50")
        pid = self.pid()
        process.kill()
        process.wait()
        os.kill(pid, signal.SIGINT)
        self.let_finish("INT")
        self.assertEqual(process.stdout.read(), "flushing\nshut down\n")


class UnderScreen(Lingering):
    def test_quitting_keeps_the_run_and_waits_for_the_whole_group(self):
        screen = self.watch("sh", "-c", f"{self.program}; true")
        screen.press("q")
        text = screen.wait("(?s)flushing.*Ctrl-C kills it")
        kept = self.dir / ".cache/stacktop/last.prof"
        self.assertIn(f"again: stacktop {kept.resolve()}", text.replace("\n", ""))
        self.assertGreater(self.folded(kept).share("main"), 50)
        self.assertEqual([path.stat().st_mode & 0o777 for path in (kept.parent, kept)],
                         [0o700, 0o600])
        self.let_finish("TERM")
        screen.wait("shut down")
        self.assertEqual(screen.wait_exit(), 0)

    def test_ctrl_c_after_quitting_kills(self):
        screen = self.watch()
        screen.press("q")
        screen.wait("Ctrl-C kills it")
        pid = self.pid()
        screen.press("C-c")
        # tmux may drop what a program prints just before it exits.
        self.assertEqual(screen.wait_exit(), 0)
        self.assertFalse(os.path.exists(f"/proc/{pid}"))

    def test_a_closed_terminal_ends_it_cleanly_and_keeps_its_output(self):
        screen = self.watch()
        screen.tmux("kill-server")
        self.let_finish("TERM")
        screen.close()
        held, = self.dir.glob("stacktop-output-*")
        self.assertEqual(held.read_text(), "flushing\nshut down\n")
        self.assertTrue((self.dir / ".cache/stacktop/last.prof").exists())


class LastRun(Lingering):
    def quit_a_run(self):
        self.write("go", "")
        screen = self.watch()
        screen.press("q")
        screen.wait_exit()

    def test_a_failed_run_replaces_nothing_and_a_good_one_leaves_the_one_before(self):
        self.env["XDG_CACHE_HOME"] = str(self.dir / "cache")
        kept = self.dir / "cache/stacktop/last.prof"
        self.quit_a_run()
        first, own_name = kept.read_bytes(), kept.resolve()
        screen = self.screen("--", "ls", "--nosuchflag", env=self.env)
        screen.wait("exited")
        screen.press("q")
        self.assertEqual(screen.wait_exit(), 2)
        self.assertEqual(kept.read_bytes(), first)
        self.quit_a_run()
        self.assertNotEqual(kept.resolve(), own_name)
        self.assertEqual(own_name.read_bytes(), first)

    def test_only_the_latest_runs_stay(self):
        folder = self.dir / ".cache/stacktop"
        folder.mkdir(parents=True)
        earlier = [folder / f"run-2020010{day}-000000-7.prof" for day in range(1, 7)]
        for path in earlier:
            path.write_text("a run")
        self.quit_a_run()
        self.assertCountEqual(folder.glob("run-*"),
                              [*earlier[-3:], (folder / "last.prof").resolve()])

    def test_a_run_with_samples_is_kept_however_soon_it_fails(self):
        screen = self.screen("-e", "page-faults", "-c", "5", "--", "false", env=self.env)
        screen.wait("exited")
        screen.press("q")
        screen.wait_exit()
        self.assertIn("to see this run again", screen.tmux("capture-pane", "-p", "-S", "-"))
        kept, = (self.dir / ".cache/stacktop").glob("[fr]*.prof")
        self.assertGreater(self.folded(kept).total, 0)

    def test_tmpdir_stands_in_for_a_cache_folder_that_is_not_ours(self):
        (self.dir / ".cache").mkdir()
        (self.dir / "elsewhere").mkdir()
        (self.dir / ".cache/stacktop").symlink_to(self.dir / "elsewhere")
        self.quit_a_run()
        self.assertEqual(list((self.dir / "elsewhere").iterdir()), [])
        self.assertTrue((self.dir / f"stacktop-{os.geteuid()}/last.prof").exists())

    def test_root_writes_nothing_in_another_users_folder(self):
        need_root()
        theirs = self.dir / "theirs"
        theirs.mkdir()
        os.chown(theirs, 65534, 65534)
        self.env["XDG_CACHE_HOME"] = str(theirs)
        self.quit_a_run()
        self.assertEqual(list(theirs.iterdir()), [])
        self.assertTrue((self.dir / ".cache/stacktop/last.prof").exists())
