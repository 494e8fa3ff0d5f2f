WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wimplicit-fallthrough \
	-Wno-missing-field-initializers $(WERROR)

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/src -I$(builddir)/src \
	-I$(srcdir)/tests $(LIBRARY_CFLAGS)
AM_CFLAGS = -std=c17 -pthread $(WARNINGS)
AM_LDFLAGS = -pthread -Wl,--as-needed

noinst_LIBRARIES = libstacktop.a
EXTRA_DIST = README COPYING build-aux/check-layers
BUILT_SOURCES =
CLEANFILES =

include src/sources.am
include tests/sources.am

bin_PROGRAMS = stacktop
stacktop_SOURCES = src/cli/main.c
stacktop_LDADD = libstacktop.a $(LIBRARY_LIBS) -lm

if HAVE_PROTOBUF
PPROF_GENERATED = src/format/pprof.pb-c.c src/format/pprof.pb-c.h
nodist_libstacktop_a_SOURCES = $(PPROF_GENERATED)
BUILT_SOURCES += $(PPROF_GENERATED)
CLEANFILES += $(PPROF_GENERATED)

src/format/pprof.pb-c.c: src/format/pprof.pb-c.h
src/format/pprof.pb-c.h: $(srcdir)/src/format/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) src/format && \
	$(PROTOC_C) --proto_path=$(srcdir)/src/format --c_out=src/format pprof.proto
endif

if HAVE_CMOCKA
check_LIBRARIES = libtestsupport.a
check_PROGRAMS = $(UNIT_TESTS)
LDADD = libtestsupport.a libstacktop.a $(LIBRARY_LIBS) $(CMOCKA_LIBS) -lm
endif

check-local: all $(check_PROGRAMS)
	$(srcdir)/build-aux/check-layers
	$(PYTHON) $(srcdir)/tests/runner.py --build . --all $(check_PROGRAMS)
