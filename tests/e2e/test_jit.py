"""Names of generated code: perf maps, jitdump files, and the real runtimes."""

import os
import re
import subprocess
from pathlib import Path
from unittest import SkipTest

from harness import (SMALL_SAMPLES, Case, build_program, need_root, need_sampling, need_tool,
                     wait_for)

SCRIPT = """
function crunch(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) % 1000003; return x; }
for (const end = Date.now() + Number(process.argv[2]); Date.now() < end;) crunch(1e6);
"""


class JitCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def map_of(self, pid):
        path = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def assert_share(self, folded, pattern, least):
        weight = sum(weight for stack, weight in folded.stacks.items()
                     if any(re.search(pattern, frame) for frame in stack))
        self.assertGreater(100 * weight / folded.total, least, folded)


class PerfMaps(JitCase):
    def start_toy(self):
        target = self.start(build_program("toy_jit.c"), "wait", stdout=subprocess.PIPE, text=True)
        return target.pid, int(target.stdout.readline(), 16)

    def test_a_late_and_growing_map_relabels_earlier_samples(self):
        pid, address = self.start_toy()
        screen = self.screen("-p", pid)
        screen.wait(r"\[jit:toy_jit\]\+0x")
        with self.map_of(pid).open("w", buffering=1) as lines:
            lines.write("1000 10 elsewhere\n")
            lines.write(f"{address:#x} 0x40 toy ")
            lines.flush()
            lines.write("loop\n")
        screen.wait("toy loop")
        screen.wait_gone(r"\[jit:toy_jit\]\+0x")

    def test_the_last_lines_of_a_map_that_is_deleted(self):
        pid, address = self.start_toy()
        with self.map_of(pid).open("w", buffering=1) as lines:
            lines.write(f"{address:#x} 0x40 first tenant\n")
            screen = self.screen("-p", pid)
            screen.wait("first tenant")
            os.unlink(lines.name)
            lines.write(f"{address:#x} 0x40 last tenant\n")
        screen.wait("last tenant")

    def test_a_map_of_another_user_is_ignored(self):
        need_root()
        pid, address = self.start_toy()
        self.map_of(pid).write_text(f"{address:x} 40 forged\n")
        os.chown(self.map_of(pid), 12345, 12345)
        folded = self.record("-p", pid, "--duration", "0.2")
        self.assertEqual(folded.weight("forged"), 0)
        self.assertRegex(folded.run.stderr, f"perf-{pid}.map is ignored")

    def test_a_map_inside_a_container(self):
        need_root()
        isolate = [need_tool("unshare"), "--mount", "--pid", "--fork"]
        if self.command(*isolate, "true", status=None).returncode != 0:
            raise SkipTest("namespaces are not allowed here")
        program = build_program("toy_jit.c")
        script = f"cd {program.parent} && mount -t tmpfs none /tmp && exec ./toy_jit map"
        folded = self.record("--", *isolate, "sh", "-c", script)
        self.assertGreater(folded.share("toy loop"), 80, folded)

    def record_toy(self, mode):
        folded = self.record(*SMALL_SAMPLES, "--", build_program("toy_jit.c"), mode)
        self.map_of(re.search(r"wrote /tmp/perf-(\d+)", folded.run.stderr)[1])
        return folded

    def test_a_map_tells_apart_the_tenants_of_one_address(self):
        folded = self.record_toy("reuse")
        self.assertAlmostEqual(folded.share("first_tenant"), 66, delta=15, msg=folded)
        self.assertAlmostEqual(folded.share("second_tenant"), 33, delta=15, msg=folded)

    def test_a_map_names_inherited_code_and_files_that_are_not_elf(self):
        for mode in "fork", "file":
            folded = self.record_toy(mode)
            self.assertGreater(folded.share("toy loop"), 70, folded)

    def test_unnamed_code_is_one_row_for_its_region(self):
        pid, address = self.start_toy()
        folded = self.record("-p", pid, "--duration", "0.3")
        rows = {frame for stack in folded.stacks for frame in stack if frame.startswith("[jit:")}
        self.assertEqual(rows, {f"[jit:toy_jit]+{address:#x}_[j]"})

    def test_jitdump_tells_apart_the_tenants_of_one_address(self):
        folded = self.record(*SMALL_SAMPLES, "--", build_program("toy_jit.c"), "dump")
        self.assertAlmostEqual(folded.share("main", "first_tenant"), 33, delta=12, msg=folded)
        self.assertAlmostEqual(folded.share("main", "second_tenant"), 66, delta=12, msg=folded)


class Runtimes(JitCase):
    def unknown_node(self):
        """A command for a node whose V8 is not recognised, so that only its files name its code."""
        node = need_tool("node")
        library = re.search(r"/\S*/libnode\S*", self.command("ldd", node).stdout)
        holder = Path(library[0] if library else node)
        copy = self.write(holder.name,
                          holder.read_bytes().replace(b"v8dbg_TaggedSize", b"v8dbg_Taggedsize"))
        copy.chmod(0o755)
        return ["env", f"LD_LIBRARY_PATH={self.dir}", node if library else copy]

    def test_node_with_a_map(self):
        target = self.start(*self.unknown_node(), "--perf-basic-prof",
                            self.write("spin.js", SCRIPT), "60000")
        path = self.map_of(target.pid)
        wait_for(lambda: path.exists() and "*crunch" in path.read_text(), "node to warm up")
        folded = self.record("-p", target.pid, "--duration", "0.5")
        self.assert_share(folded, r"crunch .*_\[j\]$", 80)
        self.assertLess(folded.share("[truncated]"), 2, folded)

    def test_node_with_a_jitdump(self):
        script = self.write("spin.js", SCRIPT)
        folded = self.record("--", *self.unknown_node(), "--perf-prof", script, "800")
        self.assert_share(folded, r"crunch .*_\[j\]$", 20)

    def test_unknown_node_without_flags_gets_the_hint(self):
        folded = self.record("--", *self.unknown_node(), self.write("spin.js", SCRIPT), "300")
        self.assertIn("start node with --perf-basic-prof", folded.run.stderr)
