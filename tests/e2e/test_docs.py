"""The commands that the documents show, and the links between them."""

import re
import shlex
import shutil

from harness import SOURCE, STACKTOP, Case, build_program, need_sampling

PAGES = [SOURCE / "README", *sorted(SOURCE.glob("docs/*.md"))]


def shown_commands():
    """Each stacktop command line in a code span, a code block or the man page, as words."""
    text = "\n".join(page.read_text() for page in [*PAGES, SOURCE / "man/stacktop.1"])
    text = text.replace("\\-", "-").replace("\\|", "|")
    spans = re.findall(r"`(stacktop [^`\n]+)`", text)
    lines = re.findall(r"^(?: {4}|\.Dl )?(?:\$ )?(?:sudo )?(stacktop (?:\w+ )?-.*)$", text, re.M)
    for command in {*spans, *lines}:
        yield shlex.split(re.split(r" [|>#]| {2,}|;", command)[0])


class Documents(Case):
    def test_every_option_shown_exists(self):
        commands = list(shown_commands())
        self.assertGreater(len(commands), 30)
        stand_ins = {"HZ": "99", "N": "2", "SECS": "1", "MS": "1", "PCT": "1", "FROM,TO": "1,2"}
        for words in commands:
            words = [stand_ins.get(word, word) for word in words[1:] if not re.match(r"\[", word)]
            # Options are checked before help is shown, and nothing runs.
            at = 1 if words[0].isalpha() else 0
            with self.subTest(words):
                done = self.stacktop(*words[:at], "--help", *words[at:], status=None)
                self.assertRegex(done.stderr, "^$|needs a value|a directory that exists")

    def test_links_lead_somewhere_and_every_page_is_listed(self):
        for page in PAGES:
            for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")
        for page in PAGES[1:]:
            self.assertIn(f"docs/{page.name}", PAGES[0].read_text())

    def test_the_tutorial_shows_what_it_says(self):
        need_sampling()
        (self.dir / "demos").mkdir()
        for demo in ("demos/modes.cc", "demos/shares.c"):
            shutil.copy(build_program(demo, "-g"), self.dir / "demos")
        tutorial = (SOURCE / "docs/tutorial.md").read_text()
        blocks = re.findall(r"^```sh\n(.*?)^```", tutorial, re.M | re.S)
        expected = ["Verdict", "is_prime", "number % divisor", "write_line|not sampled",
                    r"\[wait: sleep\]", "before.svg", r"\*.* checksum"]
        self.assertEqual(len(blocks), len(expected))
        for block, pattern in zip(blocks, expected):
            done = self.command("sh", "-ec", f"PATH={STACKTOP.parent}:$PATH\n{block}")
            self.assertRegex(done.stdout + done.stderr, pattern, block)
