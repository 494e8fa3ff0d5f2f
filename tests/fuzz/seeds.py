"""Writes first inputs for the harnesses: seeds.py STACKTOP FOLDER.

FOLDER gets a subfolder for each target, and the program `graph` that the gmon seed is of.
"""

import bz2
import gzip
import lzma
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))

import samples  # noqa: E402


def output_of(*command, **options):
    """What a command prints, or nothing if it is missing or fails."""
    if not shutil.which(command[0]):
        return b""
    done = subprocess.run(command, capture_output=True, env={"PATH": os.environ["PATH"]},
                          check=False, **options)
    return done.stdout if done.returncode == 0 else b""


def records_of(recording):
    """The records of a recording, without its header and blocks."""
    packed, offset = b"", 12
    while offset < len(recording):
        (size,) = struct.unpack_from("<I", recording, offset)
        packed += recording[offset + 12:offset + 12 + size]
        offset += 12 + size
    return subprocess.run(["zstd", "-d"], input=packed, capture_output=True, check=False).stdout


def sample_seeds(stacktop):
    for name, data in samples.FILES.items():
        yield name, data
        recording = output_of(stacktop, "export", "--format", "prof", "-", input=data)
        yield "prof", recording
        yield "records", records_of(recording)
    for name in ("folded", "script", "speedscope", "callgrind"):
        yield name, output_of(stacktop, "export", "--format", name, "-", input=samples.PPROF)
    text = samples.FOLDED.encode()
    for data in (gzip.compress(text), lzma.compress(text), bz2.compress(text),
                 output_of("zstd", input=text), samples.FOLDED.encode("utf-16"),
                 samples.FOLDED.encode("utf-32-be")):
        yield "input", data


def program_seeds(folder):
    program = str(folder / "graph")
    output_of("gcc", "-pg", "-o", program, TESTS / "programs/graph.c")
    output_of(program, "5000000", cwd=folder)
    yield "gmon", (folder / "gmon.out").read_bytes()
    for options in (["-g"], ["-z", "-g"], ["--call-graph", "dwarf,512"], ["-e", "faults", "-d"]):
        record = ["perf", "record", "-N", "-F", "200", *options]
        workload = [program, "1000000"]
        yield "perf-data", output_of(*record, "-o", "-", *workload, cwd=folder)
        output_of(*record, "-o", "perf.data", *workload, cwd=folder)
        if (folder / "perf.data").exists():
            yield "perf-data", (folder / "perf.data").read_bytes()
            for fields in ("+srcline", "comm,tid,event,ip,sym", "period,ip,dso"):
                yield "script", output_of("perf", "script", "-F", fields, cwd=folder)[:1500]


def binary_seeds(folder):
    library = ["gcc", "-O2", "-shared", "-fPIC", "-Wl,-z,noseparate-code",
               TESTS / "programs/plugin.c"]
    for command in ([*library, "-s"], [*library, "-s", "-m32"],
                    [*library, "-g", "-fno-asynchronous-unwind-tables"],
                    ["clang", "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
                     TESTS / "programs/arm_frames.S"]):
        built = folder / "built"
        built.unlink(missing_ok=True)
        output_of(*command, "-o", built)
        yield "unwind", built.read_bytes() if built.exists() else b""


def naming_seeds(folder):
    built = folder / "built"
    for flags in (["-g", "-gz"], ["-gdwarf-4"], ["-gdwarf-5"], ["-s"]):
        output_of("g++", "-O2", "-shared", "-fPIC", "-Wl,-z,noseparate-code", *flags,
                  TESTS / "programs/overloads.cc", "-o", built)
        yield "elf", built.read_bytes()
    output_of("gcc", TESTS / "programs/toy_jit.c", "-o", built)
    output_of(built, "dump", cwd=folder)
    for dump in folder.glob("jit-*.dump"):
        yield "names", dump.read_bytes()
    for text in ("1000 20 first\n0x1010 0x400 second one\n", "1000 T _text\n1010 t f\t[bpf]\n",
                 "_ZN4shop5weighILi2EEEvm.cold", "_RNvCs1234_4shop5total",
                 "int (anonymous namespace)::A<B<1> >::operator<< <int>(C (*)()) const"):
        yield "names", text.encode()


def main(stacktop, folder):
    seeds = [*sample_seeds(stacktop), *program_seeds(folder), *binary_seeds(folder),
             *naming_seeds(folder)]
    for number, (target, data) in enumerate(seeds):
        (folder / target).mkdir(exist_ok=True)
        if data:
            (folder / target / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
