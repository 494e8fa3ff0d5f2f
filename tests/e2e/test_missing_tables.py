"""Callers are true where the tables are missing or elsewhere, and a warning explains cut stacks."""

import os
import platform
import shutil
import unittest

from harness import Case, build_program, need_sampling, need_tool

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer")


class StackCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def assert_chains(self, stacks, *chains):
        """The chains take equal CPU time."""
        self.assertLess(stacks.share("[truncated]"), 5, stacks)
        self.assertNotIn("stacks are cut", stacks.run.stderr)
        for chain in chains:
            self.assertGreater(stacks.share(*chain), 40 / len(chains), stacks)


class MissingTables(StackCase):
    def check(self, program):
        stacks = self.record("--", program, "assembly", "sort", "thread")
        self.assert_chains(stacks, ("main", "calls_assembly", "in_assembly"), ("main", "sorts"),
                           ("in_thread", "spin"))
        self.assertEqual(stacks.weight("in_assembly"),
                         stacks.weight("calls_assembly", "in_assembly"), stacks)

    def test_assembly_keeps_its_caller_among_frame_pointers(self):
        self.check(build_program("no_tables.c", "-fno-omit-frame-pointer"))

    def test_neither_tables_nor_frame_pointers(self):
        self.check(build_program("no_tables.c", *NO_TABLES))

    def test_musl(self):
        self.check(build_program("no_tables.c", compiler="musl-gcc"))

    def test_static_musl(self):
        self.check(build_program("no_tables.c", "-static", "-Os", *NO_TABLES, compiler="musl-gcc"))

    def test_a_function_that_never_returns(self):
        target = self.start_busy(build_program("no_tables.c", *NO_TABLES), "forever")
        self.assert_chains(self.record("-p", target.pid, "--duration", "0.3"),
                           ("main", "never_returns"))

    def test_rules_in_a_separate_debug_file(self):
        """No rules are derived for i386, so there only the debug file can give the callers."""
        flags = ("-m32",) if platform.machine() == "x86_64" else ()
        program = self.dir / "stripped"
        try:
            shutil.copy(build_program("hard_stacks.c", "-g", *flags, *NO_TABLES), program)
            self.command(program)
        except (RuntimeError, OSError):
            self.skipTest(f"32-bit programs cannot be built or run on this {platform.machine()}")
        objcopy = need_tool("objcopy")
        self.command(objcopy, "--only-keep-debug", program, f"{program}.debug")
        self.command(objcopy, "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
        self.assert_chains(self.record("--", program, *["noreturn"] * 3),
                           ("main", "in_last_call", "never_returns", "spin"))


@unittest.skipUnless(platform.machine() == "x86_64", "elsewhere the code shares the header's page")
class MovedCode(StackCase):
    def test_launched(self):
        self.assert_chains(self.record("--", build_program("no_tables.c"), "move", "sort", "sort"),
                           ("main", "sorts"))

    def test_attached(self):
        target = self.start_busy(build_program("no_tables.c"), "move", "forever")
        self.assert_chains(self.record("-p", target.pid, "--duration", "0.3"),
                           ("main", "never_returns"))


class Warnings(StackCase):
    def test_a_wait_over_a_large_frame_is_complete(self):
        if os.geteuid() != 0:
            self.skipTest("stacks at context switches need root")
        stacks = self.record("--mode", "offcpu", "--", build_program("no_tables.c"), "40")
        self.assertGreater(stacks.weight("main", "waits_over_buffer"), 0, stacks)
        self.assertEqual(stacks.weight("[truncated]", "waits_over_buffer", "usleep"), 0, stacks)

    def warning(self, *options, kind):
        program = build_program("hard_stacks.c", "-fomit-frame-pointer")
        said = self.record(*options, "--", program, kind, kind).run.stderr
        lines = [line for line in said.splitlines() if "stacks are cut" in line]
        self.assertEqual(len(lines), 1, said)
        return lines[0]

    def test_another_stack(self):
        self.assertIn("another stack", self.warning(kind="signal-stack"))

    @unittest.skipUnless(platform.machine() == "x86_64", "elsewhere frames are chained anyway")
    def test_no_cure_is_one_that_was_taken(self):
        self.assertIn("dwarf,65528", self.warning("--call-graph", "dwarf,4096", kind="deep"))
        self.assertRegex(self.warning("--call-graph", "dwarf,65528", kind="deep"),
                         "in hard_stacks .* 64 KiB(?!.*dwarf)")
        self.assertIn("--call-graph dwarf", self.warning("--call-graph", "fp", kind="deep"))
