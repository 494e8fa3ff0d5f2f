"""No output destroys an input or a good file, and none gives a command's arguments away."""

import gzip
import os
import re
import shutil

from harness import SOURCE, STACKTOP, Case, need_sampling, wait_for
from harness.tracing import need_tracefs

RECORDING = (SOURCE / "tests/data/version-1.prof").read_bytes()
MARK = "hunter2"
BUSY = ("sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done")


class OutputCase(Case):
    def files(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir() if path.is_file()}

    def shell(self, line, **options):
        return self.command("sh", "-c", line.replace("stacktop ", f"'{STACKTOP}' "), **options)


class Clashes(OutputCase):
    def setUp(self):
        super().setUp()
        for name in ("run.prof", "run.prof.old", "stacktop.prof", "text.prof.old"):
            self.write(name, RECORDING)
        for name in ("in.folded", "other.folded", "text.prof"):
            self.write(name, "main;work 3\n")
        self.write("packed", gzip.compress(RECORDING))
        self.write("perf.data", b"PERFILE2" + bytes(200))
        self.write("job", "#!/bin/sh\n")
        (self.dir / "job").chmod(0o755)
        shutil.copy(shutil.which("true"), self.dir / "program")
        os.link(self.dir / "in.folded", self.dir / "hard.folded")
        os.symlink("in.folded", self.dir / "soft.folded")

    def assert_refused(self, cause, *lines):
        before = self.files()
        for line in lines:
            with self.subTest(line):
                self.assertIn(cause, self.shell(line, status=2).stderr)
                self.assertEqual(self.files(), before)

    def test_an_input_under_any_name(self):
        self.assert_refused(
            "is also an input",
            *(f"stacktop export in.folded {output}" for output in (
                "-o in.folded", "-o ./in.folded", "-o hard.folded", "-o soft.folded",
                ">> in.folded", "-o /dev/stdout >> in.folded")),
            "stacktop export - -o in.folded < in.folded",
            "stacktop diff in.folded other.folded -o in.folded",
            "stacktop diff in.folded other.folded -o other.folded",
            "stacktop script run.prof -o run.prof",
            "stacktop annotate run.prof main -o run.prof",
            "stacktop trace -i run.prof -o run.prof",
            "stacktop export run.prof.old -o run.prof",
            "stacktop export -o stacktop.prof")

    def test_what_the_command_needs(self):
        self.assert_refused(
            "is used by the command", "stacktop record -o job -- ./job",
            "stacktop record -o job -- sh job", "PATH=$PWD stacktop stat -o job -- job",
            "stacktop stat -o in.folded -- cat < in.folded")
        self.assert_refused("is a program", "stacktop record -o program -- true")

    def test_a_recording(self):
        self.assert_refused(
            "is a recording",
            *(f"stacktop stat -o {name} -- true" for name in ("run.prof", "perf.data", "packed")),
            "stacktop trace -o perf.data -- true",
            "stacktop record --format svg -o run.prof -- true",
            "stacktop record -o - -- true >> run.prof",
            "stacktop record -o text.prof -- true",
            "stacktop script in.folded -o run.prof",
            "stacktop doctor >> run.prof")

    def test_a_source_file_that_is_annotated(self):
        need_sampling()
        self.write("own.c", "int main(void) { for (volatile int i = 0; i < 50000000; i++); }\n")
        self.command("cc", "-g", "-o", "own", "own.c")
        self.stacktop("record", "-o", "own.prof", "--", "./own")
        self.assert_refused("is also an input", "stacktop annotate own.prof main >> own.c",
                            "stacktop annotate own.prof main -o new.txt -o own.c")

    def test_two_outputs_in_one_place(self):
        self.assert_refused(
            "name each output once", "stacktop export run.prof -o new.svg -o ./new.svg",
            "stacktop export run.prof -o in.folded -o hard.folded",
            "stacktop export run.prof -o - -o /dev/stdout",
            "stacktop record -o run.prof -o run.prof.old -- true")

    def test_a_redirected_recording_is_private(self):
        self.shell("stacktop export run.prof --format prof > copy", umask=0)
        self.assertEqual((self.dir / "copy").stat().st_mode & 0o777, 0o600)


class RunsThatCameToNothing(OutputCase):
    OUTPUTS = ("-o", "run.prof", "-o", "run.svg")

    def setUp(self):
        super().setUp()
        need_sampling()
        self.write("run.prof", RECORDING)
        self.write("run.prof.old", RECORDING + b"older")
        self.write("run.svg", "<svg/>")
        self.before = self.files()

    def test_a_command_that_fails_at_once(self):
        for _ in range(2):
            done = self.stacktop("record", "-q", *self.OUTPUTS, "--", "ls", "--nosuchflag",
                                 status=2)
            self.assertIn("run.prof is left as it was", done.stderr)
        self.assertEqual({name: data for name, data in self.files().items()
                          if not name.endswith(".failed")}, self.before)

    def test_its_samples_are_put_aside(self):
        self.stacktop("record", "-e", "page-faults", "-c", "10", *self.OUTPUTS, "--", "false",
                      status=1)
        self.assertGreater(self.folded("run.prof.failed").total, 0)
        self.assertEqual(self.files()["run.prof"], RECORDING)

    def test_the_counters_of_a_command_that_fails_at_once(self):
        self.write("counts", "earlier")
        self.stacktop("stat", "-o", "counts", "--", "false", status=1)
        self.assertEqual(self.files()["counts"], b"earlier")
        self.assertIn(b"task-clock", self.files()["counts.failed"])

    def test_the_intervals_of_a_command_that_fails_at_once(self):
        for name in ("counts", "counts.csv"):
            self.write(name, "earlier")
            self.stacktop("stat", "-I", "10", "-o", name, "--", "sh", "-c", "sleep 0.03; false",
                          status=1)
            self.assertEqual(self.files()[name], b"earlier")
            self.assertIn(b"task-clock", self.files()[name + ".failed"])

    def test_a_trace_without_calls(self):
        need_tracefs()
        self.write("own.c", "void never(void) {} int main(void) {}")
        self.command("cc", "-o", "own", "own.c")
        self.write("calls.txt", "earlier")
        self.stacktop("trace", "--function", "never", "-o", "calls.txt", "--", "./own")
        self.assertEqual(self.files()["calls.txt"], b"earlier")

    def test_a_selection_of_nothing(self):
        self.write("in.prof", RECORDING)
        before = self.files()
        for flags in (("--comms", "nosuch"), ("--time", "50,60")):
            done = self.stacktop("export", "-q", "in.prof", *flags, *self.OUTPUTS)
            self.assertIn("no sample is selected, so run.svg is left", done.stderr)
            self.assertEqual(self.files(), before)

    def test_a_recording_stays_while_the_command_may_read_it(self):
        script = BUSY[2] + '; cp "$0" seen'
        self.stacktop("record", "-o", "run.prof", "--", "sh", "-c", "false", "run.prof", status=1)
        self.assertEqual({name: self.files()[name] for name in self.before}, self.before)
        self.stacktop("record", "-o", "run.prof", "--", "sh", "-c", script, "run.prof")
        self.assertEqual([self.files()[name] for name in ("seen", "run.prof.old")], [RECORDING] * 2)
        self.assertNotEqual(self.files()["run.prof"], RECORDING)
        self.assertGreater(self.folded("run.prof").total, 0)
        self.assertEqual(list(self.dir.glob("*.new")), [])

    def test_no_samples_and_no_start(self):
        self.stacktop("record", "-F", "1", *self.OUTPUTS, "--", "true")
        self.stacktop("record", *self.OUTPUTS, "--", "./absent", status=127)
        self.assertEqual(self.files(), self.before)

    def test_a_good_run_takes_the_names(self):
        self.stacktop("record", *self.OUTPUTS, "--", *BUSY)
        self.assertEqual(self.files().keys(), self.before.keys())
        self.assertEqual(self.files()["run.prof.old"], RECORDING)
        self.assertNotEqual(self.files()["run.svg"], b"<svg/>")

    def test_a_killed_run_has_its_name(self):
        target = self.start_busy("sh", "-c", "while :; do :; done")
        recorder = self.start(STACKTOP, "record", "-p", str(target.pid), "-o", "run.prof")
        wait_for(lambda: (self.dir / "run.prof.old").read_bytes() == RECORDING
                 and self.stacktop("export", "run.prof", status=None).stdout, "samples on disk")
        recorder.kill()
        recorder.wait()
        self.assertGreater(self.folded("run.prof").total, 0)


class Arguments(OutputCase):
    def formats_that_tell(self, source, *flags):
        listed = self.stacktop("export", source, "--format", "?", status=2).stderr
        told = set()
        for name in re.search("use one of (.*)", listed)[1].split(", "):
            done = self.stacktop("export", source, "--format", name, *flags, text=False,
                                 status=None if name == "trace" else 0)  # which needs times
            data = done.stdout
            if MARK.encode() in (gzip.decompress(data) if name == "pprof" else data):
                told.add(name)
        return told - {"prof"}

    def test_of_a_launched_command(self):
        need_sampling()
        shutil.copy(shutil.which("sh"), self.dir / "my shell")
        self.stacktop("record", "-o", "run.prof", "--", "./my shell", *BUSY[1:], MARK)
        self.assertEqual(self.formats_that_tell("run.prof"), set())
        self.assertEqual(self.formats_that_tell("run.prof", "--arguments"),
                         {"pprof", "callgrind", "text", "json"})
        self.assertRegex(self.stacktop("report", "run.prof").stdout, "Target: +my shell, pid")
        for name in ("text", "json", "csv", "svg", "folded"):
            done = self.stacktop("diff", "run.prof", "run.prof", "--format", name)
            self.assertNotIn(MARK, done.stdout + done.stderr)
        self.stacktop("export", "run.prof", "-o", "copy.prof")
        self.assertIn(MARK, self.stacktop("report", "copy.prof", "--arguments").stdout)

    def test_of_a_process_with_a_title(self):
        need_sampling()
        script = f"exec -a 'db://{MARK} x' sh -c 'while :; do :; done'"
        target = self.start_busy("bash", "-c", script)
        self.stacktop("record", "-p", str(target.pid), "--duration", "0.2", "-o", "run.prof")
        self.assertEqual(self.formats_that_tell("run.prof"), set())

    def test_of_a_process_that_renames_itself(self):
        need_sampling()
        script = 'printf "app $0" > /proc/self/comm; ' + BUSY[2]
        self.stacktop("record", "-o", "run.prof", "--", "sh", "-c", script, MARK)
        self.assertEqual(self.formats_that_tell("run.prof"), set())
        self.assertEqual(self.formats_that_tell("run.prof", "--comms", f"app {MARK}"), set())
        for flags in ((), ("--comms", f"app {MARK}"), ("--time", "0.005,")):
            whole = self.stacktop("export", "run.prof", "--arguments", *flags).stdout
            self.assertIn(MARK, whole)
            self.assertCountEqual(self.stacktop("export", "run.prof", *flags).stdout.splitlines(),
                                  whole.replace(f"app {MARK}", "app").splitlines())

    def test_of_titles_of_any_shape(self):
        need_sampling()
        for title, argument in (("w:$0", MARK), ("w-$0", MARK), ("$0", MARK), ("w $TOLD", "x")):
            with self.subTest(title):
                script = f'printf "{title}" > /proc/self/comm; : > "ready$$"; while :; do :; done'
                target = self.start("sh", "-c", script, argument, env={"TOLD": MARK})
                wait_for((self.dir / f"ready{target.pid}").exists, "the title")
                attach = ("-p", str(target.pid))
                self.stacktop("record", *attach, "--duration", "0.2", "-o", "run.prof")
                self.assertIn(MARK, self.stacktop("export", "run.prof", "--arguments").stdout)
                self.assertEqual(self.formats_that_tell("run.prof"), set())
                for words in (("stat", "--duration", "0.01"), ("doctor",)):
                    done = self.stacktop(*words, *attach)
                    self.assertNotIn(MARK, done.stdout + done.stderr)
                target.kill()

    def test_in_a_listing_of_calls(self):
        need_tracefs()
        self.write("own.c", """#include <sys/prctl.h>
                               void work(void) {}
                               int main(int n, char **v) { prctl(PR_SET_NAME, v[1]); work(); }""")
        self.command("cc", "-o", "own", "own.c")
        for flags in ((), ("--arguments",)):
            said = self.stacktop("trace", *flags, "--function", "work", "--listing", "--", "./own",
                                 f"w:{MARK}").stderr
            self.assertIn(f"(w:{MARK})" if flags else "(w)", said)

    def test_in_stat(self):
        need_sampling()
        for name in ("text", "json", "csv"):
            done = self.stacktop("stat", "--format", name, "--", "true", MARK)
            self.assertNotIn(MARK, done.stderr)
        self.assertIn(MARK, self.stacktop("stat", "--arguments", "--", "true", MARK).stderr)

    def test_in_files_of_other_tools(self):
        for text in (
                f"# callgrind format\ncmd: ./app {MARK}\nevents: Ir\nfn=main\n1 5\ntotals: 5\n",
                f"# cmdline : perf record -- ./app {MARK}\n"
                "app 7 1.000000: 1000 cpu-clock:\n\t1000 main (/app)\n\n",
                f"running ./app {MARK} now\n" + "".join(f"main;f{i} 3\n" for i in range(50))):
            self.write("foreign", text)
            self.assertEqual(self.formats_that_tell("foreign"), set(), text)


class Saving(OutputCase):
    def test_a_part_of_the_run_is_called_so(self):
        self.write("run.prof", RECORDING)
        screen = self.screen("run.prof", "--time", "0.05,0.1")
        screen.wait("main")
        screen.press("S")
        screen.type("part.prof")
        screen.press("Enter")
        screen.wait(r"saved only 0\.05 to 0\.1 s of .*: part\.prof")
