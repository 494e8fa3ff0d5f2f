"""Whatever a program or a file calls things, the names stay text in every output."""

import collections
import csv
import gzip
import io
import json
import os
import re
import shlex
import shutil
import unicodedata
from xml.etree import ElementTree

import samples
from harness import (SOURCE, STACKTOP, Case, Folded, build_program, need_sampling, need_tool,
                     wait_for)

# A title, a reset, 8-bit controls as characters and as a bare byte, and changes of direction.
ACTING = ["\x1b]2;x\x07", "\x1bc", "\x9b", "\udc9d", "\u202e", "\u2067", "\u200f", "\u061c"]
HOSTILE = "=<&\"'" + "".join(ACTING) + "\r\n@z"


class NamesCase(Case):
    def printed(self, *arguments, **options):
        """Runs stacktop, and checks that it prints UTF-8 that does nothing to a terminal."""
        done = self.stacktop(*arguments, **options)
        text = done.stdout + done.stderr
        acting = {char for char in text if unicodedata.category(char) in ("Cc", "Cf", "Cs")}
        self.assertLessEqual(acting, set("\n\t"), arguments)
        self.assertNotIn("\n@z", text, arguments)
        return done

    def check_screen(self, arguments, steps):
        """Presses each key and awaits its pattern, and checks all that the terminal was sent."""
        line = shlex.join([str(STACKTOP), *arguments])
        screen = self.screen(f"read go; exec {line}", shell=True)
        log = self.dir / "terminal"
        screen.tmux("pipe-pane", f"cat > {log}.part && mv {log}.part {log}")
        for keys, pattern in [(["Enter"], "quit|Choose"), *steps]:
            screen.press(*keys)
            screen.wait(pattern)
        screen.tmux("pipe-pane")
        wait_for(log.exists, "the log of the terminal")
        sent = log.read_text(errors="surrogateescape")
        self.assertEqual([each for each in ACTING if each in sent], [])


class Exports(NamesCase):
    NAMES = ["\x1b]0;title\x07\x1b[2J", "two\nlines\r 99", "a;b", "<script>&]]>", "\"quoted\\",
             "=cmd()", "\u202eright-to-left\u009b", "worker 7", "# comment", "(1)", "\u6f22\u5b57",
             "not-utf8-@@"]

    def setUp(self):
        super().setUp()
        profiles = [{"type": "sampled", "name": name, "unit": "none", "startValue": 0,
                     "endValue": 3, "samples": [[index, index]], "weights": [3]}
                    for index, name in enumerate(self.NAMES)]
        frames = [{"name": name, "file": name} for name in self.NAMES]
        document = json.dumps({"$schema": "https://www.speedscope.app/file-format-schema.json",
                               "shared": {"frames": frames}, "profiles": profiles})
        self.write("in.json", document.encode().replace(b"@@", b"\xff\xc0"))
        self.stacktop("export", "in.json", "-o", "in.prof")

    def output(self, *arguments):
        return self.printed(*arguments, "in.prof").stdout

    def test_folded(self):
        text = self.output("export")
        stacks = Folded(text).stacks
        self.assertEqual([len(stack) for stack in stacks], [3] * len(self.NAMES))
        self.assertEqual(set(stacks.values()), {3})
        self.assertNotRegex(text, r"(?m)^#|\s[\d.]+\s\d+$")
        self.assertEqual(self.stacktop("export", self.write("again", text)).stdout, text)

    def test_svg(self):
        root = ElementTree.fromstring(self.output("export", "--format", "svg"))
        elements = collections.Counter(element.tag.split("}")[1] for element in root.iter())
        self.assertEqual((elements["script"], elements["title"]), (1, 1 + 3 * len(self.NAMES)))
        labels = json.loads(root.findtext("{*}metadata"))["labels"]
        self.assertLessEqual({"<script>&]]>", "\"quoted\\"}, {label[0] for label in labels})

    def test_json_and_csv(self):
        document = json.loads(self.output("export", "--format", "speedscope"))
        self.assertEqual(len(document["shared"]["frames"]), len(self.NAMES))
        report = json.loads(self.output("report", "--format", "json"))
        self.assertEqual(len(report["events"][0]["functions"]), len(self.NAMES))
        rows = list(csv.reader(io.StringIO(self.output("report", "--format", "csv"))))
        self.assertEqual(len(rows), 1 + len(self.NAMES))
        self.assertEqual([cell for row in rows for cell in row if cell.startswith("=")], [])

    def test_text_formats_read_back_whole(self):
        self.output("report", "--stdio", "-g")
        for arguments in (["script"], ["export", "--format", "callgrind"]):
            event = self.report(self.write("again", self.output(*arguments)))[0]
            self.assertEqual([row["self"] for row in event["functions"] if row["self"]],
                             [3] * len(self.NAMES), arguments)

    def test_pprof(self):
        self.stacktop("export", "in.prof", "-o", "out.pb.gz")
        content = gzip.decompress((self.dir / "out.pb.gz").read_bytes())
        for acting in (b"\x1b[", b"\xff\xc0", "\u202e".encode()):
            self.assertNotIn(acting, content)
        self.assertIn("\u6f22\u5b57".encode(), content)


class EveryKindOfName(NamesCase):
    """The event, its unit, the thread, function, module and source file, and the file itself."""

    def setUp(self):
        super().setUp()
        stacks = [(f"main;{HOSTILE}", [7], {"thread": HOSTILE})]
        data = samples.pprof([f"{HOSTILE}/{HOSTILE}"], stacks, module=HOSTILE, file=HOSTILE)
        self.path = self.write(HOSTILE, data)

    def test_reports_and_exports(self):
        by_all = ("--sort", "comm,pid,tid,dso,sym,srcline")
        for command in (["report", "-g", "-v"], ["report", *by_all], ["script"], ["export"],
                        ["diff", self.path], ["export", "--format", "callgrind"]):
            self.assertIn("@z", self.printed(*command, self.path).stdout)
        self.assertIn("@z", self.printed("annotate", self.path, "main").stdout)
        for command in (["report", *by_all], ["diff", self.path]):
            json.loads(self.printed(*command, self.path, "--format", "json").stdout)
            text = self.printed(*command, self.path, "--format", "csv").stdout
            cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
            self.assertEqual([cell for cell in cells if cell.startswith(("=", "@"))], [])
        for command in (["export"], ["diff", self.path]):
            ElementTree.fromstring(self.printed(*command, self.path, "--format", "svg").stdout)

    def test_errors_and_warnings(self):
        stray_line = self.write("text", os.fsencode(f"a 1\nb 2\nc 3\n{HOSTILE}"))
        for arguments in ([self.path, "--event", "other"], [HOSTILE + "-missing"],
                          ["--z" + HOSTILE[1:]], [stray_line]):
            self.assertIn("<&", self.printed("report", *arguments, status=None).stderr, arguments)

    def test_every_view(self):
        views = [([key], rf"\[{key} ") for key in "234561"]
        self.check_screen([str(self.path)], [([], "@z"), *views, (["a"], "@z")])


class RunningProgram(NamesCase):
    """A program with such a file name, thread name, argument, function name and source line."""

    def setUp(self):
        super().setUp()
        need_sampling()
        source = (SOURCE / "tests/programs/known_calls.c").read_text()
        source = source.replace("costly line", re.sub("[\r\n]", "", HOSTILE))
        path = self.write(HOSTILE.replace("\r\n", "") + ".c", os.fsencode(source))
        built = shutil.copy(build_program(str(path), "-g", "-w"), self.dir / "built")
        self.program = self.dir / HOSTILE
        self.command(need_tool("objcopy"), f"--redefine-sym=middle=z{HOSTILE[1:]}", "-R",
                     ".debug_str", built, self.program)
        self.built = built

    def test_commands(self):
        run = ("--", self.program, "60", HOSTILE)
        self.assertIn("@z", self.printed("stat", *run).stderr)
        self.printed("stat", "-x", ",", *run)
        self.printed("record", "-v", *run)
        self.assertIn("@z", self.printed("report", "-g").stdout)
        self.printed("record", "--", self.built, "60")
        self.assertIn("@z", self.printed("annotate", "stacktop.prof", "leaf").stdout)
        for options in (["--function", "z*"], ["--function", "leaf", "-v"], ["--syscalls"]):
            self.printed("trace", *options, *run, status=None)  # each may need privileges

    def test_doctor_the_picker_and_the_live_screen(self):
        target = self.start_busy(self.program, "60000", f"needle{os.getpid()}{HOSTILE}")
        self.assertIn("@z", self.printed("doctor", "-p", target.pid, status=None).stdout)
        self.check_screen([], [(["/", f"needle{os.getpid()}"], f"{target.pid} "),
                               (["Enter"], "leaf"), (["6"], r"\[6 ")])
