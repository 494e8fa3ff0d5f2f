"""perf.data: files that perf records on the spot, and made-up ones from other machines."""

import gzip
import re
import shutil
import struct
from pathlib import Path

import perf_file
from harness import IS_ROOT, Case, build_program, need_root, need_sampling, need_tool
from perf_file import PerfFile

FRAME_POINTERS = ("-O1", "-fno-omit-frame-pointer")
PHASES = ("signal", "realigned", "noreturn")
# Holds a whole run, so that no phase is lost while perf is held up. Only root may lock so much.
ROOMY_RINGS = ("-m", "4M") if IS_ROOT else ()


class RecordedByPerf(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.perf = need_tool("perf")
        self.program = shutil.copy(build_program("hard_stacks.c", *FRAME_POINTERS), self.dir)

    def perf_record(self, *options, output="perf.data"):
        """perf keeps its build-id cache under HOME, which is the scratch folder."""
        done = self.command(self.perf, "record", "-o", output, *ROOMY_RINGS, *options, "--",
                            self.program, *PHASES, status=None, text=False)
        if done.returncode != 0:
            self.skipTest(f"perf cannot record with {options}: {done.stderr[:200]}")
        return done.stdout

    def assert_agrees_with_perf(self, *options):
        self.perf_record("-e", "cpu-clock:u", "-F", "2000", "-N", *options)
        text = self.command(self.perf, "report", "--stdio", "--children", "-n", "-g", "none",
                            "--no-inline", "--sort", "sym").stdout
        rows = {name: (float(total), float(own), int(count)) for total, own, count, name
                in re.findall(r"([\d.]+)% +([\d.]+)% +(\d+) +\[.\] (\S+)", text)}
        ours = self.report("perf.data", "--no-inline")[0]
        self.assertEqual(ours["samples"], sum(count for _, _, count in rows.values()))
        # We may find callers in the stacks that perf cuts short, as it does in the vdso.
        cut_by_perf = 100 - rows["main"][0]
        self.assertLess(cut_by_perf, 15)
        for name in ("spin", "handler", "in_realigned_frame", "never_returns", "main"):
            self.assertGreater(ours.share(name), rows[name][0] - 0.5, name)
            self.assertLess(ours.share(name), rows[name][0] + 0.5 + cut_by_perf, name)
            self.assertAlmostEqual(ours.share(name, "self"), rows[name][1], delta=0.5, msg=name)

    def test_frame_pointer_shares_agree_with_perf_report(self):
        self.assert_agrees_with_perf("-g")

    def test_dwarf_shares_agree_with_perf_report(self):
        self.assert_agrees_with_perf("--call-graph", "dwarf,16384")

    def test_a_folder_with_a_file_for_each_cpu(self):
        for options in ([], ["-z"]):
            self.assert_agrees_with_perf("-g", "--threads=cpu", *options)
        self.stacktop("report", "perf.data/data")
        (self.dir / "perf.data/data.0").unlink()
        self.assertIn("data.0 cannot be opened", self.stacktop("report", status=1).stderr)

    def test_a_compressed_pipe_unwinds(self):
        stream = self.perf_record("-e", "cpu-clock:u", "-z", "--call-graph", "dwarf", output="-")
        stacks = self.folded(self.write("piped", stream))
        self.assertGreater(stacks.share("_start", "main", "in_last_call", "spin"), 15, stacks)

    def test_a_rebuilt_program_comes_from_the_cache_or_has_no_names(self):
        self.perf_record("-e", "cpu-clock:u", "--call-graph", "dwarf")
        shutil.copy(build_program("hard_stacks.c"), self.dir / "other")
        (self.dir / "other").rename(self.program)
        self.assertGreater(self.folded("perf.data").share("main", "spin"), 80)
        shutil.rmtree(self.dir / ".debug")
        self.assertEqual(self.folded("perf.data").share("spin"), 0)

    def test_tracepoints_keep_their_fields(self):
        need_root()
        self.perf_record("-N", "-e", "syscalls:sys_enter_exit_group")
        event = self.report("perf.data")[0]
        self.assertEqual((event["name"], event["samples"]), ("syscalls:sys_enter_exit_group", 1))
        self.assertRegex(self.stacktop("script", "perf.data").stdout, r"error_code=0\b")
        # As from another kernel.
        data = (self.dir / "perf.data").read_bytes()
        foreign = self.write("foreign", data.replace(b"error_code", b"exit_value"))
        self.assertRegex(self.stacktop("script", foreign).stdout, r"exit_value=0\b")


def two_functions(**options):
    """A file in which /bin/absent has weight 3 at one address and 4 at another."""
    data = PerfFile(**options)
    data.event()
    data.name(7, "job")
    data.map(7, 0x1000, 0x1000, "/bin/absent")
    data.sample(7, 0x1010, period=3)
    data.sample(7, 0x1020, period=4)
    return data


class MadeUpCase(Case):
    def stacks(self, contents, *options):
        folded = self.folded(self.write("made-up", contents), *options)
        return {";".join(stack): weight for stack, weight in folded.stacks.items()}


class Tracepoints(MadeUpCase):
    def printed(self, print_format, fields=struct.pack("<HII", 0, 2_000_000_000, 0)):
        """A sample as text."""
        description = ("name: turn\nID: 7\nformat:\n"
                       "\tfield:u16 common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                       "\tfield:u8 key[2];\toffset:2;\tsize:2;\tsigned:0;\n"
                       "\tfield:u32 size;\toffset:4;\tsize:4;\tsigned:0;\n"
                       "\tfield:u32 none;\toffset:8;\tsize:4;\tsigned:0;\n"
                       "\tfield:char rest[];\toffset:12;\tsize:0;\tsigned:0;\n\n"
                       f"print fmt: {print_format}\n")
        data = PerfFile()
        data.event(perf_file.TRACEPOINT, 7, perf_file.RAW)
        data.describe_tracepoint("wheel", description)
        data.sample(1, 0, data.pack("IH", 2 + len(fields), 7) + fields)
        return self.stacktop("script", self.write("made-up", data.as_pipe())).stdout

    def test_a_sample_chooses_no_length_width_index_or_divisor(self):
        for print_format in ['"%s", __print_hex(REC->key, REC->size)',
                             '"%0*u", REC->size, REC->none',
                             '"%u", REC->key[1 + REC->size]',
                             '"%s", __print_symbolic(REC->size / (REC->none), { 1, "one" })']:
            with self.subTest(print_format):
                self.assertIn("size=2000000000 none=0", self.printed(print_format))

    def test_a_short_sample_has_empty_fields(self):
        self.assertIn("key=0000 size= none= rest=", self.printed('"%s", REC->rest', bytes(2)))

    def test_values_get_the_names_that_the_format_lists(self):
        names = '{ 1, "A" }, { 0x2, "B" }, { 0x4, "C" }, { 5, "five" }'
        for call, expected in [(f"__print_symbolic(REC->size, {names})", "size=5(five) none=2 "),
                               (f"__print_symbolic(REC->none, {names})", "size=5 none=2(B) "),
                               ('__print_flags(REC->size & (7), "|", { 1, "A" }, { 2, "B" }, '
                                '{ 4, "C" }), f({ 5, "no" })', "size=5(A|C) none=2 "),
                               (f"__print_symbolic(REC->size >> 1, {names})", "size=5 none=2 ")]:
            with self.subTest(call):
                self.assertIn(expected, self.printed(f'"%s", {call}', struct.pack("<HII", 0, 5, 2)))


class MadeUp(MadeUpCase):
    def test_every_byte_order_and_wrapping_reads_alike(self):
        expected = {"job;absent+0x10": 3, "job;absent+0x20": 4}
        for big_endian in (False, True):
            data = two_functions(big_endian=big_endian)
            for contents in (data.as_file(), data.as_pipe(), gzip.compress(data.as_file())):
                self.assertEqual(self.stacks(contents), expected)

    def test_a_cut_file_keeps_its_whole_samples_and_says_so(self):
        path = self.write("cut", two_functions().as_pipe()[:-5])
        self.assertEqual(self.report(path)[0]["weight"], 3)
        self.assertIn("cut short", self.stacktop("export", path, "--format", "folded").stderr)
        path = self.write("stump", two_functions().as_file()[:150])
        self.assertIn("list of events", self.stacktop("report", path, status=1).stderr)

    def test_records_of_two_cpus_are_put_in_time_order(self):
        data = two_functions()
        data.sample(7, 0x1010, period=10, time=90_000)
        data.end_round()
        data.map(7, 0x1000, 0x1000, "/bin/later", time=80_000)
        data.sample(7, 0x1010, period=100, time=70_000)
        data.end_round()
        self.assertEqual(self.stacks(data.as_file()),
                         {"job;absent+0x10": 103, "job;absent+0x20": 4, "job;later+0x10": 10})

    def test_a_reused_pid_starts_from_its_new_parent(self):
        data = two_functions()
        data.name(2, "shell")
        data.map(2, 0x1000, 0x1000, "/bin/absent-shell")
        data.exit(7)
        data.fork(7, parent=2)
        data.sample(7, 0x1010, period=20)
        data.name(7, "tool", is_exec=True)
        data.sample(7, 0x1010, period=30)
        self.assertEqual(self.stacks(data.as_file()),
                         {"job;absent+0x10": 3, "job;absent+0x20": 4,
                          "shell;absent-shell+0x10": 20, "tool;[unknown]": 30})

    def test_a_mapping_splits_the_one_under_it(self):
        data = two_functions()
        data.map(7, 0x1400, 0x400, "/bin/inner", offset=0x9000)
        for address in (0x13ff, 0x1400, 0x1800):
            data.sample(7, address)
        self.assertLessEqual({"job;absent+0x3ff", "job;inner+0x9000", "job;absent+0x800"},
                             set(self.stacks(data.as_file())))

    def test_a_leader_samples_for_its_group(self):
        data = PerfFile()
        for counter in (0, 1):
            data.event(perf_file.HARDWARE, counter, perf_file.READ, read_format=0b1100)
        data.sample(7, 0x1010, data.words(2, 100, 1, 30, 2))
        data.sample(7, 0x1010, data.words(2, 250, 1, 30, 2))
        events = self.report(self.write("group", data.as_file()))
        self.assertEqual([(event["name"], event["samples"], event["weight"]) for event in events],
                         [("cycles", 2, 250), ("instructions", 1, 30)])

    def test_a_loss_that_is_reported_twice_counts_once(self):
        data = PerfFile()
        data.event(read_format=0b10100)
        data.sample(7, 0x1010)
        data.side(2, data.words(1, 5))
        data.side(13, data.words(8), time=0)
        self.assertEqual(self.report(self.write("lossy", data.as_file()))[0]["lost"], 8)

    def test_throttled_time_is_counted_as_lost_samples(self):
        for interval, options in [
            (100_000, {"period": 10_000, "options": [perf_file.FREQUENCY]}),
            (50_000, {"period": 50_000}),
            (1000, {"kind": perf_file.HARDWARE, "period": 7}),  # as far apart as its samples
        ]:
            with self.subTest(options):
                data = PerfFile()
                data.event(**options)
                for pause in (3_000_000, 5_000_000_000):  # a long one is one tick, and then sleep
                    data.sample(7, 0x1010)
                    data.sample(7, 0x1010)
                    data.pause(pause)
                event = self.report(self.write("throttled", data.as_file()))[0]
                self.assertEqual((event["samples"], event["lost"]), (4, 13_000_000 // interval))

    def test_throttling_and_unread_mappings_are_warned_of(self):
        def warnings():
            path = self.write("gaps", data.as_file())
            return self.stacktop("export", path, "--format", "folded").stderr

        data = two_functions()
        self.assertNotRegex(warnings(), "too fast|timeout")
        data.side(5, data.words(data.time, 1, 1))
        self.assertIn("too fast (pauses: 1)", warnings())
        data.side(1, data.pack("II3Q", 7, 7, 0x9000, 0x1000, 0) + perf_file.padded("/bin/last"),
                  misc=perf_file.USER | 1 << 12)
        self.assertIn("--proc-map-timeout", warnings())

    def test_branch_records_give_the_call_stack(self):
        data = PerfFile()
        data.event(fields=perf_file.BRANCHES, branches=1 << 11)
        data.name(7, "job")
        data.map(7, 0x1000, 0x1000, "/bin/absent")
        data.sample(7, 0x1310, data.words(2, 0x1220, 0x1300, 0, 0x1110, 0x1200, 0))
        self.assertEqual(self.stacks(data.as_file()),
                         {"job;absent+0x110;absent+0x220;absent+0x310": 1})

    def test_a_file_without_a_build_id_from_another_host_is_not_named(self):
        program = build_program("hard_stacks.c")
        data = PerfFile()
        data.event()
        data.name(7, "job")
        data.map(7, 0x1000, 0x1000, program, offset=0x1000)
        data.sample(7, 0x1200)
        self.assertEqual(self.stacks(data.as_file()), {"job;hard_stacks+0x1200": 1})


class Callchains(MadeUpCase):
    """The kernel's callchains, where the user frames come late or never."""

    IN_KERNEL = 0xffffffff81000010

    def start(self, big_endian=False, fields=0, **event):
        self.data = PerfFile(big_endian=big_endian)
        self.data.event(fields=perf_file.CALLCHAIN | fields, **event)
        for pid in (7, 8):
            self.data.name(pid, "job")
            self.data.map(pid, 0x1000, 0x1000, "/bin/absent")

    def in_kernel(self, pid, *ending, period=1, before=b""):
        chain = self.data.callchain(perf_file.KERNEL_CONTEXT, self.IN_KERNEL, *ending)
        self.data.sample(pid, self.IN_KERNEL, before + chain, period, perf_file.KERNEL)

    def deferred(self, pid, cookie, **sample):
        self.in_kernel(pid, perf_file.DEFERRED_CONTEXT, cookie, **sample)

    def result(self):
        return {re.sub(r"[^;]*_\[k\]", "kernel", stack).replace("absent+", ""): weight
                for stack, weight in self.stacks(self.data.as_file()).items()}

    def test_deferred_frames_join_every_sample_with_their_cookie(self):
        for big_endian in (False, True):
            self.start(big_endian)
            self.deferred(7, 50, period=1)
            self.deferred(8, 60, period=2)
            self.deferred(7, 50, period=4)
            self.data.end_round()
            self.data.end_round()
            self.data.user_frames(8, 60, 0x1030, 0x1041)
            self.data.user_frames(7, 50, 0x1010, 0x1021)
            self.deferred(7, 50, period=8)
            self.data.sample(7, 0x1050, self.data.callchain(perf_file.DEFERRED_CONTEXT, 51), 16)
            self.data.user_frames(7, 51, 0x1050, 0x1021)
            self.assertEqual(self.result(), {"job;0x20;0x10;kernel": 13, "job;0x40;0x30;kernel": 2,
                                             "job;0x20;0x50": 16})

    def test_a_sample_whose_frames_never_come_is_kept_and_marked(self):
        self.start()
        self.deferred(7, 50, period=1)
        self.data.user_frames(7, 51, 0x1010)
        self.deferred(7, 52, period=2)
        self.data.name(7, "next", is_exec=True)
        self.data.user_frames(7, 52, 0x1010)
        self.data.sample(8, 0x1050, self.data.callchain(perf_file.DEFERRED_CONTEXT, 60), 4)
        self.assertEqual(self.result(), {"job;[truncated];kernel": 3, "job;[truncated];0x50": 4})

    def test_waiting_does_not_reorder_the_readings_of_a_counter(self):
        self.start(fields=perf_file.READ, read_format=0b100)
        self.deferred(7, 50, before=self.data.words(100, 1))
        self.deferred(8, 60, before=self.data.words(130, 1))
        self.data.user_frames(8, 60, 0x1030)
        self.data.user_frames(7, 50, 0x1010)
        self.assertEqual(self.result(), {"job;0x10;kernel": 100, "job;0x30;kernel": 30})

    def test_kernel_frames_that_use_up_the_depth_limit_are_a_cut_stack(self):
        self.start()
        self.in_kernel(7, perf_file.USER_CONTEXT, period=1)
        self.in_kernel(7, period=2)
        self.assertEqual(self.result(), {"job;[truncated];kernel": 1, "job;kernel": 2})

    def test_kernel_callchains_alone_are_not_called_complete(self):
        for options, verdict in (((), "All are complete"),
                                 ((perf_file.NO_USER_CALLCHAIN,), "does not say whether")):
            self.start(options=options)
            self.in_kernel(7)
            screen = self.screen(self.write("kernel-only", self.data.as_file()))
            screen.wait("kernel")
            screen.press("!")
            screen.wait(verdict)


class OtherArchitecture(Case):
    """aarch64 samples, unwound on whatever machine this is."""

    SP = 0x7fff_f000_0000
    SIGNATURE = 0x2a << 48
    WHOLE = ("job", "_start", "signs_its_return", "has_no_rules", "leaf")

    def setUp(self):
        super().setUp()
        need_tool("ld.lld")
        program = build_program("arm_frames.S", "--target=aarch64-linux-gnu", "-nostdlib",
                                "-static", "-fuse-ld=lld", compiler="clang")
        self.symfs = program.parent
        listing = self.command(need_tool("nm"), program).stdout
        self.at = {name: int(value, 16) for value, name in re.findall(r"(\w+) . (\w+)", listing)}
        self.data = PerfFile(arch="aarch64")
        self.data.name(7, "job")
        self.data.map(7, *self.code_segment(Path(program).read_bytes()))

    @staticmethod
    def code_segment(image):
        """Where the kernel would map the code: its address, size, path and offset."""
        table, count = struct.unpack_from("<Q", image, 32)[0], image[56]
        for at in range(table, table + 56 * count, 56):
            kind, flags, offset, address = struct.unpack_from("<IIQQ", image, at)
            if kind == 1 and flags & 1:
                return address & ~0xfff, 0x1000, "/arm_frames", offset & ~0xfff
        raise AssertionError("the program has no code")

    def frames_of_callers(self, sp):
        return self.data.words(sp + 48, self.at["after_no_rules"], 0, 0, 0, 0,
                               0, self.at["after_signs"] | self.SIGNATURE, 0, 0)

    def unwind(self, fp, lr, stack):
        self.data.event(fields=perf_file.REGISTERS | perf_file.STACK, registers=0b1111 << 29)
        pc = self.at["in_leaf"]
        self.data.sample(7, pc, self.data.words(2, fp, lr, self.SP, pc, len(stack)) + stack +
                         self.data.words(len(stack)))
        return self.only_stack()

    def only_stack(self):
        (stack,) = self.folded(self.write("arm", self.data.as_file()), "--symfs", self.symfs).stacks
        return stack

    def test_through_a_leaf_a_frame_pointer_and_a_signed_address(self):
        stack = self.unwind(self.SP, self.at["after_leaf"], self.frames_of_callers(self.SP))
        self.assertEqual(stack, self.WHOLE)

    def test_a_short_copy_is_marked_and_not_guessed(self):
        stack = self.unwind(self.SP, self.at["after_leaf"], self.frames_of_callers(self.SP)[:48])
        self.assertEqual(stack, ("job", "[truncated]") + self.WHOLE[2:])

    def test_through_a_signal_frame(self):
        sp = self.SP + 312 + 33 * 8
        context = bytes(312 + 29 * 8) + self.data.words(sp, self.at["after_leaf"], sp,
                                                        self.at["in_leaf"])
        stack = self.unwind(0, self.at["signal_return"], context + self.frames_of_callers(sp))
        self.assertEqual(stack, self.WHOLE + ("signal_return", "leaf"))

    def test_the_link_register_completes_a_callchain(self):
        self.data.event(fields=perf_file.CALLCHAIN | perf_file.REGISTERS, registers=1 << 30)
        chain = [self.at[label] for label in ("in_leaf", "after_no_rules", "after_signs")]
        self.data.sample(7, chain[0], self.data.words(4, perf_file.USER_CONTEXT, *chain,
                                                      2, self.at["after_leaf"]))
        self.assertEqual(self.only_stack(), self.WHOLE)
