"""The base class of tests that open a profile given as text or bytes."""

import json
import resource
import subprocess
from decimal import Decimal

from .case import Case
from .machine import IS_SANITIZED, need_tool
from .profiles import Event

MOST_BYTES = 1 << 30


def zstd(data):
    return subprocess.run([need_tool("zstd")], input=data, capture_output=True, check=True).stdout


class ReadingCase(Case):
    def document(self, contents, *arguments):
        """The whole JSON report of a profile."""
        path = self.write("profile", contents)
        done = self.stacktop("report", "--format", "json", "--arguments", path, *arguments)
        return json.loads(done.stdout)

    def events(self, contents, *arguments):
        """The events of a profile by name, the default one first. Nothing may be amiss in it."""
        document = self.document(contents, *arguments)
        self.assertEqual(document["warnings"], [])
        return {event["name"]: Event(event) for event in document["events"]}

    def event(self, contents):
        """The only event of a profile."""
        (event,) = self.events(contents).values()
        return event

    def stacks(self, contents, *arguments):
        """The weight of each stack, by its folded text."""
        path = self.write("profile", contents)
        lines = self.stacktop("export", "--format", "folded", path, *arguments).stdout.splitlines()
        return {stack: float(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}

    def assert_refused(self, contents, cause, *arguments):
        path = self.write("profile", contents)
        said = self.stacktop("report", "--format", "json", path, *arguments, status=1).stderr
        self.assertRegex(said, f"^stacktop: .*{cause}.*; .+")

    def assert_self(self, event, expected):
        """Checks the self weight of every function that has any."""
        self.assertEqual({row["name"]: row["self"] for row in event["functions"] if row["self"]},
                         expected)


class CappedCase(ReadingCase):
    """Runs stacktop under limits on memory and CPU time, unless a sanitizer inflates both."""

    MOST_CPU_SECONDS = 30

    def stacktop(self, *arguments, **options):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (self.MOST_CPU_SECONDS,) * 2)
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        return super().stacktop(*arguments, preexec_fn=None if IS_SANITIZED else cap, **options)

    def assert_survives(self, contents):
        """Checks for a result whose weights add up, or else for a cause and a cure."""
        done = self.stacktop("report", "--format", "json", self.write("profile", contents),
                             status=None)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotRegex(done.stderr, "out of memory|Sanitizer|runtime error")
        if done.returncode == 1:
            self.assertRegex(done.stderr, "(?m)^stacktop: .+; .+")
            return
        for event in json.loads(done.stdout, parse_float=Decimal)["events"]:
            self.assertEqual(sum(row["self"] for row in event["functions"]), event["weight"])
