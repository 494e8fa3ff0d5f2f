WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wimplicit-fallthrough \
	-Wno-missing-field-initializers $(WERROR)

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -I$(builddir)/src \
	-I$(srcdir)/tests $(LIBRARY_CFLAGS)
AM_CFLAGS = -std=c17 -pthread $(WARNINGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -pthread -Wl,--as-needed

noinst_LIBRARIES = libstacktop.a
EXTRA_DIST = README NEWS COPYING build-aux/check-layers build-aux/common.sh build-aux/lint \
	build-aux/build-deb build-aux/build-with-tsan build-aux/debian
BUILT_SOURCES =
CLEANFILES =

include src/sources.am
include tests/sources.am

# Otherwise the object of a removed file would stay in the archive.
EXTRA_libstacktop_a_DEPENDENCIES = $(srcdir)/src/sources.am

bin_PROGRAMS = stacktop
stacktop_SOURCES = src/cli/main.c
stacktop_LDFLAGS = $(AM_LDFLAGS) $(STATIC_FLAGS)
stacktop_LDADD = libstacktop.a $(LIBRARY_LIBS) -lm

if HAVE_PROTOBUF
PPROF_GENERATED = src/format/pprof/pprof.pb-c.c src/format/pprof/pprof.pb-c.h
nodist_libstacktop_a_SOURCES = $(PPROF_GENERATED)
BUILT_SOURCES += $(PPROF_GENERATED)
CLEANFILES += $(PPROF_GENERATED)

src/format/pprof/pprof.pb-c.c: src/format/pprof/pprof.pb-c.h
src/format/pprof/pprof.pb-c.h: $(srcdir)/src/format/pprof/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(PROTOC_C) --proto_path=$(srcdir)/src/format/pprof --c_out=$(@D) pprof.proto
endif

# The flame graph's script is compiled in as a list of bytes.
CLEANFILES += src/format/flame/svg_script.inc
src/format/flame/svg.$(OBJEXT): src/format/flame/svg_script.inc
src/format/flame/svg_script.inc: $(srcdir)/src/format/flame/svg_script.js
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	od -An -v -tu1 $(srcdir)/src/format/flame/svg_script.js | sed 's/[0-9][0-9]*/&,/g' > $@

# So is each BPF program: NAME.bpf.c becomes NAME.bpf.inc.
BPF_IMAGES = src/perf/sample_filter.bpf.inc src/collect/scripts/python_chain.bpf.inc
EXTRA_DIST += $(BPF_IMAGES:.inc=.c)
CLEANFILES += $(BPF_IMAGES) $(BPF_IMAGES:.inc=.o) $(BPF_IMAGES:.inc=.d)
if HAVE_LIBBPF
BUILT_SOURCES += $(BPF_IMAGES)
endif
SUFFIXES = .inc
.c.inc:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra $(WERROR) -I$(srcdir)/src -MMD -MP -MT $@ \
		-fdebug-compilation-dir=. -c -o $(@:.inc=.o) $< && \
	od -An -v -tu1 $(@:.inc=.o) | sed 's/[0-9][0-9]*/&,/g' > $@
-include $(BPF_IMAGES:.inc=.d)
src/perf/sample_filter.$(OBJEXT) src/collect/scripts/in_kernel.$(OBJEXT): $(BUILT_SOURCES)

# And so is the library that `--mode heap` preloads. It asks for no C library, or version of one, so
# that it loads into any program.
PRELOAD_FILES = src/collect/heap/preload/allocator.c src/collect/heap/preload/notes.c \
	src/collect/heap/preload/operators.c src/collect/heap/preload/python.c \
	src/collect/heap/preload/sampling.c
PRELOAD_INCLUDES = src/collect/heap/preload/preload_internal.h src/collect/heap/preload/shared.h \
	src/runtime/python/chain.h src/runtime/python/walker.h src/base/clock.h
PRELOAD_FLAGS = -std=c17 -O2 -D_GNU_SOURCE -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -fno-builtin \
	-fasynchronous-unwind-tables -fno-stack-protector -shared -nostdlib -Wl,-z,now
CLEANFILES += src/collect/heap/preload.so src/collect/heap/preload.inc
src/collect/heap/library.$(OBJEXT): src/collect/heap/preload.inc
src/collect/heap/preload.inc: $(PRELOAD_FILES) $(PRELOAD_INCLUDES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CC) $(PRELOAD_FLAGS) $(WARNINGS) $(LDFLAGS) -I$(srcdir)/src -o $(@:.inc=.so) \
		$(PRELOAD_FILES:%=$(srcdir)/%) -ldl -lgcc && \
	od -An -v -tu1 $(@:.inc=.so) | sed 's/[0-9][0-9]*/&,/g' > $@

# Runs stacktop beside perf. `make bench BENCH='--rounds 5 live'` chooses; see bench/run --help.
# As root, perf would leave tracefs mounted, so it gets a mount namespace of its own.
BENCHMARKS = bench/allocate bench/churn bench/unwind bench/derived bench/scale
EXTRA_PROGRAMS = $(BENCHMARKS)
EXTRA_DIST += bench/run bench/cycles.py bench/measure.py bench/workloads.py
CLEANFILES += $(BENCHMARKS)
bench_allocate_LDADD = $(stacktop_LDADD)
bench_churn_LDADD =
bench_scale_LDADD = $(stacktop_LDADD)
bench_derived_SOURCES = bench/derived.c tests/support/raw_samples.c
bench_derived_LDADD = $(stacktop_LDADD)
bench_unwind_SOURCES = bench/unwind.c tests/support/raw_samples.c
bench_unwind_LDADD = $(stacktop_LDADD)
bench: stacktop$(EXEEXT) $(BENCHMARKS)
	private=`unshare -m echo unshare -m 2>/dev/null`; \
	$$private $(PYTHON) $(srcdir)/bench/run --build . $(BENCH)

# libFuzzer drives the harnesses in tests/fuzz/run, and a unit test replays what it found.
FUZZ_HARNESSES = tests/fuzz/elf.c tests/fuzz/harness.c tests/fuzz/hotspot.c \
	tests/fuzz/names.c tests/fuzz/profile.c \
	tests/fuzz/python.c tests/fuzz/readers.c tests/fuzz/settings.c tests/fuzz/unwind.c \
	tests/fuzz/v8.c tests/fuzz/walks.c
EXTRA_PROGRAMS += tests/fuzz/fuzzer
CLEANFILES += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/libfuzzer.c $(FUZZ_HARNESSES) tests/support/made_up_machine.c
tests_fuzz_fuzzer_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzzer_LDADD = $(stacktop_LDADD)
tests_unit_fuzz_cases_test_SOURCES = tests/unit/fuzz_cases_test.c $(FUZZ_HARNESSES)

if HAVE_CMOCKA
check_LIBRARIES = libtestsupport.a
check_PROGRAMS = $(UNIT_TESTS)
LDADD = libtestsupport.a libstacktop.a $(LIBRARY_LIBS) $(CMOCKA_LIBS) -lm
endif

# All tests, unless TEST_NAMES says which.
RUNNER = $(PYTHON) $(srcdir)/tests/runner.py --build . $(RUNNER_FLAGS)
test-programs: $(check_PROGRAMS)
run-tests:
	if test -n "$(TEST_NAMES)"; then $(RUNNER) $(TEST_NAMES); \
	else $(RUNNER) --all $(check_PROGRAMS); fi

run-unit-tests:
	$(RUNNER) $(check_PROGRAMS)

# Slow: it downloads an aarch64 system, and boots it under emulation.
check-aarch64: stacktop$(EXEEXT)
	$(srcdir)/tests/aarch64/run .

# Slow: it boots Debian's own kernel with 32 CPUs under emulation.
check-guest: stacktop$(EXEEXT)
	$(srcdir)/tests/guest/run .

# Slow: it installs every supported Python, and measures the shares on each.
check-pythons: stacktop$(EXEEXT)
	$(srcdir)/tests/pythons/run .

# Slow: the same for every supported Java.
check-javas: stacktop$(EXEEXT)
	$(srcdir)/tests/javas/run .

# Slow: the same for every supported node.
check-nodes: stacktop$(EXEEXT)
	$(srcdir)/tests/nodes/run .

check-local: $(check_PROGRAMS)
	$(srcdir)/build-aux/check-layers
	$(MAKE) $(AM_MAKEFLAGS) run-tests

dist_man_MANS = man/stacktop.1 man/stacktop.5
EXTRA_DIST += build-aux/update-manual docs

# Refreshes the lists of commands, options and keys in the man page. A test fails if they are stale.
update-manual: stacktop$(EXEEXT)
	$(srcdir)/build-aux/update-manual ./stacktop < $(srcdir)/man/stacktop.1 > stacktop.1.new
	mv stacktop.1.new $(srcdir)/man/stacktop.1

# The program prints its own completions, so a cross build has none.
if NATIVE_BUILD
bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/vendor-completions
fishcompletiondir = $(datadir)/fish/vendor_completions.d
bashcompletion_DATA = completions/bash/stacktop
zshcompletion_DATA = completions/zsh/_stacktop
fishcompletion_DATA = completions/fish/stacktop.fish
COMPLETIONS = $(bashcompletion_DATA) $(zshcompletion_DATA) $(fishcompletion_DATA)
CLEANFILES += $(COMPLETIONS)
$(COMPLETIONS): stacktop$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	XDG_CONFIG_HOME=/dev/null ./stacktop completions `basename $(@D)` > $@.new && mv $@.new $@
endif

# The demos are built as distributions build programs: optimised, without frame pointers.
DEMOS = demos/modes demos/shares
EXTRA_DIST += demos/run demos/modes.cc demos/shares.c demos/shares.folded
CLEANFILES += $(DEMOS)
demos: $(DEMOS)
demos/modes: $(srcdir)/demos/modes.cc
	$(AM_V_GEN)$(MKDIR_P) demos && $(CXX) -O2 -g -pthread -o $@ $(srcdir)/demos/modes.cc
demos/shares: $(srcdir)/demos/shares.c
	$(AM_V_GEN)$(MKDIR_P) demos && $(CC) -O2 -g -o $@ $(srcdir)/demos/shares.c

# For tools that compile our files from the build folder.
print-flags:
	@echo -I. $(AM_CPPFLAGS) $(AM_CFLAGS)
print-test-libraries:
	@echo $(AM_LDFLAGS) $(LIBRARY_LIBS) $(CMOCKA_LIBS) $(LIBS) -lm

.PHONY: bench update-manual test-programs run-tests run-unit-tests check-aarch64 check-pythons \
	check-guest check-javas check-nodes demos print-flags print-test-libraries
