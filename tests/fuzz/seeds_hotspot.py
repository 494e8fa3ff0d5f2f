"""Seeds for the hotspot target: the memory of a tiny JVM, stopped in each kind of frame."""

import struct

START = 0x10000
SIZE = 0x2000
STACK = START + SIZE
SEGMENT = 128

# The members of each type, a word apart. Those that only some versions have are added below.
TYPES = {
    "GrowableArrayBase": "_len", "GrowableArray<int>": "- _data", "HeapBlock::Header": "_used",
    "CodeHeap": "_memory - _segmap - _log2_segment_size",
    "VirtualSpace": "_low_boundary _high_boundary", "StubQueue": "_stub_buffer _queue_end",
    "InterpreterCodelet": "_size _description", "PcDesc": "_pc_offset _scope_decode_offset",
    "Method": "_constMethod", "Klass": "_name", "Symbol": "_length _body", "OopHandle": "_obj",
    "ConstMethod": "_constants _flags _code_size _name_index _constMethod_size",
    "ConstantPool": "_pool_holder _source_file_name_index", "JVMFlag": "_name _addr",
    "ThreadsList": "_length _threads", "JavaThread": "_threadObj _osthread",
    "OSThread": "_thread_id",
}
BLOB = "_name _size _frame_size "
NMETHOD = "- - - - - - _method _compile_id _stub_offset _orig_pc_offset _scopes_pcs_offset "
BY_VERSION = {
    17: {"CodeBlob": BLOB + "_code_begin",
         "nmethod": NMETHOD + "_dependencies_offset _verified_entry_point _metadata_offset",
         "CompiledMethod": "- " * 14 + "_deopt_handler_begin _deopt_mh_handler_begin "
                           "_scopes_data_begin"},
    25: {"CodeBlob": BLOB + "_code_offset _mutable_data _relocation_size",
         "nmethod": NMETHOD + "_scopes_data_offset _verified_entry_offset _immutable_data "
                              "_deopt_handler_offset _deopt_mh_handler_offset"},
}
SIZES = {"HeapBlock": 8, "PcDesc": 16, "ConstMethod": 40, "ConstantPool": 16, "JVMFlag": 16}
# push rbp; sub rsp, 16; call; add rsp, 16; pop rbp; ret
CODE = bytes.fromhex("55 4883ec10 e800000000 4883c410 5d c3")
AFTER_CALL = 10


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Memory:
    def __init__(self):
        self.bytes = bytearray(SEGMENT)

    @property
    def end(self):
        return START + len(self.bytes)

    def add(self, data):
        address = self.end
        self.bytes += data + bytes(-len(data) % 8)
        return address

    def words(self, *values):
        return self.add(words(*values))

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def symbol(self, text):
        return self.add(words(len(text)) + text.encode())


def add_method(memory):
    """Returns it and its first bytecode."""
    pool = memory.words(memory.words(memory.symbol("a/B+0x1")), 2, 0, memory.symbol("run"),
                        memory.symbol("B.java"))
    body = memory.add(words(pool, 1, 8, 1, 7, 0) + b"\x03\xff\x05\x09\x11\0")
    return memory.words(body), body + SIZES["ConstMethod"]


def add_heap(memory, version, method):
    """Returns the heap, the interpreter's queue, and the code of each of its four blobs."""
    names = [memory.text(name) for name in ("nmethod", "StubRoutines", "I2C/C2I", "Interpreter")]
    codelets = [memory.text(name) for name in ("method entry point", "deoptimization")]
    metadata = memory.words(method)
    tables = words(AFTER_CALL, 4) + bytes(b + (version > 20) for b in (0, 0, 1, 2, 1, 1, 5, 0))
    block, code_at, tables_at = 3 * SEGMENT, 200, 168
    memory.add(bytes(-memory.end % SEGMENT))
    low = memory.end
    starts = [low + 8 + i * block for i in range(len(names))]
    for name, start in zip(names, starts):
        common = method, 1, code_at + 32, 0
        if version == 25:
            header = words(name, block - 8, 4, code_at, metadata, 0, *common, 0, 16, 0,
                           start + tables_at, code_at + 40, code_at + 48)
        else:
            header = words(name, block - 8, 4, start + code_at, 0, 0, *common, tables_at,
                           tables_at + 16, start + code_at, tables_at + 24, start + code_at + 40,
                           start + code_at + 48, start + tables_at + 16)
        code = CODE if name != names[-1] else (
            words(32, codelets[0]) + b"\x58\x50\x55\x48\x8b\xec".ljust(16, b"\x90") +
            words(32, codelets[1]) + b"\x90\xc9\x41\x5d")
        blob = header.ljust(tables_at, b"\0") + tables + words(method) + code
        memory.add(words(1) + blob.ljust(block - 8, b"\0"))
    high = memory.end
    heap = memory.words(low, high, memory.add(bytes([0, 1, 2] * len(names))), 0, 7)
    return heap, memory.words(starts[-1] + code_at, 64), [start + code_at for start in starts]


def add_threads(memory):
    name = b"fifteen letters and more"
    string = memory.words(0, memory.add(words(0, len(name) << 32) + name))
    thread = memory.words(memory.words(memory.words(0, string)), memory.words(0x7ffffff0))
    return memory.words(1, memory.words(thread))


def add_tables(memory, version, statics):
    rows = [words(memory.text(name.split("::")[0]), memory.text(name.split("::")[1]), 1,
                  memory.words(value)) for name, value in statics.items()]
    for kind, members in {**TYPES, **BY_VERSION[version]}.items():
        kind = memory.text(kind)
        rows += [words(kind, memory.text(member), 0, 8 * i)
                 for i, member in enumerate(members.split()) if member != "-"]
    sizes = [words(memory.text(kind), size) for kind, size in SIZES.items()]
    return (memory.add(b"".join(rows) + bytes(32)), 32, 0, 8, 16, 24, 24,
            memory.add(b"".join(sizes) + bytes(16)), 16, 0, 8)


def image(version):
    memory = Memory()
    method, bytecode = add_method(memory)
    heap, queue, (compiled, stub, adapter, interpreter) = add_heap(memory, version, method)
    counters = memory.add(words(0, 0, 0, 32) + struct.pack("<5I", 56, 20, 0, 0, 48) +
                          b"java.cls.unloadedClasses".ljust(44, b"\0"))
    exports = add_tables(memory, version, {
        "Abstract_VM_Version::_vm_major_version": version, "AbstractInterpreter::_code": queue,
        "CodeCache::_heaps": memory.words(1, memory.words(heap)), "PerfMemory::_start": counters,
        "StubRoutines::_call_stub_return_address": stub + AFTER_CALL, "JVMFlag::numFlags": 1,
        "JVMFlag::flags": memory.words(memory.text("DebugNonSafepoints"), memory.words(0)),
        "ThreadsSMRSupport::_java_thread_list": add_threads(memory)})
    exports += (memory.words(0, 0, memory.text("copy"), stub, stub + 16),)
    memory.bytes[:8 * len(exports)] = words(*exports)
    # Two compiled frames, an interpreted one, and the VM's call of it.
    fp = STACK + 8 * 17
    stack = words(compiled + AFTER_CALL, 0, fp, compiled + AFTER_CALL, 0, 0, fp, interpreter + 49,
                  0, bytecode + 2, 0, 0, 0, 0, method, 0, fp + 16, fp + 16, stub + AFTER_CALL)
    registers = words(compiled + AFTER_CALL, 0, 0, method, 0, 0, fp, *[0] * 6, STACK + 8, 0, 0)
    leaves = words(1, compiled + 5, compiled + 1, stub + 5, adapter, interpreter + 16,
                   compiled + 40, interpreter + 48)
    return bytes(memory.bytes.ljust(SIZE, b"\0") + stack.ljust(512, b"\0") + registers + leaves)


def hotspot_seeds():
    for version in BY_VERSION:
        yield "hotspot", image(version)
