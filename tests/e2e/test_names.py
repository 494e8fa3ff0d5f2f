"""Stacks and names of one known call chain, however it was built and wherever its symbols are."""

import http.server
import itertools
import os
import re
import shutil
import threading
from pathlib import Path
from unittest import SkipTest

from harness import (IS_ROOT, SMALL_SAMPLES, SOURCE, STACKTOP, Case, build_program, need_root,
                     need_sampling, need_tool)

PROGRAMS = SOURCE / "tests/programs"
WITH_INLINES = ("main", "outer", "outer_inline_[i]", "middle", "leaf", "inner_inline_[i]")
WITH_SYMBOLS = tuple(frame for frame in WITH_INLINES if not frame.endswith("_[i]"))
READ_ZEROES = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")


class NamesCase(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def copy(self, *flags, **options):
        return Path(shutil.copy(build_program("known_calls.c", *flags, **options), self.dir))

    def profile(self, program, *arguments, **options):
        return self.record("-K", *arguments, "--", program, "40", **options)

    def assert_chain(self, folded, chain, root="_start"):
        """The heaviest stack is whole and ends in exactly these frames."""
        stack, weight = folded.stacks.most_common(1)[0]
        self.assertEqual(stack[-len(chain):], tuple(chain), folded)
        self.assertRegex(stack[1], root, folded)
        self.assertGreater(weight, folded.total / 2, folded)

    def stand_ins(self, program):
        """The frames that the chain must have once this program is stripped."""
        listing = self.command(need_tool("nm"), program).stdout
        starts = {name.split(".")[0]: int(address, 16)
                  for address, name in re.findall(r"^(\w+) [tT] (\S+)$", listing, re.M)}
        return [f"{program.name}+{starts[name]:#x}" for name in WITH_SYMBOLS]

    def split(self, program, debug):
        debug.parent.mkdir(parents=True, exist_ok=True)
        self.command(need_tool("objcopy"), "--only-keep-debug", program, debug)
        self.command("strip", program)

    def build_id(self, program):
        notes = self.command(need_tool("readelf"), "-n", program).stdout
        return re.search(r"Build ID: (\w+)", notes)[1]


class Matrix(NamesCase):
    def check_compiler(self, compiler):
        pointers = ("-fno-omit-frame-pointer", "-fomit-frame-pointer")
        for flags in itertools.product(("-O0", "-O2"), pointers):
            program = self.copy("-g", *flags, compiler=compiler)
            stand_ins = self.stand_ins(program)
            with self.subTest(flags=flags, has="debug info"):
                self.assert_chain(self.profile(program), WITH_INLINES)
            self.command("strip", "--strip-debug", program)
            with self.subTest(flags=flags, has="symbols"):
                self.assert_chain(self.profile(program), WITH_SYMBOLS)
            self.command("strip", program)
            with self.subTest(flags=flags, has="nothing"):
                self.assert_chain(self.profile(program), stand_ins, root=r"known_calls\+0x")

    def test_gcc(self):
        self.check_compiler("gcc")

    def test_clang(self):
        self.check_compiler("clang")

    def test_rust_closures_stay_apart(self):
        for flags in ((), ("-g",), ("-Cdebuginfo=1",)):
            self.rustc("closures.rs", *flags)
            folded = self.record("-K", *SMALL_SAMPLES, "--", "./closures")
            closures = {frame for stack in folded.stacks for frame in stack
                        if frame.startswith("closures::main::{")}
            self.assertEqual(len(closures), 2, folded)

    def test_rust_instances_stay_apart(self):
        for flags, expected in ((("-g",), {"<u16>", "<i64>"}), ((), {"<#1>", "<#2>"})):
            self.rustc("instances.rs", *flags)
            folded = self.record("-K", *SMALL_SAMPLES, "--", "./instances")
            self.assertEqual({frame.removeprefix("instances::count") for stack in folded.stacks
                              for frame in stack if frame.startswith("instances::count")}, expected)

    def test_merged_functions_have_both_names(self):
        need_tool("ld.gold")
        program = build_program("merged.c", "-O2", "-g", "-fno-ipa-icf", "-ffunction-sections",
                                "-fuse-ld=gold", "-Wl,--icf=all")
        folded = self.record("-K", *SMALL_SAMPLES, "--", program)
        self.assertGreater(folded.share("main", "audit | render"), 70, folded)

    def test_rust(self):
        self.rustc("known_calls.rs", "-g")
        folded = self.record("-K", "--", "./known_calls")
        chain = [f"known_calls::{name}" for name in WITH_INLINES]
        chain[3] = "known_calls::Worker::middle"
        self.assert_chain(folded, chain)

    def test_go(self):
        chain = ["runtime.main", "main.main", "main.outer", "main.outerInline_[i]", "main.cold",
                 "main.leaf", "main.innerInline_[i]"]
        self.go("build", PROGRAMS / "known_calls.go")
        self.assert_chain(self.record("-K", "--", "./known_calls"), chain, root="runtime")
        self.command("strip", "known_calls")
        self.assert_chain(self.record("-K", "--", "./known_calls"),
                          [frame for frame in chain if "Inline" not in frame], root="runtime")

    def test_static_functions_of_one_name_stay_apart(self):
        for compiler in "gcc", "clang":
            program = build_program("namesakes.c", "-g", PROGRAMS / "namesakes_other.c",
                                    compiler=compiler)
            self.stacktop("record", *SMALL_SAMPLES, "-o", "names.prof", "--", program)
            folded = self.folded("names.prof")
            self.assertGreater(folded.share("main", "work@namesakes.c", "repeat"), 40, folded)
            self.assertGreater(
                folded.share("work_elsewhere", "work@namesakes_other.c", "repeat"), 5, folded)
            for name in "work", "work@namesakes.c":
                self.assertIn("repeat(3 * ROUNDS)",
                              self.stacktop("annotate", "names.prof", name, "--stdio").stdout)

    def test_overloads_stay_apart(self):
        folded = self.record("-K", *SMALL_SAMPLES, "--", build_program("overloads.cc", "-g"))
        for name in ("shop::Cart::add(int)", "shop::Cart::add(double)",
                     "void shop::weigh<2>(unsigned long)", "void shop::weigh<3>(unsigned long)"):
            self.assertGreater(folded.share("main", name, "(anonymous namespace)::churn"), 5,
                               folded)
        lambdas = {frame for stack in folded.stacks for frame in stack if "{lambda" in frame}
        self.assertEqual(len(lambdas), 2, folded)


class DebugInfo(NamesCase):
    def test_forms_of_dwarf(self):
        forms = [("gcc", "-gdwarf-4"), ("clang", "-gdwarf-4"), ("gcc", "-g", "-flto"),
                 ("gcc", "-g", "-gz"), ("gcc", "-g", "-no-pie", "-static")]
        forms += [(compiler, "-gsplit-dwarf", version) for compiler in ("gcc", "clang")
                  for version in ("-gdwarf-4", "-gdwarf-5")]
        for compiler, *flags in forms:
            with self.subTest(compiler=compiler, flags=flags):
                self.command(need_tool(compiler), "-O2", *flags, "-c", PROGRAMS / "known_calls.c")
                self.command(compiler, "-O2", *flags, "known_calls.o")
                self.assert_chain(self.profile("./a.out"), WITH_INLINES)

    def test_other_compressions(self):
        for form in ("zlib-gnu", "zstd"):
            program = self.copy("-g")
            packed = self.command(need_tool("objcopy"), f"--compress-debug-sections={form}",
                                  program, status=None)
            if packed.returncode != 0:
                raise SkipTest(f"objcopy cannot write {form}")
            self.assert_chain(self.profile(program), WITH_INLINES)

    def test_dwarf_package(self):
        self.write("first.c", "int first(int x) { return x + 1; }")
        for version in ("-gdwarf-4", "-gdwarf-5"):
            self.command(need_tool("clang"), "-O2", "-gsplit-dwarf", version, "-c", "first.c",
                         PROGRAMS / "known_calls.c")
            self.command("clang", "first.o", "known_calls.o")
            self.command(need_tool("llvm-dwp"), "-o", "a.out.dwp", "first.dwo", "known_calls.dwo")
            (self.dir / "known_calls.dwo").unlink()
            self.assert_chain(self.profile("./a.out"), WITH_INLINES)

    def test_dwz(self):
        program = self.copy("-g")
        shutil.copy(program, self.dir / "twin")
        self.command(need_tool("dwz"), "-m", "shared.debug", program, "twin")
        self.assertTrue((self.dir / "shared.debug").exists())
        self.assert_chain(self.profile(program), WITH_INLINES)

    def test_a_fifo_in_place_of_a_dwo_file_does_not_block(self):
        self.command("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", PROGRAMS / "known_calls.c")
        self.command("gcc", "known_calls.o")
        (self.dir / "known_calls.dwo").unlink()
        os.mkfifo(self.dir / "known_calls.dwo")
        folded = self.profile("./a.out")
        self.assert_chain(folded, WITH_SYMBOLS)
        self.assertIn("a.out: its .dwo or .dwp files are missing", folded.run.stderr)

    def test_damaged_dwarf_is_reported(self):
        program = self.copy("-g")
        junk = self.write("junk", bytes(range(256)))
        self.command(need_tool("objcopy"), f"--update-section=.debug_info={junk}", program)
        folded = self.profile(program)
        self.assert_chain(folded, WITH_SYMBOLS)
        self.assertIn("its debug info cannot be read", folded.run.stderr)


class DebugFiles(NamesCase):
    def test_debug_link_with_and_without_build_id(self):
        for style in ("sha1", "none"):
            program = self.copy("-g", f"-Wl,--build-id={style}")
            debug = self.dir / ".debug/symbols"
            stand_ins = self.stand_ins(program)
            self.split(program, debug)
            self.command("objcopy", f"--add-gnu-debuglink={debug}", program)
            self.assert_chain(self.profile(program), WITH_INLINES)

            shutil.copy(build_program("known_calls.c", "-g", "-O1", f"-Wl,--build-id={style}"),
                        debug)
            folded = self.profile(program)
            self.assert_chain(folded, stand_ins, root="known_calls")
            self.assertRegex(folded.run.stderr, r"known_calls.*: stripped.*; install")

    def test_build_id_under_symfs(self):
        program = self.copy("-g")
        digits = self.build_id(program)
        store = self.dir / "system/usr/lib/debug/.build-id"
        self.split(program, store / digits[:2] / f"{digits[2:]}.debug")
        self.assert_chain(self.profile(program, "--symfs", "system"), WITH_INLINES)

    def test_an_unstripped_build_under_symfs(self):
        program = self.copy("-g")
        (self.dir / "builds").mkdir()
        shutil.copy(program, self.dir / "builds")
        self.command(need_tool("strip"), program)
        self.assert_chain(self.profile(program, "--symfs", "builds"), WITH_INLINES)

    def test_mini_debug_info(self):
        program = self.copy()
        self.split(program, self.dir / "mini")
        self.command(need_tool("xz"), "mini")
        self.command("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
        self.assert_chain(self.profile(program), WITH_SYMBOLS)

    def test_a_deleted_program_keeps_its_names(self):
        program = self.copy("-g")
        target = self.start_busy(program, "60000")
        program.unlink()
        shutil.copy(build_program("known_calls.c", "-O0"), program)
        self.assert_chain(self.record("-K", "-p", target.pid, "--duration", "0.3"), WITH_INLINES)

    def test_a_chrooted_program_in_another_mount_namespace(self):
        need_root()
        self.split(self.copy("-g", "-static"), self.dir / "known_calls.debug")
        (self.dir / "inside").mkdir()
        if self.command(need_tool("unshare"), "-m", "true", status=None).returncode != 0:
            raise SkipTest("mount namespaces are not allowed here")
        target = self.start_busy("unshare", "-m", "sh", "-c", "mount -t tmpfs none inside && "
                                 f"mv known_calls* inside && exec {need_tool('chroot')} inside "
                                 "/known_calls 60000")
        self.assert_chain(self.record("-K", "-p", target.pid, "--duration", "0.3"), WITH_INLINES)

    def test_a_program_in_another_mount_namespace(self):
        need_root()
        program = self.copy("-g")
        self.split(program, self.dir / "known_calls.debug")
        (self.dir / "inside").mkdir()
        if self.command(need_tool("unshare"), "-m", "true", status=None).returncode != 0:
            raise SkipTest("mount namespaces are not allowed here")
        target = self.start_busy("unshare", "-m", "sh", "-c", "mount -t tmpfs none inside && "
                                 "mv known_calls* inside && exec inside/known_calls 60000")
        self.assert_chain(self.record("-K", "-p", target.pid, "--duration", "0.3"), WITH_INLINES)

    def test_a_rebuilt_program_is_not_used_for_an_old_perf_data(self):
        program = self.copy("-g")
        self.command(need_tool("perf"), "record", "-No", "perf.data", "-e", "cpu-clock:u",
                     program, "50")
        (self.dir / "kept").mkdir()
        program.rename(self.dir / "kept/known_calls")
        self.copy("-O0")
        done = self.stacktop("export", "perf.data")
        self.assertNotIn("leaf", done.stdout)
        self.assertRegex(done.stderr, "known_calls: changed since.*--symfs")
        self.assertGreater(self.folded("perf.data", "--symfs", "kept").share("leaf"), 50)


class Downloads(NamesCase):
    def serve(self, program):
        """Strips a program, and serves its debug file once `self.release` is set."""
        if "+debuginfod" not in self.stacktop("--version").stdout:
            raise SkipTest("built without debuginfod")
        debug = self.dir / "served/file"
        self.split(program, debug)
        wanted = f"/buildid/{self.build_id(program)}/debuginfo"
        release = self.release = threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = debug.read_bytes() if self.path == wanted and release.wait(60) else b""
                self.send_response(200 if body else 404)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.addCleanup(release.set)
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}

    def test_a_recording_waits_for_the_download(self):
        program = self.copy("-g")
        env = self.serve(program)
        self.release.set()
        folded = self.profile(program, env=env)
        self.assert_chain(folded, WITH_INLINES)
        self.assertNotIn("known_calls: stripped", folded.run.stderr)

    def test_the_screen_answers_meanwhile_and_is_relabelled(self):
        program = self.copy("-g")
        screen = self.screen("--", program, "300", env=self.serve(program))
        screen.wait("downloading debug info for known_calls")
        screen.wait(r"known_calls\+0x")
        screen.press("?")
        screen.wait("annotate: source")
        screen.press("Escape")
        self.release.set()
        screen.wait("inner_inline")
        screen.wait_gone(r"downloading|known_calls\+0x")


class Kernel(NamesCase):
    def test_kernel_functions_are_named(self):
        if not IS_ROOT or self.command("head", "-c16", "/proc/kallsyms").stdout == "0" * 16:
            raise SkipTest("needs root and visible kernel addresses")
        folded = self.record("--", *READ_ZEROES)
        self.assertGreater(folded.share("vfs_read"), 50, folded)

    def test_hidden_addresses_give_one_frame_and_the_cure(self):
        need_root()
        self.write("hidden", "0000000000000000 T _stext\n0000000000000000 T vfs_read\n")
        hide = [need_tool("unshare"), "-m", "sh", "-c",
                'mount --bind hidden /proc/kallsyms && exec "$@"', "sh"]
        if self.command(*hide, "true", status=None).returncode != 0:
            raise SkipTest("mount namespaces are not allowed here")
        done = self.command(*hide, STACKTOP, "record", "-o", "out.folded", "--", *READ_ZEROES)
        self.assertIn("kptr_restrict", done.stderr)
        stack, _ = self.folded("out.folded").stacks.most_common(1)[0]
        self.assertEqual([frame for frame in stack if frame.endswith("_[k]")], ["[kernel]_[k]"])
