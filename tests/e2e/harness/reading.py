"""The base class of tests that open a profile given as text or bytes."""

import json

from .case import Case
from .profiles import Event


class ReadingCase(Case):
    def document(self, contents, *arguments):
        """The whole JSON report of a profile."""
        path = self.write("profile", contents)
        return json.loads(self.stacktop("report", "--format", "json", path, *arguments).stdout)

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
