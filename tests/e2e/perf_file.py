"""Writes perf.data files, for what perf cannot record on the machine that runs the tests."""

import struct

IP, TID, TIME, READ, CALLCHAIN, PERIOD, BRANCHES, REGISTERS, STACK, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 8, 11, 12, 13, 16))
KERNEL, USER = 1, 2
KERNEL_CONTEXT, USER_CONTEXT, DEFERRED_CONTEXT = (2**64 - mark for mark in (128, 512, 640))
FREQUENCY, SAMPLE_ID_ALL, NO_USER_CALLCHAIN = 10, 18, 22
RAW = 1 << 10
HARDWARE, SOFTWARE, TRACEPOINT = 0, 1, 2
FEATURE_ARCH = 6


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


class PerfFile:
    """Every event has ids, threads, times and periods. An event's id is its number, from 1."""

    def __init__(self, arch="x86_64", big_endian=False):
        self.order = ">" if big_endian else "<"
        self.arch = arch
        self.attrs = []
        self.records = []
        self.time = 1000

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def event(self, kind=SOFTWARE, config=0, fields=0, read_format=0, branches=0, registers=0,
              options=(), period=1):
        bits = self.words(sum(1 << (63 - bit if self.order == ">" else bit)
                              for bit in (SAMPLE_ID_ALL, *options)))
        fields |= IDENTIFIER | IP | TID | TIME | PERIOD
        self.attrs.append(self.pack("II4Q", kind, 96, config, period, fields, read_format) +
                          bits + self.words(0, 0, 0, branches, registers) +
                          self.pack("II", 4096 if fields & STACK else 0, 0))

    def record(self, kind, misc, body):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def _tick(self, time=None):
        self.time += 1000
        return self.time if time is None else time

    def side(self, kind, body, misc=USER, pid=1, time=None):
        trailer = self.pack("IIQQ", pid, pid, self._tick(time), 1)
        self.records.append(self.record(kind, misc, body + trailer))

    def name(self, pid, name, is_exec=False):
        self.side(3, self.pack("II", pid, pid) + padded(name), is_exec << 13, pid)

    def map(self, pid, start, size, path, offset=0, time=None):
        self.side(1, self.pack("II3Q", pid, pid, start, size, offset) + padded(str(path)),
                  pid=pid, time=time)

    def fork(self, pid, parent):
        self.side(7, self.pack("4IQ", pid, parent, pid, parent, self.time), pid=parent)

    def exit(self, pid):
        self.side(4, self.pack("4IQ", pid, 1, pid, 1, self.time), pid=pid)

    def pause(self, nanoseconds):
        """The kernel throttles the first event."""
        for kind, time in [(5, self.time), (6, self.time + nanoseconds)]:
            self.side(kind, self.words(time, 1, 1), time=time)
        self.time += nanoseconds

    def callchain(self, *entries):
        return self.words(len(entries), *entries)

    def user_frames(self, pid, cookie, *addresses):
        self.side(22, self.words(cookie) + self.callchain(*addresses), pid=pid)

    def describe_tracepoint(self, system, description):
        tracing = b"".join([
            b"\x17\x08\x44tracing0.6\0\0\x08", bytes(4), b"header_page\0", bytes(8),
            b"header_event\0", bytes(8), self.pack("II", 0, 1), system.encode() + b"\0",
            self.pack("IQ", 1, len(description)), description.encode()])
        self.records.append(self.record(66, 0, self.pack("II", len(tracing), 0)) + tracing)

    def end_round(self):
        self.records.append(self.record(68, 0, b""))

    def sample(self, pid, ip, rest=b"", period=1, mode=USER, time=None):
        body = self.pack("QQIIQQ", 1, ip, pid, pid, self._tick(time), period)
        self.records.append(self.record(9, mode, body + rest))

    def _arch_section(self):
        return self.pack("I", len(padded(self.arch))) + padded(self.arch)

    def as_pipe(self):
        attrs = [self.record(64, 0, attr + self.words(number))
                 for number, attr in enumerate(self.attrs, 1)]
        arch = self.record(80, 0, self.words(FEATURE_ARCH) + self._arch_section() + bytes(4))
        return b"".join([self.words(0x32454c4946524550, 16), *attrs, arch, *self.records])

    def as_file(self):
        ids = self.words(*range(1, len(self.attrs) + 1))
        attrs = b"".join(attr + self.words(104 + 8 * i, 8) for i, attr in enumerate(self.attrs))
        data = b"".join(self.records)
        data_at = 104 + len(ids) + len(attrs)
        header = self.words(0x32454c4946524550, 104, 112, 104 + len(ids), len(attrs), data_at,
                            len(data), 0, 0, 1 << FEATURE_ARCH, 0, 0, 0)
        arch = self._arch_section()
        return header + ids + attrs + data + self.words(data_at + len(data) + 16, len(arch)) + arch
