AC_PREREQ([2.69])
AC_INIT([stacktop], [0.1.0])
AC_CONFIG_SRCDIR([src/stream/record.h])
AC_CONFIG_AUX_DIR([build-aux/autotools])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
AC_PROG_RANLIB
AC_SYS_LARGEFILE
AC_PATH_PROGS([PYTHON], [python3], [python3])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing; install pkg-config])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=address|thread], [build with run-time checks])])
AS_CASE([$enable_sanitizer],
    [address], [SANITIZER_FLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all'],
    [thread], [SANITIZER_FLAGS=-fsanitize=thread],
    ['' | no], [],
    [AC_MSG_ERROR([--enable-sanitizer takes address or thread])])
# As shared libraries, GCC's two runtimes each have their own report file, and only one can be set.
AS_IF([test "x$enable_sanitizer" = xaddress], [
    AC_CHECK_DECL([__clang__], [], [LDFLAGS="$LDFLAGS -static-libasan -static-libubsan"])])
AC_SUBST([SANITIZER_FLAGS])

AC_ARG_ENABLE([static-binary],
    [AS_HELP_STRING([--enable-static-binary], [build one file that needs no libraries to run])])
AS_IF([test "x$enable_static_binary" = xyes], [
    PKG_CONFIG="$PKG_CONFIG --static"
    STATIC_FLAGS=-static
    with_debuginfod=no
    AC_DEFINE([STACKTOP_STATIC], [1], [Define to do without NSS and dlopen.])])
AC_SUBST([STATIC_FLAGS])
AM_CONDITIONAL([NATIVE_BUILD], [test "x$cross_compiling" != xyes])

missing=
features=

dnl STACKTOP_USE(PREFIX): compile and link with a library that was found.
AC_DEFUN([STACKTOP_USE], [
    LIBRARY_CFLAGS="$LIBRARY_CFLAGS `echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g'`"
    LIBRARY_LIBS="$LIBRARY_LIBS $$1_LIBS"])

dnl STACKTOP_REQUIRE(PREFIX, PKG-CONFIG NAME, DEBIAN PACKAGE)
AC_DEFUN([STACKTOP_REQUIRE], [
    PKG_CHECK_MODULES([$1], [$2], [STACKTOP_USE([$1])], [missing="$missing
    $2 (package $3)"])])

dnl STACKTOP_OPTION(PREFIX, NAME, DEBIAN PACKAGE, PURPOSE, TEST): TEST sets found=yes.
AC_DEFUN([STACKTOP_OPTION], [
    AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [build without $4])])
    found=no
    AS_IF([test "x$with_[]m4_translit([$2], [-], [_])" != xno], [$5])
    AS_IF([test $found = yes], [
        STACKTOP_USE([$1])
        AC_DEFINE([HAVE_$1], [1], [Define to build with $4.])
        features="$features +$2"
    ], [test "x$with_[]m4_translit([$2], [-], [_])" = xyes], [missing="$missing
    $2 (package $3)"], [
        features="$features -$2"
        left_out="$left_out
    $4: $2 (package $3)"])
    AM_CONDITIONAL([HAVE_$1], [test $found = yes])])

dnl STACKTOP_FIND(PREFIX, PKG-CONFIG NAME) and STACKTOP_FIND_LIB(PREFIX, HEADER, LIBRARY, FUNCTION)
AC_DEFUN([STACKTOP_FIND], [PKG_CHECK_MODULES([$1], [$2], [found=yes], [:])])
AC_DEFUN([STACKTOP_FIND_LIB],
    [AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$3], [$4], [found=yes $1_LIBS=-l$3])])])

STACKTOP_REQUIRE([NCURSES], [ncursesw], [libncurses-dev])
STACKTOP_REQUIRE([LIBDW], [libdw], [libdw-dev])
STACKTOP_REQUIRE([LIBELF], [libelf], [libelf-dev])
STACKTOP_REQUIRE([LIBUNWIND], [libunwind-generic], [libunwind-dev])
STACKTOP_REQUIRE([ZSTD], [libzstd], [libzstd-dev])
STACKTOP_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
STACKTOP_REQUIRE([LZMA], [liblzma], [liblzma-dev])

STACKTOP_OPTION([BZIP2], [bzip2], [libbz2-dev], [reading bzip2 files],
    [STACKTOP_FIND_LIB([BZIP2], [bzlib.h], [bz2], [BZ2_bzDecompress])])
STACKTOP_OPTION([LIBIBERTY], [libiberty], [libiberty-dev], [C++ and Rust demangling],
    [STACKTOP_FIND_LIB([LIBIBERTY], [libiberty/demangle.h], [iberty], [cplus_demangle])])
STACKTOP_OPTION([CAPSTONE], [capstone], [libcapstone-dev], [disassembly],
    [STACKTOP_FIND([CAPSTONE], [capstone])])
STACKTOP_OPTION([YAJL], [yajl], [libyajl-dev], [JSON input and output],
    [STACKTOP_FIND([YAJL], [yajl])
    dnl Its static library has another name.
    AS_IF([test -n "$STATIC_FLAGS"], [YAJL_LIBS=`echo "$YAJL_LIBS" | sed 's/-lyajl/&_s/'`])])
STACKTOP_OPTION([PROTOBUF], [protobuf-c], [libprotobuf-c-dev and protobuf-c-compiler],
    [pprof files], [
    dnl Newer releases are only a plugin of protoc.
    AC_PATH_PROG([PROTOC_C], [protoc-c])
    AC_PATH_PROG([PROTOC_PLUGIN], [protoc-gen-c])
    AS_IF([test -z "$PROTOC_C" && test -n "$PROTOC_PLUGIN"], [AC_PATH_PROG([PROTOC_C], [protoc])])
    AS_IF([test -n "$PROTOC_C"], [STACKTOP_FIND([PROTOBUF], [libprotobuf-c])])])
STACKTOP_OPTION([LIBPFM], [libpfm], [libpfm4-dev], [vendor event names],
    [STACKTOP_FIND_LIB([LIBPFM], [perfmon/pfmlib_perf_event.h], [pfm], [pfm_initialize])])
STACKTOP_OPTION([LIBBPF], [libbpf], [libbpf-dev and clang], [sampling with BPF], [
    AC_PATH_PROG([CLANG], [clang])
    AS_IF([test -n "$CLANG"], [STACKTOP_FIND([LIBBPF], [libbpf >= 1.0])])
    dnl The BPF target has no headers of its own, so it borrows those of the host.
    multiarch=`$CC -print-multiarch 2>/dev/null`
    BPF_FLAGS="-target bpf -O2 -g $LIBBPF_CFLAGS -idirafter /usr/include/$multiarch"
    BPF_FLAGS="$BPF_FLAGS -idirafter /usr/$multiarch/include"
    AS_IF([test $found = yes], [
        printf '#include <%s>\n' linux/bpf.h bpf/bpf_helpers.h |
            $CLANG $BPF_FLAGS -x c -c -o conftest.o - 2>&AS_MESSAGE_LOG_FD || found=no
        rm -f conftest.o])])
AC_SUBST([BPF_FLAGS])

dnl libdebuginfod pulls in curl and TLS, which would slow every start, so it is loaded on demand.
STACKTOP_OPTION([DEBUGINFOD], [debuginfod], [libdebuginfod-dev], [debuginfod downloads],
    [AC_CHECK_HEADER([elfutils/debuginfod.h], [AC_SEARCH_LIBS([dlopen], [dl], [found=yes])])])

AC_SEARCH_LIBS([timer_create], [rt])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([install these missing libraries:$missing])])
AC_SUBST([LIBRARY_CFLAGS])
AC_SUBST([LIBRARY_LIBS])
AC_DEFINE_UNQUOTED([STACKTOP_FEATURES], ["${features# }"], [The optional libraries built in.])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_IF([test -n "$left_out"], [AC_MSG_NOTICE([building without:$left_out])])
