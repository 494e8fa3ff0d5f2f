"""Writes the first inputs of each target: seeds.py STACKTOP FOLDER."""

import bz2
import gzip
import json
import lzma
import random
import re
import struct
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))

import samples  # noqa: E402
from seeds_elf import elf_seeds, output_of, stored, tiny_program  # noqa: E402
from seeds_hotspot import hotspot_seeds  # noqa: E402
from seeds_perf import made_up_perf_data, recorded_perf_data  # noqa: E402


def records_of(recording):
    """The records of a recording, without its header and blocks."""
    packed, offset = b"", 12
    while offset < len(recording):
        (size,) = struct.unpack_from("<I", recording, offset)
        packed += recording[offset + 12:offset + 12 + size]
        offset += 12 + size
    return output_of("zstd", "-d", input=packed)


def record(kind, *fields):
    body = b"".join(field.encode() + b"\0" if isinstance(field, str) else samples.varint(field)
                    for field in fields)
    return samples.varint(kind) + samples.varint(len(body)) + body


def few_of_each_kind(records):
    """Ids have no gaps, so the first records of each kind need only each other, or nearly."""
    kept, seen, offset = b"", {}, 0
    while offset < len(records):
        kind, size, start = records[offset], records[offset + 1], offset + 2
        if size >= 0x80:
            size, start = size - 0x80 + (records[start] << 7), start + 1
        seen[kind] = seen.get(kind, 0) + 1
        if seen[kind] <= 6 and kind not in (8, 9):
            kept += records[offset:start + size]
        offset = start + size
    stacks = [record(8, number, number - 1, number) for number in range(1, 5)]
    weights = [record(9, 1 + number % 2, 1, number, 1, 2000001, 1000, 1) for number in range(1, 5)]
    return b"".join([kept, *stacks, *weights])


def profile_seeds(stacktop):
    for name, data in samples.FILES.items():
        recording = output_of(stacktop, "export", "--format", "prof", "-", input=data)
        yield from ((name, data), ("input", data), ("prof", recording),
                    ("prof", records_of(recording)))
    for name in ("folded", "script", "pprof", "speedscope", "callgrind"):
        for data in (samples.PPROF, samples.FILES["script"]):
            exported = output_of(stacktop, "export", "--format", name, "-", input=data)
            yield name, gzip.decompress(exported) if name == "pprof" else exported
    yield "prof", few_of_each_kind(records_of((TESTS / "data/version-1.prof").read_bytes()))
    leaf = {"functionName": "parse", "url": "web.js", "lineNumber": 3, "id": 2, "hitCount": 2}
    yield "cpuprofile", json.dumps({
        "head": {"functionName": "(root)", "id": 1, "hitCount": 0, "children": [leaf]},
        "startTime": 1.5, "endTime": 2, "samples": [2, 2], "timestamps": [1600000, 1700000]})
    yield "cpuprofile", samples.CPUPROFILE.replace('"hitCount"', '"parent"')
    yield "speedscope", samples.SPEEDSCOPE.replace('"at": 1.25', '"at": -1.2500000005, "x": null')
    yield "callgrind", "cmd: web\nevent: All = Ir + 2 Dr\n" + samples.CALLGRIND
    yield "script", "# perf version : 6.1\n" + samples.SCRIPT.replace(":u", "/scale=0.01/")
    yield "pprof", samples.pprof(["space/bytes"], [("a;b", [-5]), ("a", [2**63 - 1])])
    drop, keep = r"(?:tc_)?(m|c)alloc|operator new(\[\])?|[^a-z]\w+.*|\d\-", "^calloc$"
    yield "pprof", samples.pprof(["space/bytes"], [(f"{drop};{keep}", [1]), ("a;malloc;b", [2])],
                                 extra=[(7, 1), (8, 2)])


def packed_seeds():
    text = samples.FOLDED.encode()
    for data in (gzip.compress(text) * 2, gzip.compress(text, 0), lzma.compress(text, preset=0),
                 bz2.compress(text, 1), stored(text), stored(stored(stored(stored(text)))),
                 stored(samples.FOLDED.encode("utf-16")), text.replace(b"\n", b"\r")):
        yield "input", data
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-be"):
        yield "input", (samples.FOLDED + "caf\xe9;\U0001f525 1\r\n").encode(encoding)


def program_profile_seeds(folder):
    """Profiles that are followed by the program that they are of."""
    for word, flags in (("Q", []), ("I", ["-m32"])):
        program, start, end = tiny_program(folder, *flags)
        histogram = struct.pack(f"<B2{word}II15sc", 0, start, end, 16, 100, b"seconds", b"s")
        arcs = [struct.pack(f"<B2{word}I", 1, start + caller, start + callee, 3)
                for caller, callee in ((9, 32), (40, 64), (70, 32), (72, 96), (100, 96))]
        blocks = struct.pack(f"<BI2{word}", 2, 1, start, 1)
        yield "gmon", b"".join([b"gmon", struct.pack("<I12x", 1), histogram,
                                struct.pack("<16H", *range(16)), *arcs, blocks, program])
        for order in "<>":
            yield "gperftools", samples.gperftools(
                [(5, [start + 40, start + 9])], f"00400000-{end:08x} r-xp 0 08:01 12 /program\n",
                order + word) + program


def jitdump(order):
    def entry(kind, layout, *fields):
        body = struct.pack(order + layout, *fields)
        return struct.pack(order + "IIQ", kind, 16 + len(body), 5 + kind) + body

    return b"".join([
        struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 1, 0),
        entry(2, "3Q2I8sQ2I2s6x", 0x1000, 2, 0x1000, 3, 0, b"main.js", 0x1008, 4, 0, b"\xff"),
        entry(0, "2I4Q8s", 7, 7, 0x1000, 0x1000, 32, 1, b"first"),
        entry(0, "2I4Q8s", 7, 7, 0x1008, 0x1008, 32, 2, b"second"),
        entry(1, "2I5Q", 7, 7, 0x2000, 0x1000, 0x2000, 32, 1)])


def name_seeds():
    for data in (b"dump:" + jitdump("<"), b"dump:" + jitdump(">"),
                 "map:1000 20 first\n0x1010 0x400 second one\r\n1000 8 _ZN4shop3addEi",
                 "kallsyms:1000 T _text\n1010 t f\t[bpf]\n1020 W g\n1030 T _etext\n",
                 "symbols:_ZN4shop5weighILi2EEEvm.cold\n_ZN4shop5weighILi3EEEvm@plt\nf.part.0",
                 "symbols:_RC1aINvC1a1bFGzzzz_EuE\n_ZN1AcvT_IT_IiEEEv\n_Z1fIJiiEEvDpT_",
                 "symbols:_RNvCs1234_4shop5total\n_ZN4shop5total17h0123456789abcdefE\n_D3app1fFZv",
                 "symbols:int (anonymous namespace)::A<B<1> >::operator<< <int>(C (*)()) const\n"
                 "<a::B as c::D<u8>>::e::{{closure}}\nmain::{lambda(int)#1}::operator()() &&",
                 "proc:7 (a) b) S " + "1 " * 24, "proc:1000-2000 r-xp 0 08:01 12   /bin/a b",
                 "source:int main()\r\n{\n\treturn 0; /* \xe9 */\r}"):
        yield "names", data


def v8_seeds():
    """Heaps in which fields often lead to an object that they could. See v8.c for the encoding."""
    chance = random.Random(1)
    pointer, integer, number, start, frame = range(5)
    bytecode, array, _, code, instructions, _, scope, script, shared, text = range(10)
    to_text = [(pointer, text + kind) for kind in range(7)]
    small = [(integer, value) for value in (0, 1, 2, 9, 40)]
    wiring = {
        bytecode: [(pointer, array), (integer, 40)], array: [(integer, 30)],
        code: [(pointer, bytecode), (pointer, array), (pointer, 16 + shared), (start, instructions),
               (number, 11), (number, 12), (number, 200)],
        scope: [*small, *to_text, (5, 48), (5, 64)], script: [*small, *to_text],
        shared: [(pointer, bytecode), (pointer, scope), (pointer, script), (pointer, shared)]}
    wiring[instructions] = [(pointer, code), *wiring[code]]
    on_stack = [(pointer, shared), (pointer, bytecode), (integer, 60), (start, instructions),
                (start, code), *[(frame, word) for word in range(8, 64, 8)]]
    for version in list(range(4)) * 500:
        words = [chance.choice(wiring.get(slot % 16, [*small, *to_text]))
                 for slot in range(32) for _ in range(16)]
        words += [chance.choice(on_stack) for _ in range(64 + 16)]
        words += [(start, chance.choice([code, instructions])) for _ in range(8)]
        yield "v8", bytes([version, *(byte for word in words for byte in word)])


def python_seeds():
    """The memory of a Python 3.12 with one thread, which is in one function."""
    start = 0x10000
    memory = bytearray(1024)
    interpreter, thread, cframe, frame, entry = 8, 96, 248, 264, 344
    code, kind, text = 424, 640, 704
    pointers = {0: interpreter, interpreter + 72: thread, thread + 56: cframe, thread + 136: 8,
                cframe: frame, frame: code, frame + 8: entry, frame + 56: code + 194,
                code + 8: kind, kind + 24: text + 40,
                **{code + field: text for field in (112, 120, 128, 136)}}
    numbers = {thread + 144: 0x7ffffff0, entry + 64: 3 << 48, code: 1, code + 16: 9, text + 16: 4,
               text + 32: 0x64, text + 40: int.from_bytes(b"code", "little")}
    for offset, value in (*numbers.items(), *((at, start + to) for at, to in pointers.items())):
        memory[offset:offset + 8] = value.to_bytes(8, "little")
    for choice in range(14):
        yield "python", bytes([choice]) + memory
    yield "python", "\0class A:\n  @x('''\n''')\n  async def f(): \\\n    pass # (\n"


def setting_seeds(stacktop):
    for text in ("events:{cycles:k,cpu/event=0x1c2,umask=3,inv,name=x/pp}:uD,LLC-load-misses,r1a8",
                 "events:sched:sched_switch,syscalls:sys_enter_*:u,kprobe:vfs_read",
                 "events:mem:0x1000/2:w:u,mem:lib.so:app::state:x,UNHALTED_CORE_CYCLES:c=1",
                 "events:cpu/mem-loads,ldlat=30,period=9/,cpu_atom/cycles/,cpu-clock/freq=99/",
                 "pmu:config1:0-7,32-35\nevent=0x102,config2=?\n0,2-5",
                 "config:# mine\nfreq = 99\nascii\nquiet = no\nbind = F2=help\n",
                 "keys:q\x1b[A\x1bOP\x1b[1;2D\x1b[15~\x1b[<0;10;5M\x1b[M !!\x1b[[A\xe9\x1b]0;x\a",
                 "stacktop report -g graph,0.5,caller --sort dso,sym --time 1.5s,2m -i a b",
                 "stacktop record -gF 99 -p 1,2 -C 0-1 --call-graph dwarf,512 --memory 64M -- a"):
        yield "settings", text
    for command in ("top", "export", "diff", "stat", "trace"):
        usage = output_of(stacktop, "help", command).decode()
        for option in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", usage):
            yield "settings", f"stacktop {command} {option} 1"


def main(stacktop, inputs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seeds = [*profile_seeds(stacktop), *packed_seeds(), *program_profile_seeds(folder),
                 *made_up_perf_data(folder), *recorded_perf_data(folder), *elf_seeds(folder),
                 *hotspot_seeds(), *v8_seeds(),
                 *name_seeds(), *python_seeds(), *setting_seeds(stacktop)]
    for number, (target, data) in enumerate(seeds):
        (inputs / target).mkdir(parents=True, exist_ok=True)
        if data:
            (inputs / target / f"seed-{number}").write_bytes(
                data.encode() if isinstance(data, str) else data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
