"""Small profiles of our own in the formats that stacktop reads, and the means to build others."""

import json
import marshal
import os
import struct

FOLDED = """\
# sampled every 10 ms
serve;parse;scan_[i];read_[k] 7
serve;reply (net.py:12);Socket::send_[j] 2.5
[truncated];idle 3
"""

SCRIPT = """\
# hostname : bench
web worker  310/312   [001]    40.000100:     250000 cpu-clock:u:
\tffffffff81001234 copy_page+0x14 ([kernel.kallsyms])
\t            1140 scan+0x10 (inlined)
\t            1140 parse(char const*)+0x10 (/srv/web)
\t            1200 [unknown] (/srv/web)

dd   311/311   [000]    40.000300:     250000 cpu-clock:u:
\t            2210 copy+0x8 (/bin/dd)
  dd.c:88
\t            2300 main+0x30 (/bin/dd)
  dd.c:12

              dd   311/311   [000]    40.000400:          1 block:rq_issue: 8,0 W ffffffff81005678 submit ([kernel.kallsyms])
"""  # noqa: E501

CALLGRIND = """\
# callgrind format
positions: instr line
events: Ir Dr
ob=(1) /srv/web
fl=(1) web.c
fn=(1) serve
0x100 10 4 1
cob=(2) /lib/libz.so
cfi=(2) inflate.c
cfn=(2) inflate
calls=3 0x900 50
+8 +1 90 20

ob=(2)
fl=(2)
fn=(2)
0x900 50 60 20
jump=2 +4 *
* *
fi=(3) bits.h
+4 7 30
totals: 94 21
"""

SPEEDSCOPE = json.dumps({
    "shared": {"frames": [{"name": "serve", "file": "web.py", "line": 3}, {"name": "parse"}]},
    "profiles": [
        {"type": "sampled", "name": "main", "unit": "milliseconds", "samples": [[0], [0, 1]],
         "weights": [1.5, 4]},
        {"type": "evented", "name": "helper", "unit": "seconds", "endValue": 3, "events": [
            {"type": "O", "frame": 0, "at": 1}, {"type": "O", "frame": 1, "at": 1.25},
            {"type": "C", "frame": 1, "at": 2}, {"type": "C", "frame": 0, "at": 2}]}],
}, indent="\t")


def script_node(number, name, children=(), line=0, url="file:///srv/web.js"):
    return {"id": number, "children": list(children), "hitCount": 1,
            "callFrame": {"functionName": name, "url": url, "lineNumber": line, "columnNumber": 0}}


CPUPROFILE = json.dumps({
    "nodes": [script_node(1, "(root)", [2], url=""), script_node(2, "", [3]),
              script_node(3, "parse", line=8)],
    "startTime": 1000, "endTime": 1900, "samples": [3, 2, 3], "timeDeltas": [300, 200, 250],
}, indent="\t")


def varint(number):
    number %= 1 << 64
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def message(*fields):
    """A protobuf message from pairs of a field number and an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value) if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


def pprof(types, samples, default=None, extra=(), drop="", keep="", module="/srv/web", file=""):
    """`types` are "name/unit"; a sample is ("root;leaf", values) and perhaps a dict of labels.

    In a stack, "outer\\tinner" is one location with an inlined function.
    """
    strings = {"": 0}
    places = {}
    functions = {}

    def index(text):
        return strings.setdefault(text, len(strings))

    def sample(stack, values, labels=None):
        leaf_first = [places.setdefault(name, len(places) + 1) for name in stack.split(";")][::-1]
        marks = [(3, message((1, index(key)), (3, value) if isinstance(value, int)
                             else (2, index(value)))) for key, value in (labels or {}).items()]
        return message((1, b"".join(map(varint, leaf_first))),
                       *((2, value) for value in values), *marks)

    fields = [(2, sample(*parts)) for parts in samples]
    for place, number in places.items():
        ids = [functions.setdefault(name, len(functions) + 1) for name in place.split("\t")]
        lines = [(4, message((1, function), (2, 10))) for function in ids[::-1]]
        fields.append((4, message((1, number), (2, 1), *lines)))
    fields += [(5, message((1, number), (2, index(name)), (4, index(file))))
               for name, number in functions.items()]
    fields.append((3, message((1, 1), (3, 4096), (5, index(module)), (6, index("c0ffee")))))
    fields += [(1, message(*enumerate(map(index, kind.split("/")), 1))) for kind in types]
    fields += [(number, index(text)) for number, text in ((7, drop), (8, keep), (14, default))
               if text]
    return message(*fields, *extra, *((6, os.fsencode(text)) for text in strings))


PPROF = pprof(["samples/count", "cpu/microseconds"],
              [("serve;parse", [3, 30], {"thread": "main", "tid": 7}), ("serve", [1, 10])])


def gperftools(stacks, memory_map="", word="<Q", period=10000):
    """`stacks` are pairs of a count and addresses, leaf first."""
    words = [0, 3, 0, period, 0]
    for count, addresses in stacks:
        words += [count, len(addresses), *addresses]
    return b"".join(struct.pack(word, each) for each in [*words, 0, 1, 0]) + memory_map.encode()


GPERFTOOLS = gperftools([(5, [0x401010, 0x401200]), (2, [0x7f0010])],
                        "build=/srv/web\n00401000-00402000 r-xp 00001000 08:01 12 $build\n")

TRACE = json.dumps({"traceEvents": [
    {"ph": "M", "name": "thread_name", "pid": 3, "tid": 4, "args": {"name": "web worker"}},
    {"ph": "B", "name": "serve", "pid": 3, "tid": 4, "ts": 10},
    {"ph": "X", "name": "scan", "pid": 3, "tid": 4, "ts": 12.5, "dur": 2},
    {"ph": "X", "name": "parse", "pid": 3, "tid": 4, "ts": 12, "dur": 5},
    {"ph": "E", "pid": 3, "tid": 4, "ts": 30},
    {"ph": "P", "name": "Profile", "id": "0x1", "pid": 3, "tid": 4, "ts": 9,
     "args": {"data": {"startTime": 9}}},
    {"ph": "P", "name": "ProfileChunk", "id": "0x1", "pid": 3, "tid": 9, "ts": 31,
     "args": {"data": {"timeDeltas": [4, 6], "cpuProfile": {"samples": [2, 2], "nodes": [
         script_node(1, "(root)"), {**script_node(2, "onRequest"), "parent": 1}]}}}},
]}, indent=1)

HEAPPROFILE = json.dumps({"head": {**script_node(1, "(root)"), "selfSize": 0, "children": [
    {**script_node(2, "serve"), "selfSize": 64, "children": [
        {**script_node(3, "parse"), "selfSize": 4096}]}]}}, indent=1)

GO_HEAP = """\
heap profile: 3: 3145728 [4: 4194304] @ heap/1048576
3: 3145728 [4: 4194304] @ 0x4011a6 0x4012f0
#\t0x4011a5\tparse+0x25\t/srv/web.go:12
#\t0x4012ef\tserve+0x2f\t/srv/web.go:30

# runtime.MemStats
# Alloc = 3200000
"""

BPFTRACE = """\
Attaching 1 probe...

@[
    copy_page+20
    do_syscall_64+89
    entry_SYSCALL_64_after_hwframe+99
,
    parse+16
    serve+48
, web]: 7
@[
\t4011a6 scan+6 (/srv/web)
\t4012f0 serve+48 (/srv/web)
, web]: 2
"""

BCC = """\
Tracing off-CPU time (us) of PID 310 by user + kernel stack... Hit Ctrl-C to end.

    schedule
    entry_SYSCALL_64_after_hwframe
    --
    parse
    serve
    -                web (310)
        1500

"""

DTRACE = """\
CPU     ID                    FUNCTION:NAME
  0  64091                        :tick-60s

              web`parse+0x10
              web`serve+0x30
                7

              libc.so.1`memcpy+0x8
              web`serve+0x44
                2
"""

SERVE, PARSE = ("web.py", 3, "serve"), ("web.py", 9, "parse")
PSTATS = marshal.dumps({SERVE: (1, 1, 0.25, 1.0, {}),
                        PARSE: (4, 4, 0.75, 0.75, {SERVE: (4, 4, 0.75, 0.75)})})

TEXTS = {"folded": FOLDED, "script": SCRIPT, "callgrind": CALLGRIND, "speedscope": SPEEDSCOPE,
         "cpuprofile": CPUPROFILE, "trace": TRACE, "heapprofile": HEAPPROFILE, "heap": GO_HEAP,
         "bpftrace": BPFTRACE, "bcc": BCC, "dtrace": DTRACE}
FILES = {**{name: text.encode() for name, text in TEXTS.items()}, "pprof": PPROF,
         "gperftools": GPERFTOOLS, "pstats": PSTATS}
