"""Commands, exit statuses, signals and the config file."""

import json
import os
import signal

from harness import SOURCE, STACKTOP, Case, build_program, need_sampling, need_tool, wait_for

PROFILE = "main;parse 30\nmain;render 70\n"


class Usage(Case):
    def assert_refused(self, status, message, *arguments):
        done = self.stacktop(*arguments, status=status)
        self.assertRegex(done.stderr, r"\Astacktop: [^\n]*; [^\n]*\n\Z")
        self.assertIn(message, done.stderr)
        self.assertEqual(done.stdout, "")

    def test_wrong_usage_is_status_2_with_a_cure(self):
        self.write("a.folded", PROFILE)
        self.assert_refused(2, "did you mean record?", "recrod")
        self.assert_refused(2, "stacktop -p 4121", "4121")
        self.assert_refused(2, "stacktop -- /bin/true", "report", "/bin/true")
        self.assert_refused(2, "no target", "record")
        self.assert_refused(2, "no file given", "report")
        self.assert_refused(2, ".svg", "export", "a.folded", "-o", "a.png")
        self.assert_refused(2, "given twice", "record", "-o", "a.svg", "-o", "a.svg", "true")

    def test_a_forgotten_double_dash_is_pointed_out(self):
        self.assert_refused(2, "`stacktop -- python3`", "python3", "app.py")
        self.assert_refused(2, "meant for ./app, put -- before", "./app", "-x")
        self.assert_refused(1, "to launch /bin/sleep, put -- before", "/bin/sleep", "5")

    def test_a_wrong_or_late_command_is_pointed_out(self):
        self.assert_refused(2, "did you mean record?", "recrod", "--", "true")
        self.assert_refused(2, "put it first", "--ascii", "diff", "a", "b")

    def test_failure_is_status_1_with_a_cure(self):
        self.assert_refused(1, "missing.prof", "report", "missing.prof")
        self.assert_refused(1, "terminal", "-p", os.getpid())

    def test_an_unwritable_output_is_found_before_the_command_runs(self):
        self.assert_refused(1, "nowhere", "record", "-o", "nowhere/a.svg", "--", "touch", "ran")
        self.assertFalse((self.dir / "ran").exists())

    def test_a_reader_that_has_left_is_no_failure(self):
        self.write("a.folded", PROFILE)
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for arguments in (["list"], ["report", "a.folded"], ["trace", "-i", "a.folded"]):
            self.assertNotIn("pipe", self.stacktop(*arguments, stdout=writer).stderr)

    def test_a_private_file_stays_private(self):
        self.write("a.folded", PROFILE)
        for command in ("report", "trace"):
            output = self.write(command + ".txt", "")
            output.chmod(0o600)
            self.stacktop(command, "-i", "a.folded", "-o", output)
            self.assertNotEqual(output.read_text(), "")
            self.assertEqual(output.stat().st_mode & 0o777, 0o600)

    def test_help_and_version(self):
        self.assertRegex(self.stacktop("--version").stdout, r"^stacktop \d+\.\d+.*\nfeatures: ")
        self.assertIn("--fail-above", self.stacktop("diff", "--help").stdout)
        self.assertIn("snapshot", self.stacktop("help", "keys").stdout)
        for line in self.stacktop("--help").stdout.splitlines():
            self.assertLessEqual(len(line), 80, line)

    def test_the_config_file_gives_defaults_that_flags_override(self):
        self.write("a.folded", PROFILE)
        (self.dir / "stacktop").mkdir()
        self.write("stacktop/config", "percent-limit = 50\n")
        env = {"XDG_CONFIG_HOME": str(self.dir)}
        self.assertEqual(self.report("a.folded", env=env)[0].weight("parse"), 0)
        overridden = self.report("a.folded", "--percent-limit", "0", env=env)[0]
        self.assertEqual(overridden.weight("parse"), 30)
        self.write("stacktop/config", "\nfrequ = 1\n")
        done = self.stacktop("report", "a.folded", env=env, status=2)
        self.assertRegex(done.stderr, r"config: line 2: .*did you mean freq")


class LaunchedCommand(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def test_its_exit_status_is_ours(self):
        self.stacktop("record", "--", "sh", "-c", "exit 7", status=7)
        self.stacktop("record", "--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)
        done = self.stacktop("record", "--", "no-such-program", status=127)
        self.assertIn("no-such-program", done.stderr)

    def test_the_usual_reasons_why_it_is_not_found_get_their_cures(self):
        self.write("app", "#!/bin/sh\n").chmod(0o755)
        self.assertIn("put ./ before", self.stacktop("record", "app", status=127).stderr)
        self.assertIn("sh -c", self.stacktop("record", "ls | wc", status=127).stderr)

    def test_it_keeps_its_streams_and_default_signals(self):
        script = "cat; grep -E 'SigBlk|SigIgn' /proc/self/status"
        done = self.stacktop("record", "-q", "--", "sh", "-c", script, input="piped\n")
        self.assertEqual(done.stdout, self.command("sh", "-c", script, input="piped\n").stdout)

    def test_a_recording_that_is_named_like_a_picture_gets_a_warning(self):
        self.assertIn("end the name in .svg", self.stacktop("record", "-o", "a.png", "true").stderr)
        self.assertNotIn(".svg", self.stacktop("record", "-o", "perf.data", "true").stderr)

    def test_one_that_sleeps_gets_a_pointer_to_wall_time(self):
        self.assertIn("--mode wall", self.stacktop("record", "sleep", 0.6).stderr)

    def test_nohup_protects_it_too(self):
        done = self.command("nohup", STACKTOP, "record", "--", "sh", "-c", "kill -HUP $$; echo on")
        self.assertEqual(done.stdout, "on\n")

    def test_its_output_stays_out_of_a_stream(self):
        done = self.stacktop("record", "--format", "json", "--", "echo", "chatter")
        self.assertIn("chatter", done.stderr)
        self.assertIn("events", json.loads(done.stdout))

    def test_an_interrupt_reaches_it_and_the_run_is_saved(self):
        script = 'trap "exit 9" TERM; "$0" 0.2; touch ready; while :; do sleep 0.05; done'
        recorder = self.start(STACKTOP, "record", "-q", "-o", "a.prof", "-o", "a.folded", "--",
                              "sh", "-c", script, build_program("demos/shares.c"))
        wait_for((self.dir / "ready").exists, "the command to have run")
        recorder.terminate()
        self.assertEqual(recorder.wait(), 9)
        self.assertGreater(self.folded("a.prof").weight("main", "render"), 0)
        self.assertIn(";render;", (self.dir / "a.folded").read_text())

    def test_under_the_screen_its_output_is_held_and_then_shown(self):
        screen = self.screen(f"{STACKTOP} -- sh -c 'echo $((6 * 7))nd; cat; exit 5'; "
                             "echo status $?; exec cat", shell=True, env={"TMPDIR": str(self.dir)})
        self.assertNotIn("42nd", screen.wait("(?i)exited"))
        screen.press("q")
        self.assertIn("42nd", screen.wait("(?m)^status 5"))
        self.assertEqual(list(self.dir.glob("stacktop-output-*")), [])

    def test_progress_shows_on_a_terminal(self):
        screen = self.screen("record", "--", build_program("demos/shares.c"))
        screen.wait(r"\d+ s, [1-9][\d,]* samples")
        screen.press("C-c")
        self.assertEqual(screen.wait_exit(), 128 + signal.SIGINT)
        self.assertGreater(self.report()[0]["samples"], 0)


class Generated(Case):
    def test_the_man_page_matches_the_tables(self):
        page = (SOURCE / "man/stacktop.1").read_text()
        fresh = self.command(SOURCE / "build-aux/update-manual", STACKTOP, input=page).stdout
        self.assertEqual(fresh, page, "run `make update-manual`")

    def completions(self, shell):
        return self.write("script", self.stacktop("completions", shell).stdout)

    def test_bash_completes_commands_options_and_values(self):
        def complete(*words):
            script = (f". {self.completions('bash')}; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1));"
                      '_stacktop; echo "${COMPREPLY[@]}"')
            return self.command("bash", "-c", script, "bash", "stacktop", *words).stdout.split()
        self.assertEqual(complete("rec"), ["record"])
        self.assertEqual(complete("diff", "--fa"), ["--fail-above"])
        self.assertEqual(complete("record", "--fa"), [])
        self.assertEqual(complete("--mode", "w"), ["wall"])
        self.assertEqual(complete("export", "--format", "pp"), ["pprof"])
        self.assertEqual(complete("help", "ann"), ["annotate"])
        self.assertIn("sleep", complete("record", "--", "slee"))

    def test_fish_completes_options(self):
        script = f"source {self.completions('fish')}; complete -C 'stacktop diff --fail'"
        self.assertRegex(self.command(need_tool("fish"), "-c", script).stdout, r"^--fail-above\t")

    def test_zsh_completes_options(self):
        self.completions("zsh").rename(self.dir / "_stacktop")
        self.write(".zshrc", "fpath=($HOME $fpath); autoload compinit; compinit -u; PS1='ready> '")
        screen = self.screen(f"exec {need_tool('zsh')} -d", shell=True)
        screen.wait("ready>")
        screen.type("stacktop diff --fai\t")
        screen.wait("--fail-above")
