"""Small ELF files as seeds. One whose tools are missing comes out empty."""

import lzma
import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "programs"
SMALL = ["-O2", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"]
LIBRARY = [*SMALL, "-shared", "-fPIC"]
ARM = ["--target=aarch64-linux-gnu", "-fuse-ld=lld"]
COMPANION = "module.dwp"  # the name under which the harness offers a second file


def output_of(*command, **options):
    """What a command prints, or nothing if it is missing or fails."""
    if not shutil.which(command[0]):
        return b""
    done = subprocess.run(command, capture_output=True, env={"PATH": os.environ["PATH"]},
                          check=False, **options)
    return done.stdout if done.returncode == 0 else b""


def stored(data):
    """A zstd frame that holds the data as it is, where mutations can reach it."""
    return b"\x28\xb5\x2f\xfd\0\0" + struct.pack("<I", len(data) << 3 | 1)[:3] + data


def made(folder, name, *command):
    """Runs a command in the folder, and returns the file of that name."""
    output_of(*command, cwd=folder)
    return (folder / name).read_bytes() if (folder / name).exists() else b""


def build(folder, compiler, *arguments):
    (folder / "module").unlink(missing_ok=True)
    return made(folder, "module", compiler, *arguments, "-o", "module")


def edit(folder, *arguments):
    return made(folder, "module", "objcopy", *arguments, "module")


def tiny_program(folder, *flags, names=("_start", "a", "b")):
    """A program of four functions, each of 32 bytes, and the bounds of its code."""
    start, names = 0x400100, (*names, "leaf")
    (folder / "tiny.s").write_text("".join(
        f".globl {name}; .type {name},@function; {name}: .cfi_startproc; .skip 4, 0x90; call leaf;"
        f".skip 23, 0x90; .cfi_endproc; .size {name},32\n" for name in names))
    program = build(folder, "gcc", *SMALL, *flags, "-static", "tiny.s",
                    f"-Wl,--build-id=none,-Ttext={start:#x}")
    return program, start, start + 128


def go_table(magic):
    """The function table of a Go program, whose real ones are far too large to vary."""
    names = b"main.main\0runtime.mcall\0"
    steps = bytes([0, 2, 4, 48, 20, 47, 8, 0])
    padding = bytes(21 if magic & 1 else 17)
    functions = [struct.pack("<5I", 32 * number, 10 * (number == 3), 0, 0, 1) + padding +
                 bytes([number % 3]) for number in range(4)]
    index = b"".join(struct.pack("<II", 32 * number, 40 + len(functions[0]) * number)
                     for number in range(5))
    header = struct.pack("<IHBB8Q", magic, 0, 1, 8, 4, 0, 0, 72, 0, 0, 72 + len(names),
                         72 + len(names) + len(steps))
    return b"".join([header, names, steps, index, *functions])


def go_programs(folder):
    for magic in (0xfffffff0, 0xfffffff1):
        tiny_program(folder, "-s")
        (folder / "table").write_bytes(go_table(magic))
        yield edit(folder, "--add-section", ".gopclntab=table")


def without_section_headers(image):
    (table,) = struct.unpack_from("<Q", image, 40) if image else (0,)
    return image[:40] + bytes(8) + image[48:60] + bytes(4) + image[64:table]


def symbol_files(folder):
    plugin = PROGRAMS / "plugin.c"
    (folder / "versions").write_text("FIRST { global: plugin_run; };")
    for flags in (["-m32"], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-fno-plt", "-s"],
                  ["-Wl,--version-script=versions", "-s"]):
        yield build(folder, "gcc", *LIBRARY, *flags, plugin)
    for style in ("gnu", "sysv"):
        image = build(folder, "gcc", *LIBRARY, "-s", f"-Wl,--hash-style={style}", plugin,
                      "-Wl,--version-script=versions")
        yield without_section_headers(image)
    closure = "_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcde"
    yield tiny_program(folder, names=(closure + "0E", closure + "fE", "leaf.cold"))[0]
    yield build(folder, "gcc", *LIBRARY, "-g", plugin)
    yield build(folder, "clang", *LIBRARY, *ARM, "-g", "-x", "c++", HERE / "seed_library.cc")
    yield build(folder, "gcc", *SMALL, "-static", "-x", "c++", HERE / "seed_library.cc",
                "-Wl,--unresolved-symbols=ignore-all")


def debug_files(folder):
    source = [*LIBRARY, PROGRAMS / "overloads.cc"]
    for compiler, flags in (("g++", ["-gdwarf-4"]), ("g++", ["-gdwarf-5", "-flto"]),
                            ("g++", ["-g1"]), ("clang++", ["-g"])):
        yield build(folder, compiler, *source, *flags)
    for packing in ("zlib", "zlib-gnu", "zstd"):
        build(folder, "g++", *source, "-g1")
        yield edit(folder, f"--compress-debug-sections={packing}")
    for version in ("-gdwarf-4", "-gdwarf-5"):
        made(folder, "unit.o", "clang++", "-O2", "-fPIC", "-c", version, "-gsplit-dwarf",
             PROGRAMS / "overloads.cc", "-o", "unit.o")
        image = build(folder, "g++", *LIBRARY, "unit.o")
        yield image + made(folder, COMPANION, "llvm-dwp", "unit.dwo", "-o", COMPANION)
    build(folder, "g++", *source, "-g1")
    debug = made(folder, COMPANION, "objcopy", "--only-keep-debug", "module", COMPANION)
    yield edit(folder, "--strip-all", f"--add-gnu-debuglink={COMPANION}") + debug
    (folder / "packed").write_bytes(lzma.compress(debug, preset=0))
    yield edit(folder, "-R", ".gnu_debuglink", "--add-section", ".gnu_debugdata=packed")
    build(folder, "g++", *source, "-g")
    output_of("cp", "module", "twin", cwd=folder)
    yield (made(folder, "module", "dwz", "-m", COMPANION, "module", "twin") +
           made(folder, COMPANION, "true"))


def frame_files(folder):
    plugin = PROGRAMS / "plugin.c"
    for flags in ([], ["-m32"], ["-O0"], ["-g1", "-fno-asynchronous-unwind-tables"],
                  ["-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables"]):
        yield build(folder, "gcc", *LIBRARY, *flags, plugin)
    image = build(folder, "gcc", *LIBRARY, "-s", HERE / "seed_frames.S")
    yield from (image, without_section_headers(image))
    yield tiny_program(folder, names=("_start", "__libc_start_main", "start_thread"))[0]
    yield build(folder, "gcc", *LIBRARY, "-s", "-Wl,--no-eh-frame-hdr", HERE / "seed_frames.S")
    yield build(folder, "clang", *SMALL, *ARM, "-s", "-static", PROGRAMS / "arm_frames.S")
    yield build(folder, "clang", *LIBRARY, *ARM, "-s", "-mbranch-protection=standard",
                HERE / "seed_library.cc")


def elf_seeds(folder):
    go = list(go_programs(folder))
    for image in (*symbol_files(folder), *debug_files(folder), *go):
        yield "elf", image
    dice = random.Random(0)
    for image in (*frame_files(folder), *go):
        yield "unwind", image and image + dice.randbytes(256)  # for the stack and the registers
