"""Samples get the file and the name that their address and thread had at the time."""

import os
import re
import shutil
from pathlib import Path

from harness import (SMALL_SAMPLES, STACKTOP, Case, build_program, need_root, need_sampling,
                     need_tool, wait_for)


def plugin(name, *flags):
    return build_program("plugin.c", "-shared", "-fPIC", f"-DWORK={name}", *flags)


class AddressSpaces(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.program = build_program("lifecycle.c")

    def attach(self, process, **options):
        return self.record("-p", process.pid, "--duration", "0.3", **options)

    def assert_whole(self, stacks, *chain):
        self.assertGreater(stacks.share(*chain), 90, stacks)
        self.assertLess(stacks.share("[truncated]"), 5, stacks)

    def test_a_library_in_the_place_of_another(self):
        stacks = self.record(*SMALL_SAMPLES, "--", self.program, "plugins", "80", plugin("first"),
                             plugin("other"))
        self.assertEqual(len(set(stacks.run.stdout.split())), 1, "the address was not reused")
        for name in ("first", "other"):
            self.assertAlmostEqual(stacks.share("main", "plugin_run", name), 50, delta=20,
                                   msg=stacks)

    def test_rename_fork_and_exec_from_a_thread(self):
        stacks = self.record(*SMALL_SAMPLES, "--", self.program, "family")
        for thread, function in (("lifecycle", "before_rename"), ("renamed", "after_rename"),
                                 ("renamed", "in_child"), ("lifecycle", "after_exec")):
            self.assertGreater(stacks.share(function), 10, stacks)
            self.assertEqual(stacks.weight(thread, "_start", function), stacks.weight(function))

    def test_the_main_thread_has_exited(self):
        process = self.start_busy(self.program, "orphan")
        wait_for(lambda: not Path(f"/proc/{process.pid}/maps").read_text(), "main to exit")
        self.assert_whole(self.attach(process), "outlive_main", "without_main")

    def test_a_replaced_program_as_an_ordinary_user(self):
        need_sampling(user=True)
        copy = shutil.copy(self.program, self.dir)
        process = self.start_busy(copy, "plugins", "60000", plugin("first"), user=True)
        os.unlink(copy)
        shutil.copy(build_program("hard_stacks.c"), copy)
        self.assert_whole(self.attach(process, user=True), "main", "plugin_run", "first")

    def replace_library_under(self, user):
        copy = shutil.copy(plugin("first"), self.dir / "library")
        process = self.start_busy(self.program, "plugins", "60000", copy, user=user)
        os.unlink(copy)
        shutil.copy(plugin("other"), copy)
        return self.attach(process, user=user)

    def test_a_replaced_library_as_root(self):
        need_root()
        self.assert_whole(self.replace_library_under(user=False), "main", "plugin_run", "first")

    def test_a_replaced_library_is_read_from_memory_by_an_ordinary_user(self):
        need_sampling(user=True)
        stacks = self.replace_library_under(user=True)
        self.assertGreater(stacks.total, 0)
        self.assertEqual(stacks.weight("other"), 0, stacks)
        self.assertIn("run as root", stacks.run.stderr)
        yama = Path("/proc/sys/kernel/yama/ptrace_scope")
        if not yama.exists() or yama.read_text() == "0\n":
            self.assert_whole(stacks, "main", "plugin_run")

    def test_a_library_without_section_headers(self):
        for style in ("gnu", "sysv"):
            built = plugin("first", f"-Wl,--hash-style={style}")
            image = bytearray(Path(built).read_bytes())
            image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)
            self.write("library", bytes(image))
            stacks = self.record("--", self.program, "plugins", "200", self.dir / "library")
            self.assertGreater(stacks.share("main", "plugin_run"), 80, stacks)
            unnamed = re.findall(r"plugin_run;(library\+0x[0-9a-f]+)", str(stacks))
            self.assertEqual(len(set(unnamed)), 1, stacks)

    def test_a_program_without_a_build_id_that_is_overwritten_gets_no_wrong_name(self):
        first, other = (plugin(name, "-Wl,--build-id=none") for name in ("first", "other"))
        script = 'cp "$1" library; "$0" plugins 40 ./library; cp "$2" library'
        stacks = self.record("--", "sh", "-c", script, self.program, first, other)
        self.assertGreater(stacks.weight("lifecycle"), 0, stacks)
        self.assertEqual(stacks.weight("other"), 0, stacks)

    def in_other_namespace(self, milliseconds):
        """A command in whose mount namespace a path holds another library than in ours."""
        unshare = need_tool("unshare")
        if self.command(unshare, "-m", "true", status=None).returncode != 0:
            self.skipTest("mount namespaces are not allowed here")
        library = shutil.copy(plugin("other"), self.dir / "library")
        return [unshare, "-m", "sh", "-c", 'mount --bind "$1" "$2" && exec "$0" plugins "$3" "$2"',
                self.program, plugin("first"), library, milliseconds]

    def test_attaching_in_another_mount_namespace(self):
        process = self.start_busy(*self.in_other_namespace(60000))
        self.assert_whole(self.attach(process), "main", "plugin_run", "first")

    def test_following_a_command_into_another_mount_namespace(self):
        self.assert_whole(self.record("--", *self.in_other_namespace(600)), "main", "first")

    def test_descriptors_stay_bounded_while_programs_come_and_go(self):
        for number in range(300):
            shutil.copy("/bin/true", self.dir / f"tool{number}")
        script = 'for tool in ./tool*; do $tool; done; touch done; while :; do :; done'
        recorder = self.start(STACKTOP, "record", "-F", "10", "--", "sh", "-c", script)
        wait_for((self.dir / "done").exists, "the programs to run")
        held = Path(f"/proc/{recorder.pid}/fd")
        wait_for(lambda: any(self.target_of(link).endswith("/tool99") for link in held.iterdir()),
                 "the last program to be opened")
        wait_for(lambda: len(os.listdir(held)) < 200 + 4 * os.cpu_count(), "files to be closed")

    @staticmethod
    def target_of(link):
        try:
            return os.readlink(link)
        except FileNotFoundError:
            return ""
