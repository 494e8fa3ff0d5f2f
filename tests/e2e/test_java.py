"""Java frames, from a VM that was started with no flags. See also tests/javas/run."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path
from unittest import SkipTest

from harness import Case, need_sampling, need_tool
from harness.machine import PUBLIC

SOURCE = Path(__file__).resolve().parent.parent / "programs/JavaWork.java"
SECONDS = float(os.environ.get("TESTED_SECONDS", 1.5))
CALLERS = ["JavaWork.viaZero_[j]", "JavaWork.viaOne_[j]", "JavaWork.viaTwo_[j]"]
EVERY_INSTRUCTION = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")


def jdk_tool(name):
    home = os.environ.get("TESTED_JDK")
    return Path(home, "bin", name) if home else need_tool(name)


@functools.cache
def classes():
    folder = Path(PUBLIC, f"classes-{os.getpid()}")
    subprocess.run([jdk_tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder, SOURCE],
                   check=True, umask=0o022)
    return folder


class Java(Case):
    def start_java(self, mode, *flags, user=False):
        need_sampling()
        target = self.start(jdk_tool("java"), *flags, "-cp", classes(), "JavaWork", mode, user=user,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def check_shares(self, user):
        target = self.start_java("shares", user=user)
        folded = self.record("-p", target.pid, "--duration", SECONDS, user=user)
        spent = {name: int(time) for name, time in map(str.split,
                                                       target.communicate()[0].splitlines())}
        self.assertLess(folded.share("[truncated]"), 2, folded)
        self.assertLess(folded.share("[unknown Java]"), 2, folded)
        self.assertNotIn("jcmd", folded.run.stderr)
        # The program also times what precedes the attachment, which matters in a short run.
        # And between safepoints, an inlined method's time goes to the one that holds it.
        sampled = {name: folded.weight("JavaWork.main", "JavaWork.timed", f"JavaWork.{name}")
                   for name in spent}
        if "TESTED_JDK" in os.environ:
            error = max(abs(sampled[name] / sum(sampled.values()) - time / sum(spent.values()))
                        for name, time in spent.items())
            print(f"{os.environ['TESTED_JDK']}, user {user}: shares within {100 * error:.1f} "
                  f"points, {100 - folded.share('[truncated]'):.1f}% complete", flush=True)
        for name, time in spent.items():
            self.assertAlmostEqual(sampled[name] / sum(sampled.values()),
                                   time / sum(spent.values()), msg=folded,
                                   delta=0.05 if SECONDS >= 10 else 0.15)

    def test_whole_stacks_and_true_shares(self):
        self.check_shares(user=False)

    def test_the_same_for_an_ordinary_user(self):
        self.check_shares(user=True)

    def test_lines_of_interpreted_and_compiled_code(self):
        shutil.copy(SOURCE, self.dir)
        for flags in ("-Xint",), EVERY_INSTRUCTION:
            target = self.start_java("lines", *flags)
            self.stacktop("record", "-p", target.pid, "--duration", "0.4", "-o", "java.prof")
            target.communicate()
            listing = self.stacktop("annotate", "java.prof", "JavaWork.fibonacci").stdout
            self.assertRegex(listing, r"\d\d\.\d.*return n < 2 \? n")

    def check_no_wrong_names(self, mode, user):
        target = self.start_java(mode, user=user)
        folded = self.record("-p", target.pid, "--duration", SECONDS, user=user)
        named = 0
        for stack in folded.stacks:
            numbers = {int(number) for number in re.findall(r"Fresh(\d+)", ";".join(stack))}
            for caller in set(stack).intersection(CALLERS):
                named += len(numbers)
                self.assertLessEqual({CALLERS[number % 3] for number in numbers}, {caller}, stack)
        self.assertGreater(named, 0, folded)

    def test_no_method_gets_the_name_of_one_that_had_its_address(self):
        self.check_no_wrong_names("unload", user=False)

    def test_nor_for_a_user_while_code_is_deoptimized(self):
        self.check_no_wrong_names("deoptimize", user=True)

    def test_a_stub_is_not_called_from_a_stale_return_address(self):
        apart = "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,JavaWork::tick"
        for flags in apart, (*apart, *EVERY_INSTRUCTION), ("-Xint",):
            target = self.start_java("stubs", *flags)
            folded = self.record("-p", target.pid, "--duration", "0.7")
            target.communicate()
            in_stub = [stack for stack in folded.stacks if stack[-1] in ("dcos_[j]", "libmCos_[j]")]
            self.assertTrue(in_stub, folded)
            self.assertEqual([stack for stack in in_stub if "JavaWork.tick_[j]" in stack], [])
            self.assertLess(folded.share("[truncated]"), 2, folded)

    def test_a_sleeper_has_its_frames_and_its_whole_name(self):
        target = self.start_java("shares")
        folded = self.record("-p", target.pid, "--mode", "offcpu", "--duration", "0.3")
        self.assertGreater(folded.weight("a thread that waits for the end", "java.lang.Thread.run",
                                         "JavaWork.awaitEnd", "java.io.FileInputStream.readBytes"),
                           0, folded)

    def test_the_verdict_names_garbage_collection(self):
        target = self.start_java("litter")
        self.stacktop("record", "-p", target.pid, "--duration", "0.5", "-o", "java.prof")
        target.communicate()
        verdict = re.search("Verdict: +(.*)", self.stacktop("report", "java.prof").stdout)[1]
        # On a busy machine the verdict is about that.
        self.assertRegex(verdict, "^(.*-bound: garbage collection|Starved|Mixed)")

    def pretend_version(self, pid, version):
        start, library = re.search(r"^(\w+)-.* (/.*/libjvm\.so)$",
                                   Path(f"/proc/{pid}/maps").read_text(), re.M).groups()
        symbol = re.search(r"^(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE",
                           self.command(need_tool("nm"), library).stdout, re.M)
        if not symbol:
            raise SkipTest("libjvm.so is stripped")
        with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(int(start, 16) + int(symbol[1], 16))
            memory.write(version.to_bytes(4, "little"))

    def test_an_unknown_version_says_so_and_uses_the_perf_map(self):
        target = self.start_java("lines", "-XX:+PreserveFramePointer", "-XX:TieredStopAtLevel=1")
        for litter in f"/tmp/.java_pid{target.pid}", f"/tmp/perf-{target.pid}.map":
            self.addCleanup(Path(litter).unlink, missing_ok=True)
        self.command(jdk_tool("jcmd"), target.pid, "Compiler.perfmap", status=None)
        self.pretend_version(target.pid, 99)
        folded = self.record("-p", target.pid, "--duration", "0.3")
        self.assertIn("runs Java 99, whose frames stacktop cannot read", folded.run.stderr)
        self.assertEqual(folded.weight("JavaWork.fibonacci"), 0)
        if Path(f"/tmp/perf-{target.pid}.map").exists():  # Java 11 cannot write one
            self.assertGreater(folded.share("long JavaWork.fibonacci"), 50, folded)
