"""The SVG, as a plain picture and in a browser."""

import json
import random
import re
from xml.etree import ElementTree

from harness import Case
from harness.browser import CONTROL, Browser

SVG = "{http://www.w3.org/2000/svg}"
STACKS = """\
main;parse;walk;walk;lex 200
main;parse;walk 100
main;render;write;ksys_write_[k] 400
main;render;blend_[i] 150
main;alloc 100
main;script_[j] 50
"""
FULL = 1176  # the default width, less the margins


class GraphCase(Case):
    def draw(self, stacks, *flags):
        self.stacktop("export", self.write("in.folded", stacks), "-o", "out.svg", *flags)
        return self.dir / "out.svg"


def frames_of(path):
    """The attributes of each drawn frame's rectangle and its tooltip, by name, in file order."""
    frames = {}
    for group in ElementTree.parse(path).iter(SVG + "g"):
        if title := group.findtext(SVG + "title"):
            box = group.find(SVG + "rect").attrib
            frames.setdefault(title.rsplit(" (", 1)[0], {
                "title": title, "label": group.findtext(SVG + "text"),
                "rgb": tuple(bytes.fromhex(box["fill"][1:])),
                **{key: float(box[key]) for key in ("x", "y", "width")}})
    return frames


def many_stacks(count):
    """Far more frames than a graph keeps, as {stack: weight}."""
    chance = random.Random(7)
    stacks = {}
    for _ in range(count):
        names = [f"f{chance.randrange(30 * level)}" for level in range(1, 6)]
        stacks[("main", *names, f"leaf{chance.randrange(5)}")] = chance.randrange(1, 4)
    return stacks


def as_folded(stacks):
    return "".join(f"{';'.join(stack)} {weight}\n" for stack, weight in stacks.items())


class Picture(GraphCase):
    def test_widths_follow_weights_and_siblings_are_alphabetical(self):
        frames = frames_of(self.draw(STACKS))
        left = 12
        for name, weight in [("alloc", 100), ("parse", 300), ("render", 550), ("script", 50)]:
            self.assertAlmostEqual(frames[name]["x"], left, delta=0.02)
            self.assertAlmostEqual(frames[name]["width"], FULL * weight / 1000, delta=0.01)
            left += FULL * weight / 1000
        self.assertRegex(frames["render"]["title"], r"^render \(550 \w+, 55\.00%\)$")

    def test_direction_title_width_and_inversion(self):
        frames = frames_of(self.draw(STACKS))
        self.assertLess(frames["parse"]["y"], frames["main"]["y"])
        path = self.draw(STACKS, "--icicle", "--title", "a <b> & c", "--width", "624")
        frames = frames_of(path)
        self.assertGreater(frames["parse"]["y"], frames["main"]["y"])
        self.assertEqual(frames["all"]["width"], 600)
        self.assertIn("a <b> & c", ElementTree.parse(path).getroot().itertext())
        frames = frames_of(self.draw(STACKS, "--inverted"))
        self.assertEqual(frames["all"]["y"] - frames["ksys_write"]["y"], 17)

    def test_colours_tell_kinds_of_code_apart(self):
        frames = frames_of(self.draw(STACKS))
        strongest = {name: "rgb"[frame["rgb"].index(max(frame["rgb"]))]
                     for name, frame in frames.items()}
        self.assertEqual([strongest[name] for name in ("write", "script", "ksys_write")],
                         ["r", "g", "b"])

    def test_times_and_sample_counts_have_their_own_units(self):
        samples = 3 * "app 5 1.0: 2000000 cpu-clock:\n\t10 work (/app)\n\n"
        self.assertEqual(frames_of(self.draw(samples))["work"]["title"],
                         "work (6.00 ms, 3 samples, 100.00%)")
        self.assertEqual(frames_of(self.draw(samples, "--weight", "samples"))["work"]["title"],
                         "work (3 samples, 100.00%)")

    def test_a_comparison_is_red_blue_and_grey(self):
        before = self.write("a.folded", "m;slower 100\nm;faster 400\nm;same 300\nm;gone 200\n")
        after = self.write("b.folded", "m;slower 300\nm;faster 100\nm;same 300\n")
        self.stacktop("diff", before, after, "-o", "diff.svg")
        frames = frames_of(self.dir / "diff.svg")
        red_over_blue = {name: frame["rgb"][0] - frame["rgb"][2] for name, frame in frames.items()}
        self.assertGreater(red_over_blue["slower"], 100)
        self.assertLess(red_over_blue["faster"], -100)
        self.assertEqual(red_over_blue["same"], 0)
        self.assertIn("-75.00%", frames["faster"]["title"])
        self.assertIn("20.0% of it in stacks that are gone", (self.dir / "diff.svg").read_text())

    def test_it_needs_nothing_from_outside(self):
        text = self.draw(STACKS).read_text()
        self.assertEqual(re.findall(r"https?://[^\"]*|href|@import|url\(", text), [SVG[1:-1]])

    def test_size_is_bounded_for_deep_stacks_and_long_names(self):
        deep = ";".join(f"d{i}" for i in range(50000)) + " 5\n"
        wide = "".join(f"{'n' * 20000}{i} 1\n" for i in range(500))
        for stacks in (deep, wide):
            path = self.draw(stacks)
            self.assertLess(path.stat().st_size, 4_000_000)
            self.assertIn("all", frames_of(path))


class InBrowser(GraphCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.errors, [])

    def show(self, stacks, *flags):
        path = self.draw(stacks, *flags)
        self.browser.open(path.as_uri())
        return path

    @staticmethod
    def frame(name):
        return (f"[...document.querySelectorAll('g > title')].find(title => "
                f"title.textContent.startsWith({json.dumps(name + ' (')}))?.nextSibling")

    def width(self, name):
        width = self.browser.evaluate(self.frame(name) + "?.getBoundingClientRect().width")
        return round(width or 0)

    def text(self, element_id):
        return self.browser.evaluate(f"document.getElementById('{element_id}').textContent")

    def count(self, selector):
        return self.browser.evaluate(f"document.querySelectorAll('{selector}').length")

    def search(self, pattern):
        self.browser.press("f", CONTROL, answer=pattern)
        return self.text("matched")

    def test_hover_zoom_and_reset(self):
        self.show(STACKS)
        self.browser.hover(self.frame("ksys_write"))
        self.assertRegex(self.text("details"), r"^ksys_write \(400 \w+, 40.00%\)  self 400.*kernel")
        for reset in (lambda: self.browser.click("document.getElementById('unzoom')"),
                      lambda: self.browser.press("Escape")):
            self.browser.click(self.frame("parse"))
            self.assertEqual([self.width(name) for name in ("main", "parse", "lex", "render")],
                             [FULL, FULL, round(FULL * 2 / 3), 0])
            reset()
            self.assertEqual([self.width("parse"), self.width("render")], [353, 647])

    def test_search_counts_each_stack_once(self):
        self.show(STACKS)
        self.assertEqual(self.search("walk"), "Matched: 30.00%")
        self.assertEqual(self.count(".match"), 2)
        self.assertEqual(self.search("write$|^al"), "Matched: 50.00%")
        self.assertEqual(self.search("("), "Not a regular expression")
        self.assertEqual(self.search("LEX"), "Matched: 0.00%")
        self.browser.click("document.getElementById('case')")
        self.assertEqual(self.text("matched"), "Matched: 20.00%")
        self.assertEqual(self.search(""), "")

    def test_zoom_reveals_frames_too_narrow_to_draw(self):
        path = self.show("big 100000\nsmall 1000\nsmall;a;b;c;d;tiny 4\n")
        self.assertNotIn("tiny", frames_of(path))
        self.browser.click(self.frame("small"))
        self.browser.click(self.frame("tiny"))
        self.assertEqual(self.width("tiny"), FULL)
        self.assertRegex(self.text("details"), r"^tiny \(4 ")

    def test_search_stays_true_when_frames_are_left_out(self):
        stacks = many_stacks(25000)
        path = self.show(as_folded(stacks))
        self.assertLess(path.stat().st_size, 4_000_000)
        self.assertIn("frames too small or deep to keep", self.text("subtitle"))

        def truth(pattern):
            matched = sum(weight for stack, weight in stacks.items()
                          if any(re.search(pattern, name) for name in stack))
            return round(100 * matched / sum(stacks.values()), 2)
        for pattern in ("^leaf3$", "^f7$", "^f149$", "^leaf", "main|f1"):
            self.assertEqual(self.search(pattern), f"Matched: {truth(pattern):.2f}%")
        least, most = map(float, re.findall(r"[\d.]+", self.search("^f1")))
        self.assertTrue(least <= truth("^f1") <= most, (least, truth("^f1"), most))

    def test_markup_in_names_stays_text(self):
        names = ["</title><script>alert(1)</script>", "]]><img src=x onerror=alert(2)>",
                 "\"],alert(3),[\"\\", "</metadata>&amp <!--", "' onclick='alert(4)"]
        self.show("".join(f"root;{name} 10\n" for name in names), "--title", names[0])
        self.assertEqual(self.count("script, img"), 1)
        for name in names:
            self.browser.click(self.frame(name))
            self.assertEqual(self.width(name), FULL)
            self.assertTrue(self.text("details").startswith(name))
            self.browser.press("Escape")
        self.assertEqual(self.browser.dialogs, [])
