"""perf.data files as seeds: made-up ones, which are small, and real ones if perf can record."""

import perf_file
from perf_file import BRANCHES, CALLCHAIN, KERNEL, READ, REGISTERS, STACK, USER_CONTEXT, PerfFile
from seeds_elf import PROGRAMS, made, output_of, stored, tiny_program

KERNEL_TEXT = 0xffffffff81000000
TRACEPOINT_FORMAT = """name: turn
ID: 7
format:
\tfield:int step;\toffset:0;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] why;\toffset:4;\tsize:4;\tsigned:0;
\tfield:void * at;\toffset:8;\tsize:8;\tsigned:0;
\tfield:u8 key[2];\toffset:16;\tsize:2;\tsigned:0;
"""


def with_process(big_endian=False, **event):
    file = PerfFile(big_endian=big_endian)
    file.event(**event)
    file.name(1, "serve", is_exec=True)
    file.map(1, 0x400000, 0x1000, "/program")
    return file


def with_chains(code, big_endian):
    file = with_process(big_endian, fields=CALLCHAIN)
    file.side(1, file.pack("ii3Q", -1, 0, KERNEL_TEXT, 4096, KERNEL_TEXT) +
              perf_file.padded("[kernel.kallsyms]_text"), KERNEL)
    file.side(17, file.pack("QIHH", KERNEL_TEXT + 8192, 64, 1, 0) + perf_file.padded("bpf_prog_a"))
    file.map(1, 0x500000, 0x1000, "//anon")
    file.fork(2, 1)
    chain = file.words(5, KERNEL_TEXT + 8, USER_CONTEXT, 0x500010, code + 41, code + 9)
    file.sample(2, KERNEL_TEXT + 8, chain, mode=KERNEL)
    file.end_round()
    file.side(2, file.words(1, 3))  # three records were lost
    file.side(13, file.words(2))  # and two samples
    file.exit(2)
    return file


def with_deferred_chain(code):
    file = with_process(fields=CALLCHAIN)
    chain = file.callchain(perf_file.KERNEL_CONTEXT, KERNEL_TEXT, perf_file.DEFERRED_CONTEXT, 50)
    file.sample(1, KERNEL_TEXT, chain, mode=KERNEL)
    file.user_frames(1, 50, code + 41, code + 9)
    file.sample(1, KERNEL_TEXT, chain, mode=KERNEL)
    file.exit(1)
    return file


def with_stack_copy(code):
    file = with_process(fields=REGISTERS | STACK, registers=0b111 << 6)
    registers = file.words(2, 0x7010, 0x7000, code + 100)
    file.sample(1, code + 100, registers + file.words(24, code + 41, code + 9, 0, 24))
    return file


def with_group_and_branches(code):
    file = with_process(fields=READ | BRANCHES, read_format=0b1101, branches=1 << 11)
    file.event(perf_file.HARDWARE, 1)
    file.sample(1, code, file.words(2, 9, 10, 1, 20, 2) + file.words(1, code + 4, code + 96, 0))
    return file


def with_tracepoint(code):
    file = with_process(kind=perf_file.TRACEPOINT, config=7, fields=perf_file.RAW)
    file.describe_tracepoint("wheel", TRACEPOINT_FORMAT)
    file.sample(1, code, file.pack("IiHHQ4s", 20, -1, 16, 4, code, b"why"))
    return file


def compressed(file):
    packed = stored(b"".join(file.records))
    file.records = [file.record(81, 0, packed[:40]),
                    file.record(83, 0, file.words(len(packed) - 40) + packed[40:])]
    return file


def made_up_perf_data(folder):
    program, code, _ = tiny_program(folder)
    for file in (with_chains(code, False), with_chains(code, True), with_tracepoint(code),
                 with_group_and_branches(code), with_deferred_chain(code),
                 compressed(with_chains(code, False))):
        yield from (("perf-data", file.as_pipe()), ("perf-data", file.as_file()))
    for file in (with_chains(code, False), with_stack_copy(code)):
        yield "perf-data", file.as_pipe() + program


def recorded_perf_data(folder):
    output_of("gcc", "-o", "graph", PROGRAMS / "graph.c", cwd=folder)
    for options in (["-g"], ["-z", "--buildid-mmap"], ["-e", "faults", "-d"]):
        record = ["perf", "record", "-N", "-F", "200", *options, "-o"]
        workload = ["--", "./graph", "1000000"]
        yield "perf-data", output_of(*record, "-", *workload, cwd=folder)
        yield "perf-data", made(folder, "perf.data", *record, "perf.data", *workload)
        for fields in ("+srcline", "comm,tid,event,ip,sym", "period,ip,dso"):
            yield "script", output_of("perf", "script", "-F", fields, cwd=folder)[:600]
