"""A FIFO where a program or a profile names a file is never opened, so it cannot block us."""

import os
import shutil
from pathlib import Path

import samples
from harness import Case, build_program, need_sampling, need_tool, wait_for
from perf_file import PerfFile


class Fifos(Case):
    def setUp(self):
        super().setUp()
        self.writers = {}

    def plant(self, name):
        """Makes a FIFO whose writer waits, and ends as soon as anything opens the other side."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        os.mkfifo(path)
        writer = self.writers[name] = self.start("sh", "-c", ': > "$0"', path)
        state = Path(f"/proc/{writer.pid}/stat")
        wait_for(lambda: "(sh) S" in state.read_text(), "the writer to wait")
        return str(path)

    def tearDown(self):
        self.assertEqual([name for name, writer in self.writers.items()
                          if writer.poll() is not None], [])

    def test_the_modules_and_sources_of_a_profile(self):
        fifo = self.plant("fifo")
        recording = PerfFile()
        recording.event()
        recording.map(1, 0x1000, 0x1000, fifo)
        recording.sample(1, 0x1010)
        memory_map = f"1000-2000 r-xp 0 08:01 12 {fifo}\n"
        for data in (recording.as_file(), samples.gperftools([(1, [0x1010])], memory_map)):
            for options in ([], ["--symfs", "/"]):
                [event, *_] = self.report(self.write("profile", data), *options)
                self.assertEqual(event["samples"], 1)
        named = samples.pprof(["n/count"], [("main", [1])], module=fifo, file=fifo)
        self.assertIn("main", self.stacktop("annotate", self.write("named", named), "main").stdout)

    def test_the_debug_files_of_a_program(self):
        need_sampling()
        objcopy = need_tool("objcopy")
        for name in ("app", "twin"):
            shutil.copy(build_program("known_calls.c", "-g"), self.dir / name)
        self.command(need_tool("dwz"), "-m", "shared", "-M", self.dir / "shared", "app", "twin")
        self.command(objcopy, "--strip-debug", "--add-gnu-debuglink=twin", "app", "linked")
        for name in ("shared", "twin"):
            (self.dir / name).unlink()
        for name in ("shared", "twin", ".debug/twin", "linked.debug", "app.dwp"):
            self.plant(name)
        for program in ("./app", "./linked"):
            self.assertGreater(self.record("--", program, "50").share("main", "middle"), 50)

    def test_a_map_of_generated_code(self):
        recording = PerfFile()
        recording.event()
        recording.map(77, 0x1000, 0x1000, "//anon")
        recording.map(77, 0x3000, 0x1000, "/tmp/jit-77.dump")
        recording.sample(77, 0x1010)
        self.plant("root/tmp/perf-77.map")
        self.plant("root/tmp/jit-77.dump")
        path = self.write("profile", recording.as_file())
        self.assertEqual(self.report(path, "--symfs", "root")[0]["samples"], 1)
