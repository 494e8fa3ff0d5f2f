"""Files as people save and send them."""

import bz2
import gzip
import json
import lzma
import os
import subprocess

import samples
from harness import STACKTOP
from harness.reading import ReadingCase, zstd

SAME_TEXT = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "big-endian UTF-32": lambda text: ("\ufeff" + text).encode("utf-32-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "tab stops": lambda text: text.expandtabs(8),
    "tabs as one space": lambda text: text.replace("\t", " "),
    "indented": lambda text: "".join("    " + line for line in text.splitlines(True)),
    "unindented": lambda text: "".join(line.lstrip() + "\n" for line in text.splitlines()),
    "double spaced": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "no final newline": lambda text: text.rstrip(),
}

ABOVE = ["me@box:~/src$ cat profile | head -n 500\n", "PS C:\\Users\\me> type profile\n",
         "[root@box tmp]# record --pid 4121\n",
         "Warning:\nProcessed 310 events and lost 2 chunks!\n\nCheck IO/CPU overload!\n\n"]


class AsPeopleSaveThem(ReadingCase):
    def test_the_same_text_in_other_forms(self):
        for name, text in samples.TEXTS.items():
            clean = self.events(text)
            for form, change in SAME_TEXT.items():
                with self.subTest(name, form=form):
                    self.assertEqual(self.events(change(text)), clean)

    def test_prompts_and_warnings_above_the_data(self):
        for name, text in samples.TEXTS.items():
            clean = self.document(text)["events"]
            for above in ABOVE:
                with self.subTest(name, above=above):
                    document = self.document(above + text)
                    self.assertEqual(document["events"], clean)
                    self.assertIn(f'line 1: "{above.splitlines()[0]}"', document["warnings"][0])

    def test_characters_beyond_ascii_in_utf16(self):
        self.assertEqual(self.stacks("größe;計算;𝛑 3\n".encode("utf-16")), {"größe;計算;𝛑": 3})

    def test_characters_that_straddle_two_reads(self):
        self.assertEqual(self.stacks(("計𝛑算 1\n" * 100000).encode("utf-16")), {"計𝛑算": 100000})

    def test_wide_text_without_a_mark_is_refused_by_name(self):
        for name, text in samples.TEXTS.items():
            for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
                with self.subTest(name, encoding=encoding):
                    self.assert_refused(text.encode(encoding), "without a byte order mark")

    def test_half_a_character_in_utf16_is_refused(self):
        self.assert_refused("a 1\nb\ud800c 2\n".encode("utf-16", "surrogatepass"),
                            "UTF-16 text is damaged")

    def test_empty_and_unknown_files(self):
        for contents in (b"", gzip.compress(b""), "\n\n", "# only a remark\n"):
            path = self.write("empty", contents)
            done = self.stacktop("report", path, status=1)
            self.assertIn("no samples", done.stderr)
        for contents in ("Dear reader,\nthis is a letter.\n", bytes(range(256)), '{"a": [1]}'):
            path = self.write("unknown", contents)
            self.assertRegex(self.stacktop("report", path, status=1).stderr,
                             "unknown format; .*callgrind.*perf script.*folded.*pprof")


class Packed(ReadingCase):
    def check(self, pack):
        for name, data in samples.FILES.items():
            with self.subTest(name):
                members = pack(data[:50]) + pack(data[50:])
                piped = self.stacktop("report", "--format", "json", "-", input=members, text=False)
                self.assertEqual(json.loads(piped.stdout), self.document(data))

    def test_gzip(self):
        self.check(gzip.compress)

    def test_xz(self):
        self.check(lzma.compress)

    def test_zstd(self):
        self.check(zstd)

    def test_bzip2(self):
        if "-bzip2" in self.stacktop("--version").stdout:
            self.skipTest("built without bzip2")
        self.check(bz2.compress)

    def test_layers_inside_each_other(self):
        data = lzma.compress(gzip.compress(samples.FOLDED.encode("utf-16"))) + bytes(512)
        self.assertEqual(self.events(data), self.events(samples.FOLDED))

    def test_a_named_pipe(self):
        os.mkfifo(self.dir / "pipe")
        reader = self.start(STACKTOP, "export", "pipe", stdout=subprocess.PIPE)
        self.write("pipe", "a;b 1\n")
        self.assertEqual(reader.communicate()[0], b"a;b 1\n")

    def test_a_cut_file_gives_its_whole_lines_and_a_warning(self):
        packed = gzip.compress(b"".join(b"main;f%d 1000\n" % i for i in range(3000)))
        document = self.document(packed[:len(packed) // 2])
        self.assertEqual({row["self"] for row in document["events"][0]["functions"]}, {0, 1000})
        self.assertIn("cut short", document["warnings"][0])

    def test_a_wrong_checksum_is_an_error(self):
        for data in samples.FILES.values():
            packed = bytearray(gzip.compress(data))
            packed[-6] ^= 1
            self.assert_refused(bytes(packed), "gzip data is damaged")
