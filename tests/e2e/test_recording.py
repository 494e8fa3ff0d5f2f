"""Recordings: what they hold, where they travel, and what survives when things go wrong."""

import itertools
import os
import re
import resource
import shutil
import signal
import struct
import subprocess
import zlib

from harness import (SOURCE, STACKTOP, Case, Folded, build_program, cpu_time, need_sampling,
                     need_tool, wait_for)

VERSION_1 = SOURCE / "tests/data/version-1.prof"
SECOND = 1_000_000_000
SAMPLE = 9


def take_number(stream):
    value = 0
    for shift in itertools.count(0, 7):
        byte = next(stream)
        value |= (byte & 0x7f) << shift
        if byte < 0x80:
            return value


class RecordingCase(Case):
    def blocks(self, data):
        """The (unpacked size, payload) of each block, read by the rules of stacktop(5) alone."""
        self.assertEqual(data[:10], bytes.fromhex("8953544b0d0a1a0a 0100"))
        self.assertIn(data[10:12], (b"\0\0", b"\1\0"))
        checksum, at, blocks = zlib.crc32(data[:12]), 12, []
        while at < len(data):
            packed, unpacked, stated = struct.unpack_from("<III", data, at)
            payload = data[at + 12:at + 12 + packed]
            checksum = zlib.crc32(data[at:at + 8] + payload, checksum)
            self.assertEqual(checksum, stated)
            blocks.append((unpacked, payload))
            at += 12 + packed
        self.assertEqual(blocks[-1][0], 0)
        return blocks

    def unpack(self, path):
        sizes, payloads = zip(*self.blocks(path.read_bytes()))
        content = self.command(need_tool("zstd"), "-d", input=b"".join(payloads), text=False).stdout
        self.assertEqual(len(content), sum(sizes))
        return content


class Version1Point1(RecordingCase):
    """tests/data/version-1.1.prof is the heap of `demos/modes leak`."""

    def test_it_still_reads_the_same(self):
        path = VERSION_1.with_name("version-1.1.prof")
        self.assertEqual(self.stacktop("export", path).stdout,
                         path.with_suffix(".folded").read_text())
        report = self.stacktop("report", "--sort", "command", path).stdout
        self.assertRegex(report, r"(?s)RSS [\d.]+ MiB.*modes leak 0\.5")


class Version1(RecordingCase):
    """tests/data/version-1.prof is a run of demos/shares.c. It must open the same for ever."""

    def test_it_still_reads_the_same(self):
        done = self.stacktop("export", VERSION_1)
        self.assertEqual(done.stdout, VERSION_1.with_suffix(".folded").read_text())
        self.assertNotIn("the recording", done.stderr)

    def test_the_manual_is_enough_to_read_its_samples(self):
        stream, time, samples = iter(self.unpack(VERSION_1)), 0, []
        for kind in stream:
            fields = iter(bytes(itertools.islice(stream, take_number(stream))))
            if kind == SAMPLE:
                _, _, cpu, weight, _, step = (take_number(fields) for _ in range(6))
                time += (step - 1) // 2 if step % 2 else -(step // 2)
                samples.append((cpu - 1, time // 1000, weight))
        printed = re.findall(r"\[(\d+)\] +(\d+)\.(\d{6}): +(\d+) ",
                             self.stacktop("script", VERSION_1).stdout)
        self.assertGreater(len(samples), 100)
        self.assertEqual(samples, [(int(cpu), int(seconds + micro), int(weight))
                                   for cpu, seconds, micro, weight in printed])

    def test_files_merge(self):
        single = self.folded(VERSION_1).stacks
        self.assertEqual(self.folded(VERSION_1, VERSION_1).stacks, single + single)

    def test_merged_runs_name_each_target_once(self):
        need_sampling()
        for program in ("true", "echo"):
            self.stacktop("record", "-o", f"{program}.prof", program)
        report = self.stacktop("report", "true.prof", "echo.prof", "true.prof").stdout
        self.assertRegex(report, r"Target: +true,echo, pid \d+,\d+\n")

    def test_a_selection_that_leaves_nothing_gets_a_warning(self):
        def errors(*selection):
            return self.stacktop("export", VERSION_1, *selection).stderr
        self.assertIn("pass the filters", errors("--focus", "no_such_function"))
        self.assertIn("after the run", errors("--time", "5000,"))
        self.assertNotRegex(errors("--focus", "main", "--time", "0.1,"), "filters|after the run")

    def test_an_exported_recording_is_private_and_keeps_the_selection(self):
        self.stacktop("export", VERSION_1, "--time", "0.1,0.2", "-o", "part.prof")
        self.assertEqual((self.dir / "part.prof").stat().st_mode & 0o777, 0o600)
        part = self.folded("part.prof")
        self.assertEqual(part.stacks, self.folded(VERSION_1, "--time", "0.1,0.2").stacks)
        self.assertTrue(0 < part.total < self.folded(VERSION_1).total)

    def test_a_cut_file_opens_with_a_warning(self):
        done = self.stacktop("export", self.write("cut.prof", VERSION_1.read_bytes()[:-20]))
        self.assertRegex(done.stderr, r"cut short after byte \d+; showing the first [\d.]+ ms")
        self.assertGreater(Folded(done.stdout).total, 0)


class Live(RecordingCase):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.shares = build_program("demos/shares.c", "-g")

    def test_it_needs_no_binary_and_agrees_with_the_other_outputs(self):
        program = shutil.copy(self.shares, self.dir)
        done = self.stacktop("record", "-o", "a.prof", "-o", "a.folded", "-o", "a.svg", "-o",
                             "a.pb.gz", "--", program, "0.3")
        os.remove(program)
        self.assertRegex(done.stderr, r"[\d,]+ samples.*a\.prof")
        text = (self.dir / "a.folded").read_text()
        self.assertIn(";main;render;checksum;shuffle_[i] ", text)
        self.assertEqual(self.stacktop("export", "a.prof").stdout, text)
        self.assertEqual(self.folded("a.pb.gz").total, Folded(text).total)
        self.assertIn("<title>render (", (self.dir / "a.svg").read_text())

    def test_wall_time_is_what_every_export_of_a_wall_recording_holds(self):
        self.stacktop("record", "--mode", "wall", "--", "sleep", "0.2")
        wall = self.folded("stacktop.prof").total
        self.assertGreater(wall, 0.15 * SECOND)
        for name in ("prof", "pprof", "speedscope", "callgrind", "script"):
            self.stacktop("export", "stacktop.prof", "--format", name, "-o", name)
            self.assertEqual(self.folded(name).total, wall, name)

    def test_it_is_private_and_keeps_its_predecessor(self):
        path = self.dir / "stacktop.prof"
        self.stacktop("record", "--", self.shares, "0.1", umask=0)
        first = path.read_bytes()
        self.stacktop("record", "-p", "4194304", status=1)
        self.assertEqual(path.read_bytes(), first)
        self.stacktop("record", "--", self.shares, "0.1", umask=0)
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assertEqual((self.dir / "stacktop.prof.old").read_bytes(), first)

    def test_it_holds_no_stack_memory_or_environment(self):
        self.stacktop("record", "--", build_program("secretive.c"), env={"SECRET": "open-sesame"})
        content = self.unpack(self.dir / "stacktop.prof")
        self.assertIn(b"secretive\0", content)
        self.assertIn(os.uname().release.encode(), content)
        self.assertNotIn(b"sesame", content)
        self.assertNotIn(b"SECRET", content)

    def test_it_is_a_small_fraction_of_the_stacks_that_perf_would_keep(self):
        self.stacktop("record", "--", self.shares, "1")
        perf_size = 8192 * self.report("stacktop.prof")[0]["samples"]
        self.assertLess((self.dir / "stacktop.prof").stat().st_size, perf_size / 300)

    def test_names_are_filled_in_when_the_symbols_turn_up(self):
        program = self.dir / "shares"
        self.command(need_tool("strip"), "-o", program, self.shares)
        self.stacktop("record", "--", program, "0.3")
        self.assertEqual(self.folded("stacktop.prof").weight("render"), 0)
        shutil.copy(build_program("demos/shares.c", "-g", "-O1"), program)
        self.assertEqual(self.folded("stacktop.prof").weight("render"), 0, "another build")
        program.unlink()
        elsewhere = self.dir / "root" / program.relative_to("/")
        elsewhere.parent.mkdir(parents=True)
        shutil.copy(self.shares, elsewhere)
        named = self.folded("stacktop.prof", "--symfs", "root")
        self.assertGreater(named.share("main", "render", "checksum"), 30)
        if not any("+0x" in frame for stack in named.stacks for frame in stack):
            exported = self.stacktop("export", "stacktop.prof", "--symfs", "root")
            self.assertNotIn("stripped", exported.stderr)

    def test_a_killed_recorder_loses_at_most_two_seconds(self):
        target = self.start_busy(self.shares)
        recorder = self.start(STACKTOP, "record", "-p", target.pid)
        wait_for((self.dir / "stacktop.prof").exists, "the recording to begin")
        start = cpu_time(target.pid)
        wait_for(lambda: cpu_time(target.pid) - start > 2.5 * SECOND, "the target to run")
        recorder.kill()
        spent = cpu_time(target.pid) - start
        recorder.wait()
        done = self.stacktop("export", "stacktop.prof")
        self.assertIn("cut short", done.stderr)
        folded = Folded(done.stdout)
        self.assertGreater(folded.total, spent - 2 * SECOND)
        self.assertGreater(folded.share("main"), 95)
        wait_for(lambda: cpu_time(target.pid) - start > spent + SECOND / 10, "the target to go on")

    def test_a_stream_is_the_same_bytes_as_a_file(self):
        done = self.stacktop("record", "-o", "-", "-o", "a.folded", "--", self.shares, "0.2",
                             text=False)
        self.assertIn(b"total ", done.stderr, "the command's output must stay out of the stream")
        self.blocks(done.stdout)
        self.assertEqual(self.stacktop("export", "-", input=done.stdout, text=False).stdout,
                         (self.dir / "a.folded").read_bytes())

    def test_a_stream_is_a_live_screen(self):
        target = self.start_busy(self.shares)
        screen = self.screen(f"{{ {STACKTOP} record -o - -p {target.pid}; echo $? >&2; }} 2>said | "
                             f"{STACKTOP} -", shell=True)

        def samples(text):
            found = re.search(r"([\d,]+) samples", text)
            return int(found[1].replace(",", "")) if found else 0
        first = samples(screen.wait("compare_records"))
        screen.wait(lambda text: samples(text) > first)
        screen.press("q")
        self.assertEqual(screen.wait_exit(), 0)
        self.assertRegex((self.dir / "said").read_text(), "(?m)^1$")
        self.assertNotRegex((self.dir / "said").read_text(), "pipe|wrote")
        self.assertIsNone(target.poll())

    def test_the_screen_records_while_watching(self):
        target = self.start_busy(self.shares)
        screen = self.screen("-p", str(target.pid), "-o", "seen.prof")
        screen.wait("compare_records")
        screen.press("q")
        self.assertEqual(screen.wait_exit(), 0)
        self.blocks((self.dir / "seen.prof").read_bytes())
        self.assertGreater(self.folded("seen.prof").weight("compare_records"), 0)

    def test_a_closed_pipe_ends_the_run_and_keeps_the_other_outputs(self):
        target = self.start_busy(self.shares)
        recorder = self.start(STACKTOP, "record", "-o", "-", "-o", "a.prof", "-p", target.pid,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        recorder.stdout.read(1000)
        recorder.stdout.close()
        self.assertEqual(recorder.wait(60), 1)
        self.assertIn(b"closed the pipe", recorder.stderr.read())
        self.blocks((self.dir / "a.prof").read_bytes())
        self.assertGreater(self.folded("a.prof").weight("main"), 0)
        self.assertIsNone(target.poll())

    def test_waiting_for_the_reader_of_a_fifo_can_be_interrupted(self):
        os.mkfifo(self.dir / "pipe.prof")
        recorder = self.start(STACKTOP, "record", "-o", "first.prof", "-o", "pipe.prof", "--",
                              self.shares, stderr=subprocess.PIPE)
        wait_for((self.dir / "first.prof").exists, "the outputs to be opened")
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(60), 1)
        self.assertIn(b"FIFO", recorder.stderr.read())

    def test_a_size_limit_stops_the_run_and_keeps_what_was_written(self):
        target = self.start_busy(self.shares)
        done = self.stacktop(
            "record", "-F", "4000", "-p", target.pid, status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
        self.assertIn("size limit", done.stderr)
        self.assertGreater(self.folded("stacktop.prof").share("main"), 95)
