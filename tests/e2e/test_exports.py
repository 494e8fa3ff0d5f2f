"""Exports as their real consumers read them, and the places they go to."""

import collections
import errno
import gzip
import json
import os
import re
import resource
import subprocess
from pathlib import Path
from unittest import SkipTest

from harness import BUILD, SOURCE, Case, build_program, need_sampling, need_tool

RECORDING = SOURCE / "tests/data/version-1.prof"
NODE_MODULES = Path(os.environ.get("STACKTOP_NODE_MODULES", BUILD / "node_modules"))
TWO_EVENTS = """\
job 5/6 [001] 1.000000: 900 cycles:
\tffffffff81000010 sys_read ([kernel.kallsyms])
\t20 Slot<int (char)>::fire(long) (/app)
\t10 main (/app)

job 5/6 [001] 1.100000: 9 cache-misses:
\t30 walk (/app)
\t34 walk (/app)
\t10 main (/app)

"""


class Consumers(Case):
    def export(self, source, name):
        self.stacktop("export", source, "-o", name)
        return self.dir / name

    def pprof(self, *arguments):
        return self.go("tool", "pprof", *arguments).stdout

    def pprof_top(self, path, *flags):
        text = self.pprof("-top", "-nodefraction=0", "-unit=ns", *flags, path)
        text = re.sub(r" \((partial-)?inline\)", "", text)
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.MULTILINE)
        return {name: (int(flat), int(total)) for flat, total, name in rows}

    def test_go_tool_pprof_finds_the_same_costs(self):
        event = self.report(RECORDING)[0]
        path = self.export(RECORDING, "out.pb.gz")
        rows = self.pprof_top(path)
        self.assertEqual({name: flat for name, (flat, _) in rows.items() if flat},
                         event.self_weights())
        self.assertEqual(rows["main"][1], event.weight("main"))
        counts = self.pprof_top(path, "-sample_index=samples")
        self.assertEqual(sum(flat for flat, _ in counts.values()), event["samples"])

    def test_pprof_has_lines_inlines_build_ids_and_threads(self):
        raw = self.pprof("-raw", self.export(RECORDING, "out.pb.gz"))
        self.assertIn("samples/count cpu/nanoseconds[dflt]", raw)
        self.assertRegex(raw, r"M=\d+ shuffle \S*shares\.c:\d+.*\n +checksum \S*shares\.c:\d+")
        self.assertRegex(raw, r"shares [0-9a-f]{40} \[FN\]\[FL\]\[LN\]\[IN\]")
        self.assertIn("thread:[shares]", raw)

    def test_pprof_disassembles_programs_however_they_were_linked(self):
        need_sampling()
        need_tool("ld.lld")
        for flags in (("-no-pie",), ("-fuse-ld=lld",)):
            program = build_program("demos/shares.c", "-g", *flags)
            self.stacktop("record", "-o", "run.pb.gz", "--", program, "0.3")
            listing = self.pprof("-disasm", "checksum", program, "run.pb.gz")
            self.assertRegex(listing, r"(?m)^ *[\d.]+m?s +[\d.]+m?s +[0-9a-f]+: \w+", flags)

    def test_a_leaf_that_ends_in_a_number_has_one_weight(self):
        text = "job 5 1.0: 9 cycles:\n\t20 worker 7 (/app)\n\t10 pool 2 (/app)\n"
        self.assertEqual(self.stacktop("export", self.write("in", text)).stdout,
                         "job;pool 2;worker_7 9\n")

    def test_the_first_mapping_of_pprof_is_the_program(self):
        text = "job 5 1.0: 9 cycles:\n\t20 write (/lib/libc.so.6)\n\t10 main (/app)\n"
        content = gzip.decompress(self.export(self.write("in", text), "out.pb.gz").read_bytes())
        self.assertLess(content.index(b"/app"), content.index(b"libc.so.6"))

    def test_pprof_names_each_sample_type_once(self):
        again = self.export(self.export(RECORDING, "out.pb.gz"), "again.pb.gz")
        types = self.pprof("-raw", again).partition("Samples:\n")[2].split("\n")[0].split()
        self.assertEqual(types.count("samples/count"), 1, types)
        self.assertEqual(self.report(again)[0]["samples"], self.report(RECORDING)[0]["samples"])

    def test_pprof_keeps_events_apart_and_names_whole(self):
        path = self.export(self.write("in.txt", TWO_EVENTS), "out.pb.gz")
        self.assertEqual(self.pprof_top(path), {"sys_read": (900, 900), "main": (0, 900),
                                                "Slot<int (char)>::fire(long)": (0, 900)})
        self.assertEqual(self.pprof_top(path, "-sample_index=cache_misses"),
                         {"walk": (9, 9), "main": (0, 9)})

    def callgrind_costs(self, path, inclusive):
        done = self.command(need_tool("callgrind_annotate"), "--threshold=100", "--auto=no",
                            "--show-percs=no", f"--inclusive={inclusive}", path)
        self.assertEqual(done.stderr, "")
        costs = collections.Counter()
        for cost, name in re.findall(r"^ *([\d,]+) +(?:[^:\n]*:)?(.*?)(?: \[\S*\])?$", done.stdout,
                                     re.MULTILINE):
            costs[name] += int(cost.replace(",", ""))
        return +costs

    def test_callgrind_annotate_finds_the_same_costs(self):
        event = self.report(RECORDING)[0]
        path = self.export(RECORDING, "out.callgrind")
        self.assertEqual(self.callgrind_costs(path, "no"),
                         {"PROGRAM TOTALS": event["weight"], **event.self_weights()})
        inclusive = self.callgrind_costs(path, "yes")
        for name in ("main", "descend", "render"):
            self.assertEqual(inclusive[name], event.weight(name), name)

    def test_a_call_graph_keeps_its_exact_calls(self):
        source = self.write("in", "events: Ir\nfn=main\n1 5\ncfn=work\ncalls=42 1\n2 70\n"
                                  "fn=work\n1 70\n")
        path = self.export(source, "out.callgrind")
        self.assertRegex(path.read_text(), r"calls=42 0\n\d+ 70\n")
        self.assertEqual(self.callgrind_costs(path, "yes"),
                         {"PROGRAM TOTALS": 75, "main": 75, "work": 70})

    def test_speedscope_has_the_same_costs(self):
        document = json.loads(self.export(RECORDING, "out.speedscope.json").read_text())
        weights = collections.Counter()
        for profile in document["profiles"]:
            self.assertEqual(profile["unit"], "nanoseconds")
            self.assertEqual(profile["endValue"] - profile["startValue"], sum(profile["weights"]))
            self.assertEqual(len(profile["samples"]), len(profile["weights"]))
            for stack, weight in zip(profile["samples"], profile["weights"]):
                weights[document["shared"]["frames"][stack[-1]]["name"]] += weight
        self.assertEqual(weights, self.report(RECORDING)[0].self_weights())

    def test_speedscope_follows_the_schema_of_its_package(self):
        schema = NODE_MODULES / "speedscope/dist/release/file-format-schema.json"
        if not schema.exists() or not (NODE_MODULES / "ajv").exists():
            raise SkipTest(f"speedscope and ajv are not installed in {NODE_MODULES}")
        check = """const [schema, file] = process.argv.slice(1).map(path => require(path));
                   const ajv = new (require("ajv"))({strict: false});
                   console.log(ajv.validate(schema, file) || ajv.errorsText());"""
        for source in (RECORDING, self.write("in.folded", "a;b 0.25\na 3\n")):
            done = self.command(need_tool("node"), "-e", check, schema,
                                self.export(source, "out.speedscope.json"),
                                env={"NODE_PATH": str(NODE_MODULES)})
            self.assertEqual(done.stdout, "true\n")

    def test_script_keeps_to_what_its_parsers_accept(self):
        """They want a pid and a time, a one-word event, and a module without blanks."""
        weights = collections.Counter()
        text = self.stacktop("script", RECORDING).stdout
        self.assertTrue(text.endswith("\n\n"))
        for sample in text.split("\n\n")[:-1]:
            header, *lines = sample.split("\n")
            found = re.fullmatch(r"shares +\d+/\d+ +\[\d{3}\] +\d+\.\d{6}: +(\d+) cpu-clock: ",
                                 header)
            frames = [re.fullmatch(r"\t *[0-9a-f]+ (.+?)(\+0x[0-9a-f]+)? \(\S+\)", line)
                      for line in lines]
            self.assertTrue(found and all(frames), sample)
            weights[frames[0][1]] += int(found[1])
        self.assertEqual(weights, self.report(RECORDING)[0].self_weights())

    def test_script_prints_every_event_unless_one_is_chosen(self):
        source = self.write("in.txt", TWO_EVENTS)
        for flags, events in [((), ["cycles", "cache-misses"]),
                              (("--event", "cache-misses"), ["cache-misses"])]:
            text = self.stacktop("script", source, *flags).stdout
            self.assertEqual(re.findall(r"\d (\S+): $", text, re.MULTILINE), events)


class Destinations(Case):
    STACKS = "main;a 1\nmain;b 2.5\n"

    def setUp(self):
        super().setUp()
        self.write("in.folded", self.STACKS)

    def export(self, *arguments, **options):
        return self.stacktop("export", "in.folded", *arguments, **options)

    def test_names_for_standard_output_append_to_it(self):
        (self.dir / "link.folded").symlink_to("/dev/stdout")
        log = self.write("log", "first\n")
        for name in ("-", "/dev/fd/1", "link.folded"):
            with log.open("a") as output:
                self.export("-o", name, stdout=output)
        self.assertEqual(log.read_text(), "first\n" + 3 * self.STACKS)

    def test_a_fifo_is_written_into(self):
        fifo = self.dir / "pipe.folded"
        os.mkfifo(fifo)
        reader = self.start("cat", fifo, stdout=subprocess.PIPE, text=True)
        self.export("-o", fifo)
        self.assertEqual(reader.stdout.read(), self.STACKS)
        self.assertTrue(fifo.is_fifo())

    def test_devices_are_written_into_and_a_full_one_is_reported(self):
        for device in ("null", "full"):
            (self.dir / f"{device}.svg").symlink_to(f"/dev/{device}")
        self.export("-o", "null.svg")
        self.assertTrue((self.dir / "null.svg").is_symlink())
        self.assertRegex(self.export("-o", "full.svg", status=1).stderr,
                         "^stacktop: cannot write full.svg: no space left.*; free")

    def test_a_failed_write_keeps_the_earlier_file(self):
        for extension in ("folded", "svg", "pb.gz", "speedscope.json", "callgrind", "prof"):
            earlier = self.write(f"out.{extension}", "earlier")
            before = set(self.dir.iterdir())
            done = self.export("-o", earlier, status=1,
                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)))
            self.assertIn("size limit", done.stderr)
            self.assertEqual(earlier.read_text(), "earlier")
            self.assertEqual(set(self.dir.iterdir()), before)

    def test_a_reader_that_has_had_enough_is_no_failure(self):
        reading_end, writing_end = os.pipe()
        os.close(reading_end)
        self.addCleanup(os.close, writing_end)
        for arguments in (["script"], ["export"], ["export", "--format", "prof"]):
            done = self.stacktop(*arguments, "in.folded", stdout=writing_end)
            self.assertEqual(done.stderr, "")

    def test_binary_formats_keep_off_a_terminal(self):
        try:
            controller, terminal = os.openpty()
        except OSError as error:
            raise SkipTest(f"no pseudo-terminal: {errno.errorcode[error.errno]}") from None
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, terminal)
        for name in ("prof", "pprof"):
            done = self.export("--format", name, "-o", "/dev/fd/1", stdout=terminal, status=2)
            self.assertIn("terminal", done.stderr)
