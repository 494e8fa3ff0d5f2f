"""The SVG, as a plain picture and in a browser."""

import json
import random
import re
from xml.etree import ElementTree

from harness import Case, wait_for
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
MIXED = [(6, "malloc (/usr/lib/libc.so.6)", "parse (/home/u/app)", "main (/home/u/app)"),
         (3, "malloc (/usr/lib/libc.so.6)", "render (/home/u/app)", "main (/home/u/app)"),
         (1, "render (/home/u/app)", "main (/home/u/app)")]


def as_samples(stacks):
    """The text of perf script for (count, leaf, its caller, ...), at 1 ms a sample."""
    return "".join(count * ("app 5 1.0: 1000000 cpu-clock:\n"
                            + "".join(f"\t10 {frame}\n" for frame in frames) + "\n")
                   for count, *frames in stacks)


class GraphCase(Case):
    def draw(self, stacks, *flags):
        self.stacktop("export", self.write("in.folded", stacks), "-o", "out.svg", *flags)
        return self.dir / "out.svg"

    def compare(self, before, after):
        self.stacktop("diff", self.write("a", as_samples(before)),
                      self.write("b", as_samples(after)), "-o", "diff.svg")
        return self.dir / "diff.svg"

    def compare_spread_cost(self):
        """`slower` triples under 100 callers, and `same` only moves to other rare callers."""
        def run(count, first):
            return [stack for i in range(100) for stack in (
                (count, "slower (/app)", f"caller{i} (/app)"),
                (2, "same (/app)", f"rare{first + i} (/app)"))]
        return self.compare(run(1, 0), run(3, 50))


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

    def test_own_code_is_vivid_and_libraries_are_muted(self):
        frames = frames_of(self.draw(as_samples(MIXED)))
        vividness = {name: max(frame["rgb"]) - min(frame["rgb"]) for name, frame in frames.items()}
        self.assertGreater(vividness["parse"], 100)
        self.assertLess(vividness["malloc"], 50)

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

    def test_a_change_spread_over_small_stacks_shows_and_chance_does_not(self):
        path = self.compare_spread_cost()
        frames = frames_of(path)
        self.assertGreater(frames["slower"]["rgb"][0] - frames["slower"]["rgb"][2], 100)
        self.assertIn("in all stacks 300 ms, was 100 ms", frames["slower"]["title"])
        self.assertEqual(len(set(frames["same"]["rgb"])), 1)
        self.assertNotIn("that are gone", path.read_text())

    def test_a_change_under_one_caller_leaves_the_others_grey(self):
        def run(count):
            return [(100, "copy (/app)", "a (/app)"), (count, "copy (/app)", "b (/app)")]
        first_copy = frames_of(self.compare(run(100), run(400)))["copy"]
        self.assertEqual(len(set(first_copy["rgb"])), 1)

    def test_it_needs_nothing_from_outside(self):
        text = self.draw(STACKS).read_text()
        self.assertEqual(re.findall(r"https?://[^\"]*|href|@import|url\(", text),
                         [SVG[1:-1], "http://www.w3.org/1999/xhtml"])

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

    def setUp(self):
        super().setUp()
        self.browser.resize(800, 600)

    def tearDown(self):
        self.assertEqual(self.browser.errors, [])

    def show(self, stacks, *flags):
        path = self.draw(stacks, *flags)
        self.browser.open(path.as_uri())
        return path

    @staticmethod
    def frame(name):
        return (f"[...document.querySelectorAll('.frame')].find(frame => "
                f"frame.textContent === {json.dumps(name)})")

    def shares(self, *names):
        """The widths of frames, in percent of the graph's."""
        return [round(self.browser.evaluate(
            f"100 * ({self.frame(name)}?.offsetWidth ?? 0) / "
            "document.getElementById('graph').offsetWidth")) for name in names]

    def is_in_reach(self, element):
        return self.browser.evaluate(f"""(element => {{
            const box = element.getBoundingClientRect();
            return element.contains(
                document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }})({element})""")

    def press(self, *keys):
        for key in keys:
            self.browser.press(key)

    def click(self, element_id):
        self.browser.click(f"document.getElementById('{element_id}')")

    def text(self, element_id):
        return self.browser.evaluate(f"document.getElementById('{element_id}').textContent")

    def count(self, selector):
        return self.browser.evaluate(f"document.querySelectorAll('{selector}').length")

    def search(self, pattern):
        self.browser.press("f", CONTROL)
        self.browser.paste(pattern)
        self.press("Enter")
        return self.text("matched")

    def test_hover_zoom_and_reset(self):
        self.show(STACKS)
        self.browser.hover(self.frame("ksys_write"))
        self.assertEqual(self.text("name"), "ksys_write")
        self.assertRegex(self.text("figures"),
                         r"^400 \w+ \(40.00%\) · self 400 \w+ \(40.00%\).*kernel")
        for reset in (lambda: self.click("unzoom"), lambda: self.press("Escape")):
            self.browser.click(self.frame("parse"))
            self.assertEqual(self.shares("main", "parse", "walk", "render"), [100, 100, 100, 0])
            self.assertAlmostEqual(*self.shares("lex"), 67, delta=1)
            reset()
            self.assertEqual(self.shares("parse", "render"), [30, 55])

    def test_a_deep_graph_opens_on_its_root_and_fits_the_window(self):
        for flags, far_end in (((), 0), (("--icicle",), 9999)):
            self.browser.resize(800, 600)
            self.show(";".join(f"d{i}" for i in range(130)) + " 5\n", *flags)
            for width in (800, 2560):
                self.browser.resize(width, width // 2)
                wait_for(lambda: width - 50 < self.browser.evaluate(
                    self.frame("d0") + "?.offsetWidth ?? 0") < width, "the frames to fit")
                wait_for(lambda: self.is_in_reach(self.frame("d0")), "the root to be in reach")
            self.browser.evaluate(f"document.getElementById('window').scrollTop = {far_end}")
            wait_for(lambda: self.shares("d129") == [100], "the leaf to be drawn")
            self.assertTrue(self.is_in_reach(self.frame("d129")))
            for control in ("search", "invert", "unzoom", "details"):
                self.assertTrue(self.is_in_reach(f"document.getElementById('{control}')"), control)

    def test_the_address_keeps_zoom_and_search(self):
        path = self.show(STACKS)
        self.browser.click(self.frame("parse"))
        self.search("lex")
        link = self.browser.evaluate("location.href")
        self.browser.evaluate("history.back()")
        wait_for(lambda: self.text("matched") == "", "the search to be undone")
        self.assertEqual(self.shares("parse"), [100])
        self.browser.evaluate("history.back()")
        wait_for(lambda: self.shares("parse") == [30], "the zoom to be undone")
        self.draw("main;added 1000\n" + STACKS)
        self.browser.open("about:blank")
        self.browser.open(link)
        self.assertEqual((self.shares("parse"), self.text("matched")), ([100], "Matched: 10.00%"))
        self.assertEqual(self.browser.evaluate("document.getElementById('search').value"), "lex")
        self.browser.open(path.as_uri() + "?s=^re")
        self.assertEqual(self.text("matched"), "Matched: 27.50%")

    def test_it_inverts_and_shows_only_own_code(self):
        self.show(as_samples(MIXED))
        self.click("invert")
        self.assertEqual(self.shares("malloc", "parse"), [90, 60])
        self.press("m")
        self.assertEqual(self.shares("malloc", "parse", "render"), [0, 60, 40])
        self.assertIn("inverted · only own code", self.text("subtitle"))
        self.press("i")
        self.browser.hover(self.frame("render"))
        self.assertIn("self 4.00 ms (40.00%)", self.text("figures"))

    def test_the_keyboard_moves_zooms_and_visits_matches(self):
        self.show(STACKS)
        self.press("ArrowUp", "ArrowUp", "ArrowUp")
        self.assertEqual(self.text("name"), "render")
        self.press("ArrowLeft", "Enter")
        self.assertEqual(self.shares("parse"), [100])
        self.press("Backspace")
        self.assertEqual(self.shares("parse"), [30])
        self.search("lex|blend")
        for expected in ("lex", "blend", "lex"):
            self.press("n")
            self.assertEqual(self.text("name"), expected)

    def test_hover_in_a_comparison_gives_before_and_after(self):
        self.browser.open(self.compare_spread_cost().as_uri())
        self.search("slower")
        self.browser.hover("document.querySelector('.match')")
        self.assertRegex(self.text("figures"), r"^3.00 ms .*, was 1.00 ms.* within noise.*"
                                               r"in all stacks 300 ms, was 100 ms, \+200.00% ")

    def test_search_counts_each_stack_once(self):
        self.show(STACKS)
        self.assertEqual(self.search("walk"), "Matched: 30.00%")
        self.assertEqual(self.count(".match"), 2)
        self.assertEqual(self.search("write$|^al"), "Matched: 50.00%")
        self.assertIn("not a regular expression", self.search("("))
        self.assertEqual(self.search("LEX"), "Matched: 0.00%")
        self.click("case")
        self.assertEqual(self.text("matched"), "Matched: 20.00%")
        self.press("Escape")
        self.assertEqual(self.text("matched"), "")

    def test_a_name_is_found_as_it_is_drawn_or_pasted(self):
        whole = "hash_table<int_hasher, false>::find_slot_with_hash(int const&, unsigned int)"
        self.show(f"main;{whole} 10\nmain;cc1plus+0xcb5040 20\nmain;[wait: sleep] 30\nmain 40\n")
        for typed, share in ((whole, 10), ("hash_table<>::find_slot_with_hash", 10),
                             ("…find_slot_w…", 10), (" cc1plus+0xcb5040 ", 20),
                             ("[wait: sleep]", 30), ("[wait: lock]", 0)):
            self.assertEqual(self.search(typed), f"Matched: {share}.00%", typed)

    def test_zoom_reveals_frames_too_narrow_to_draw(self):
        path = self.show("big 100000\nsmall 10000\nsmall;a;b;c;d;tiny 4\n")
        self.assertNotIn("tiny", frames_of(path))
        self.search("tiny")
        self.press("n")
        self.assertEqual(self.shares("tiny"), [100])
        self.assertRegex(self.text("figures"), r"^4 ")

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
        self.assertEqual(self.count("script, img"), 0)
        for name in names:
            self.assertEqual(self.search(name), "Matched: 20.00%")
            self.browser.click("document.querySelector('.match')")
            self.assertEqual(self.text("name"), name)
            self.browser.press("Escape")
        self.assertEqual(self.browser.dialogs, [])
