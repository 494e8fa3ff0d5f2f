"""Functions of one name from different files stay apart in every importer, export and diff."""

import json

from harness import Case


class Namesakes(Case):
    def speedscope(self, name, weights, **keys):
        """A profile in which `main` calls each (function, file) for its weight."""
        frames = [{"name": "main", "file": "/app/main.py"}]
        frames += [{"name": function, "file": file, **keys} for function, file in weights]
        profile = {"type": "sampled", "name": "", "unit": "none", "startValue": 0, "endValue": 1,
                   "samples": [[0, i + 1] for i in range(len(weights))],
                   "weights": list(weights.values())}
        return self.write(name, json.dumps({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "shared": {"frames": frames}, "profiles": [profile]}))

    def leaves(self, path):
        leaves = {}
        for stack, weight in self.folded(path).stacks.items():
            leaves[stack[-1]] = leaves.get(stack[-1], 0) + weight
        return leaves

    def test_they_survive_every_export(self):
        source = self.speedscope("in.json", {
            ("run", "/app/db.py"): 30, ("run", "/app/cache.py"): 20, ("parse", "/app/db.py"): 40,
            ("load", "/app/a/util.py"): 7, ("load", "/app/b/util.py"): 3})
        self.assertEqual(self.leaves(source), {"run@db.py": 30, "run@cache.py": 20, "parse": 40,
                                               "load@a/util.py": 7, "load@b/util.py": 3})
        for kind in "folded", "speedscope", "pprof", "callgrind":
            with self.subTest(kind):
                self.stacktop("export", "--format", kind, "-o", f"out.{kind}", source)
                self.assertEqual(sorted(self.leaves(f"out.{kind}").values()), [3, 7, 20, 30, 40])

    def test_script_frames_keep_their_mark_last(self):
        source = self.speedscope("in.json", {("run", "db.py"): 3, ("run", "cache.py"): 2,
                                             ("Cart.total", "db.py"): 1}, jit=True)
        self.assertEqual(self.leaves(source),
                         {"run@db.py_[j]": 3, "run@cache.py_[j]": 2, "Cart.total@db.py_[j]": 1})

    def test_callgrind_parts_static_functions_but_not_inlined_headers(self):
        source = self.write("callgrind.out", "events: Ir\nob=app\n"
                            "fl=lexer.c\nfn=parse\n1 30\nfl=list.h\nfn=parse\n1 5\n"
                            "fl=config.c\nfn=parse\n1 20\n"
                            "fl=main.c\nfn=main\ncfl=config.c\ncfn=parse\ncalls=1 1\n1 20\n")
        self.assertEqual(self.folded(source).stacks,
                         {("parse",): 35, ("main", "parse@config.c"): 20})

    def test_diff_sees_cost_move_between_them(self):
        before = self.speedscope("a.json", {("run", "/v1/db.py"): 90, ("run", "/v1/net.py"): 10})
        after = self.speedscope("b.json", {("run", "/v2/db.py"): 10, ("run", "/v2/net.py"): 90})
        self.stacktop("export", "--format", "folded", "-o", "a.folded", before)
        for baseline in before, "a.folded":
            self.assertEqual(self.stacktop("diff", "--format", "folded", baseline, after).stdout,
                             "main;run@db.py 90 10\nmain;run@net.py 10 90\n")
        self.stacktop("diff", "--fail-above", "5", "a.folded", after, status=3)

    def test_diff_follows_a_renamed_bundle(self):
        before = self.speedscope("a.json", {("run", "app.1f.js"): 90})
        after = self.speedscope("b.json", {("run", "app.9c.js"): 90})
        self.assertEqual(self.stacktop("diff", "--format", "folded", before, after).stdout,
                         "main;run 90 90\n")

    def test_diff_matches_a_function_that_became_inlined(self):
        called = self.write("a.folded", "main;app::work(long) 90\nmain;app::put(int) 10\n")
        inlined = self.write("b.folded", "main;app::work_[i] 90\nmain;app::put(int) 10\n")
        other = self.write("c.folded", "main;app::work(char) 90\nmain;app::put(int) 10\n")
        self.stacktop("diff", "--fail-above", "5", called, inlined)
        self.stacktop("diff", "--fail-above", "5", inlined, called)
        self.stacktop("diff", "--fail-above", "5", called, other, status=3)
