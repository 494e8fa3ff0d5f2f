"""Stacks are whole through every kind of frame, and marked where they cannot be."""

import os
import platform

from harness import SMALL_SAMPLES, SOURCE, STACKTOP, Case, build_program, need_sampling, need_tool

CHAINS = {
    "signal": ("main", "in_signal", "interrupted", "handler", "spin"),
    "vdso": ("main", "in_vdso"),
    "stubs": ("main", "in_stubs"),
    "loader": ("main", "in_loader"),
    "realigned": ("main", "in_realigned_frame", "spin"),
    "noreturn": ("main", "in_last_call", "never_returns", "spin"),
}


class StackCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def assert_complete(self, stacks, least=99):
        self.assertLessEqual(stacks.share("[truncated]"), 100 - least, stacks)


class HardFrames(StackCase):
    def check(self, *flags, compiler=None, options=SMALL_SAMPLES, kinds=tuple(CHAINS), env=None):
        """The kinds take equal CPU time, so each chain must have a fair part of the samples."""
        program = build_program("hard_stacks.c", *flags, compiler=compiler)
        stacks = self.record("-F", "2000", *options, "--", program, *kinds, env=env)
        self.assert_complete(stacks, 97)
        for kind in kinds:
            self.assertGreater(stacks.share("_start", *CHAINS[kind]), 30 / len(kinds), stacks)

    def test_position_independent(self):
        self.check()

    def test_libunwind(self):
        self.check(options=("--call-graph", "libunwind,16384"))

    def test_gold_at_a_fixed_address(self):
        need_tool("ld.gold")
        self.check("-no-pie", "-fuse-ld=gold")

    def test_clang_with_lld(self):
        need_tool("ld.lld")
        self.check("-fuse-ld=lld", compiler="clang")

    def test_mold(self):
        need_tool("mold")
        self.check("-fuse-ld=mold")

    def test_static(self):
        self.check("-static", "-DNO_LOADER", kinds=[kind for kind in CHAINS if kind != "loader"])

    def test_compressed_debug_frame_alone(self):
        self.check("-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

    def test_frame_pointers_alone(self):
        self.check("-O0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")

    def test_32_bit(self):
        try:
            self.command(build_program("hard_stacks.c", "-m32"))
        except (RuntimeError, OSError):
            self.skipTest(f"32-bit programs cannot be built or run on this {platform.machine()}")
        self.check("-m32")

    def test_lazy_binding(self):
        self.check("-Wl,-z,lazy", kinds=["stubs"], env={"LD_BIND_NOT": "1"})

    def test_on_the_way_into_and_out_of_handlers(self):
        stacks = self.record("--", build_program("hard_stacks.c"), "signal-storm")
        self.assertGreater(stacks.share("main", "in_signal_storm"), 95, stacks)

    def test_a_coroutine_has_its_own_entry(self):
        stacks = self.record("--", build_program("hard_stacks.c"), *["coroutine"] * 4)
        self.assertGreater(stacks.share("coroutine", "spin"), 70, stacks)
        self.assertEqual(stacks.weight("[truncated]", "coroutine"), 0, stacks)

    def test_untouched_pages_are_mapped_in(self):
        stacks = self.record("--", build_program("hard_stacks.c"), "untouched")
        self.assertGreater(stacks.share("thread_start", "over_untouched_pages", "spin"), 25, stacks)


class Cuts(StackCase):
    def test_a_stack_beyond_the_copy_is_marked(self):
        stacks = self.record("--", build_program("hard_stacks.c", "-fomit-frame-pointer"), "deep")
        self.assertGreater(stacks.weight("spin"), 0)
        if platform.machine() == "x86_64":
            self.assertEqual(stacks.weight("[truncated]", "descend", "spin"), stacks.weight("spin"))

    def test_frame_pointers_lead_on_beyond_the_copy(self):
        program = build_program("hard_stacks.c", "-O0")
        stacks = self.record("--call-graph", "dwarf,4096", "--", program, "deep")
        self.assertGreater(stacks.share("main", "in_deep_stack", *["descend"] * 100), 70, stacks)
        self.assertEqual(stacks.weight(*["descend"] * 101), 0)

    def test_a_handler_on_its_own_stack_shows_what_it_interrupted(self):
        stacks = self.record("--", build_program("hard_stacks.c"), "signal-stack")
        self.assertGreater(stacks.share("[truncated]", "interrupted", "handler"), 50, stacks)

    def test_hostile_rules_cost_neither_memory_nor_time(self):
        program = build_program("hostile_rules.c")
        recorder = self.start(STACKTOP, "record", "-q", "-o", "out.folded", "--", program)
        _, status, usage = os.wait4(recorder.pid, 0)
        self.assertEqual(status, 0)
        self.assertLess(usage.ru_maxrss, 1024 * 1024, "KiB")
        stacks = self.folded("out.folded")
        for name in ("huge_register", "endless_expression"):
            self.assertGreater(stacks.weight("[truncated]", name), 0, stacks)

    def test_the_kernels_callchain_is_judged_too(self):
        arguments = ("realigned", "untouched")
        kept = self.record("--call-graph", "fp", "--", build_program("hard_stacks.c", "-O0"),
                           *arguments)
        self.assert_complete(kept, 90)
        self.assertGreater(kept.share("thread_start", "over_untouched_pages", "spin"), 60, kept)
        if platform.machine() == "x86_64":
            program = build_program("hard_stacks.c")
            omitted = self.record("--call-graph", "fp", "--", program, "deep")
            self.assertGreater(omitted.share("[truncated]"), 70, omitted)


class RealPrograms(StackCase):
    QUERY = """with recursive n(x) as (select 1 union all select x + 1 from n where x < 200000)
               select count(distinct hex(x * 7919)) from n"""
    SCRIPT = """import json, time
while time.process_time() < 0.4:
    sorted(json.loads(json.dumps(list(range(999)))), key=str)"""

    def check(self, *command):
        for user in (False, True):
            with self.subTest(user=user):
                need_sampling(user)
                self.assert_complete(self.record("-F", "2000", "--", *command, user=user), 98)

    def test_sqlite(self):
        self.check(need_tool("sqlite3"), ":memory:", self.QUERY)

    def test_python(self):
        self.check(need_tool("python3"), "-c", self.SCRIPT)

    def test_the_assembly_of_openssl(self):
        """The mask hides the CPU's SHA instructions, so that the AVX2 code runs."""
        stacks = self.record("--", need_tool("openssl"), "speed", "-seconds", "1", "-bytes", "4096",
                             "sha256", env={"OPENSSL_ia32cap": ":~0x20000000"})
        self.assert_complete(stacks, 98)

    def test_a_parallel_build(self):
        sources = sorted((SOURCE / "src/base").glob("*.c"))[:6]
        self.write("Makefile", f"all: {' '.join(source.stem + '.o' for source in sources)}\n"
                               f"%.o: {SOURCE}/src/base/%.c\n"
                               f"\t{need_tool('gcc')} -O2 -D_GNU_SOURCE -I{SOURCE}/src -c $<\n")
        stacks = self.record("--", need_tool("make"), "-s", "-j2")
        self.assert_complete(stacks, 95)
        self.assertGreater(stacks.share("cc1"), 50)

    def test_go_across_its_stack_switches(self):
        self.go("build", "-ldflags=-s -w", "-o", "program",
                SOURCE / "tests/programs/runtime_stacks.go")
        stacks = self.record("-F", "2000", "--", "./program")
        self.assert_complete(stacks, 97)
        if platform.machine() == "x86_64":
            self.assertGreater(stacks.weight("main.main", "runtime.systemstack"), 0, stacks)
        self.assertGreater(stacks.share("runtime.goexit", "main.main", "main.readClock"), 5, stacks)
