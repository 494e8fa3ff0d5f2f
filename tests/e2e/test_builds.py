"""Builds and pipelines: each process has its parent, its start and its own command line."""

import json
import re

from harness import Case, need_sampling

SECRET = "hunter2secret"
# A job spins for as many rounds as its second argument says.
JOB = 'i=0; while [ $i -lt $2 ]; do i=$((i+1)); done\n'


class Builds(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.write("job.sh", JOB)

    def record_script(self, script):
        self.write("build.sh", script)
        self.stacktop("record", "-o", "run.prof", "--", "sh", "build.sh")

    def rows(self):
        done = self.stacktop("report", "run.prof", "--sort", "command", "--format", "json")
        return json.loads(done.stdout)["events"][0]["functions"]

    def test_the_slow_job_is_named_and_rows_come_in_order_of_start(self):
        self.record_script("sh job.sh first.c 40000; sh job.sh slow.c 300000\n"
                           "sh job.sh last.c 40000; true\n")
        jobs = [row for row in self.rows() if "job.sh" in row["name"]]
        self.assertEqual(jobs[0]["name"], "sh job.sh slow.c 300000")
        self.assertEqual([row["name"].split()[2] for row in sorted(jobs, key=lambda r: r["start"])],
                         ["first.c", "slow.c", "last.c"])
        text = self.stacktop("report", "run.prof", "--sort", "command").stdout
        launched = int(re.search(r"Target: +sh, pid (\d+)", text)[1])
        self.assertEqual({row["parent"] for row in jobs}, {launched})
        self.assertRegex(text, r"(?s)first\.c 40000\n.*slow\.c 300000\n.*last\.c 40000\n")
        self.assertRegex(text, rf"Costliest: .*, pid {jobs[0]['pid']}, ")

    def test_no_process_has_the_command_of_another(self):
        self.write("short.sh", f'echo "$$ $1" >> pids; {JOB}')
        self.record_script("for n in $(seq 60); do env sh short.sh $n $((n * 50)); done\n")
        given = dict(line.split() for line in (self.dir / "pids").read_text().splitlines())
        named = [row for row in self.rows() if "short.sh" in row["name"]]
        self.assertTrue(named)
        for row in named:
            self.assertEqual(row["name"].split()[-2], given[str(row["pid"])])

    def test_only_those_who_ask_see_the_arguments(self):
        self.record_script(f"sh job.sh {SECRET} 100000; true\n")
        for name in ("text", "json", "csv", "folded", "svg", "script", "speedscope", "callgrind"):
            done = self.stacktop("export", "run.prof", "--sort", "pid,comm", "--format", name)
            self.assertNotIn(SECRET, done.stdout + done.stderr, name)
        for name in ("folded", "svg"):
            done = self.stacktop("export", "run.prof", "--sort", "command", "--format", name)
            self.assertNotIn(SECRET, done.stdout, name)
        self.stacktop("export", "run.prof", "-o", "copy.prof")
        for command in (["report", "copy.prof"], ["diff", "run.prof", "copy.prof"]):
            self.assertIn(SECRET, self.stacktop(*command, "--sort", "command").stdout)
