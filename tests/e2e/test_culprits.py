"""Who is to blame for a wait: locks with their holders, deadlocks, files and peers."""

import json
import os
import re

from harness import Case, SOURCE, build_program, need_root, need_sampling, need_tool
from harness.machine import need_reading_of_others

PROGRAMS = SOURCE / "tests/programs"


def weight_of(stacks, *parts):
    """Of the stacks that have all these texts in them."""
    return sum(weight for stack, weight in stacks.stacks.items()
               if all(part in ";".join(stack) for part in parts))


class CulpritCase(Case):
    def record_waits(self, *command, user=False, mode="offcpu"):
        need_sampling(user)
        if user:
            need_reading_of_others(user)
        else:
            need_root()
        (self.dir / "out.prof").unlink(missing_ok=True)
        return self.stacktop("record", "--mode", mode, "-o", "out.prof", *command, user=user).stdout

    def document(self):
        return json.loads(self.stacktop("report", "--format", "json", "out.prof").stdout)

    def script(self, name):
        return [need_tool("python3"), self.write(name, (PROGRAMS / name).read_text())]


class Blame(CulpritCase):
    def check(self, *command, user=False):
        """A busy hold has some 400 samples, so the shares are good to two points."""
        printed = self.record_waits("--", *command, "80", user=user)
        truth = {name: int(time) for name, time in map(str.split, printed.splitlines())}
        blame = self.folded("--event", "blame", "out.prof")
        for holder, caused in truth.items():
            self.assertAlmostEqual(weight_of(blame, holder) / blame.total,
                                   caused / sum(truth.values()), delta=0.15 if user else 0.1,
                                   msg=f"{holder}\n{blame}")
        self.assertAlmostEqual(blame.total / sum(truth.values()), 1, delta=0.3)
        lock = self.document()["locks"][0]
        self.assertAlmostEqual(lock["waited"] / sum(truth.values()), 1, delta=0.3)
        self.assertIn("hold_asleep", lock["holder"][-1])
        return lock["name"]

    def test_a_mutex(self):
        self.assertEqual(self.check(build_program("holders.cc", "-g"), "mutex"), "table_lock")
        verdict = re.search("Verdict: *(.*)", self.stacktop("report", "out.prof").stdout)[1]
        self.assertRegex(verdict, "^Lock-bound: table_lock, held by .*hold_asleep")

    def test_a_mutex_as_an_ordinary_user(self):
        self.assertEqual(self.check(build_program("holders.cc"), "mutex", user=True), "table_lock")

    def test_a_writer_that_keeps_readers_out(self):
        for user in False, True:
            self.assertEqual(self.check(build_program("holders.cc"), "rwlock", user=user),
                             "index_lock")

    def test_a_rust_mutex(self):
        self.rustc("holders.rs", "-g")
        self.assertIn("TABLE_LOCK", self.check("./holders"))

    def test_a_python_lock(self):
        self.check(*self.script("holders.py"))
        waits = self.folded("out.prof")
        self.assertGreater(weight_of(waits, "await_work", "[wait: condition]"),
                           0.9 * weight_of(waits, "await_work"))

    def test_an_idle_pool_is_hidden_but_no_holder(self):
        self.record_waits("--", build_program("holders.cc"), "mutex", "30", mode="wall")
        self.assertGreater(self.folded("out.prof").share("await_work", "[wait: condition]"), 40)
        busy = self.folded("--hide-idle", "out.prof")
        self.assertEqual(busy.weight("await_work", "[wait: condition]"), 0)
        self.assertGreater(busy.weight("hold_asleep"), 30 * 10_000_000)

    def test_the_writer_of_a_pipe(self):
        self.record_waits("--", "sh", "-c",
                          "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); "
                          "[ $((i % 10000)) = 0 ] && echo; done | cat >/dev/null")
        blame = self.folded("--event", "blame", "out.prof")
        waited = self.folded("--comms", "cat", "out.prof").weight("[wait: pipe]")
        self.assertGreater(blame.total, 0.5 * waited)
        self.assertEqual({stack[0] for stack in blame.stacks}, {"sh"})


class Deadlock(CulpritCase):
    def test_each_thread_is_shown_with_its_lock(self):
        for user in False, True:
            need_sampling(user)
            need_reading_of_others(user)
            target = self.start(build_program("holders.cc"), "deadlock", "0", user=user)
            screen = self.screen("-p", target.pid, "--mode", "wall", "--hide-idle", user=user,
                                 size=(80, 24))
            text = screen.wait(r"Deadlock: take_both waits for \w+_lock, take_both waits for")
            self.assertNotIn("await_work", text)
            screen.press("6")
            screen.wait(r"(?s)waits for other_lock.*waits for table_lock|"
                        r"waits for table_lock.*waits for other_lock")

    def test_a_long_hold_is_none(self):
        self.record_waits("--", build_program("holders.cc"), "mutex", "40")
        self.assertEqual(self.document()["deadlocked"], [])


class Peers(CulpritCase):
    def test_a_slow_upstream_is_named_only_on_request(self):
        for user in False, True:
            port = self.record_waits("--", *self.script("upstream.py"), user=user).strip()
            waits = self.folded("--arguments", "--hide-idle", "out.prof")
            for kind in "[wait: network]", "[wait: poll]":
                self.assertGreater(weight_of(waits, f"[peer: 127.0.0.1:{port}];{kind}"),
                                   0.5 * 15 * 50_000_000, waits)
            everything = self.folded("--arguments", "out.prof")
            self.assertGreater(weight_of(everything, "serve", f"[socket: port {port}]"), 0)
            self.assertEqual(weight_of(waits, "[socket: "), 0)
            for output in "folded", "json", "text", "svg", "speedscope", "trace", "callgrind":
                self.assertNotIn("127.0.0.1",
                                 self.stacktop("export", "--format", output, "out.prof").stdout)

    def test_a_named_pipe(self):
        os.mkfifo(self.dir / "jobs")
        self.record_waits("--", "sh", "-c", "(sleep 0.8; echo) >jobs & read -r _ <jobs")
        self.assertGreater(weight_of(self.folded("--arguments", "out.prof"),
                                     f"[file: {self.dir}/jobs];[wait: pipe]"), 500_000_000)
