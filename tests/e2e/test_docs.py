"""The commands, files and names that the documents show, and the links between them."""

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


def anchors(page):
    """What a link may name after "#": the page's headings, as Markdown viewers spell them."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def code_spans(pattern):
    """The code spans of every page that match, apart from those with a placeholder."""
    return {span for page in PAGES for span in re.findall(f"`({pattern})`", page.read_text())
            if "NAME" not in span}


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
            for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    self.assertIn(anchor, anchors(target), page.name)
        for page in PAGES[1:]:
            self.assertIn(f"docs/{page.name}", PAGES[0].read_text())

    def test_every_file_mentioned_exists(self):
        paths = code_spans(r"(?:src|tests|build-aux|demos|man)/[\w./-]*")
        self.assertGreater(len(paths), 30)
        self.assertEqual([path for path in paths if not (SOURCE / path).exists()], [])

    def test_every_function_and_type_mentioned_exists(self):
        files = [*SOURCE.glob("src/**/*.[ch]"), *SOURCE.glob("tests/e2e/*.py")]
        code = "".join(file.read_text() for file in files)
        functions = {call[:-1] for call in code_spans(r"\w+_\w+\(\)")}
        types = {f"{tag} {{" for tag in code_spans(r"(?:struct|enum) \w+")}
        self.assertGreater(min(len(functions), len(types)), 5)
        self.assertEqual([name for name in functions | types if name not in code], [])

    def test_the_tutorial_shows_what_it_says(self):
        need_sampling()
        (self.dir / "demos").mkdir()
        for demo in ("demos/modes.cc", "demos/shares.c"):
            shutil.copy(build_program(demo, "-g"), self.dir / "demos")
        tutorial = (SOURCE / "docs/tutorial.md").read_text()
        blocks = re.findall(r"^```sh\n(.*?)^```", tutorial, re.M | re.S)
        expected = ["Verdict", "is_prime", "number % divisor", "write_line|not sampled",
                    r"\[wait: sleep\]", "(?s)remember_session.*render_page", "before.svg",
                    r"\*.* checksum"]
        self.assertEqual(len(blocks), len(expected))
        for block, pattern in zip(blocks, expected):
            done = self.command("sh", "-ec", f"PATH={STACKTOP.parent}:$PATH\n{block}")
            self.assertRegex(done.stdout + done.stderr, pattern, block)
