#define ZLIB_CONST
#include "format/io/input_filter.h"

#include "base/bounds.h"

#include <errno.h>
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>
#ifdef HAVE_BZIP2
#include <bzlib.h>
#endif

enum {
    GZIP_WRAPPER = 16, /* added to zlib's window bits */
};

/* How much input one step offers: zlib and bzip2 count in `unsigned`. */
static unsigned offered(const struct cursor *in)
{
    return (unsigned)MIN(in->left, (size_t)FILTER_STEP_BYTES);
}

/* Accounts for a step, given what the library left unused on each side. */
static void settle(struct cursor *in, size_t in_left, struct buffer *out, size_t out_left)
{
    cursor_take(in, offered(in) - in_left);
    out->size += FILTER_STEP_BYTES - out_left;
}

static void *gzip_open(void)
{
    z_stream *stream = xcalloc(1, sizeof *stream);
    if (inflateInit2(stream, MAX_WBITS + GZIP_WRAPPER) != Z_OK)
        out_of_memory();
    return stream;
}

static enum filter_status gzip_step(void *state, struct cursor *in, struct buffer *out)
{
    z_stream *stream = state;
    stream->next_in = in->at;
    stream->avail_in = offered(in);
    stream->next_out = (Bytef *)buffer_reserve(out, FILTER_STEP_BYTES);
    stream->avail_out = FILTER_STEP_BYTES;
    int result = inflate(stream, Z_NO_FLUSH);
    settle(in, stream->avail_in, out, stream->avail_out);
    if (result == Z_STREAM_END)
        return FILTER_MEMBER_ENDED;
    return result == Z_OK || result == Z_BUF_ERROR ? FILTER_GOES_ON : FILTER_DAMAGED;
}

static void gzip_close(void *state)
{
    inflateEnd(state);
    free(state);
}

static void *zstd_open(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        out_of_memory();
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, FILTER_WINDOW_LOG);
    return context;
}

static enum filter_status zstd_step(void *state, struct cursor *in, struct buffer *out)
{
    ZSTD_inBuffer from = {in->at, offered(in), 0};
    ZSTD_outBuffer to = {buffer_reserve(out, FILTER_STEP_BYTES), FILTER_STEP_BYTES, 0};
    size_t result = ZSTD_decompressStream(state, &to, &from);
    settle(in, from.size - from.pos, out, to.size - to.pos);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return FILTER_TOO_WIDE;
    if (ZSTD_isError(result))
        return FILTER_DAMAGED;
    return result == 0 ? FILTER_MEMBER_ENDED : FILTER_GOES_ON;
}

static void zstd_close(void *state)
{
    ZSTD_freeDCtx(state);
}

static void *xz_open(void)
{
    lzma_stream *stream = xcalloc(1, sizeof *stream);
    if (lzma_stream_decoder(stream, (uint64_t)1 << FILTER_WINDOW_LOG, 0) != LZMA_OK)
        out_of_memory();
    return stream;
}

static enum filter_status xz_step(void *state, struct cursor *in, struct buffer *out)
{
    lzma_stream *stream = state;
    stream->next_in = in->at;
    stream->avail_in = offered(in);
    stream->next_out = (uint8_t *)buffer_reserve(out, FILTER_STEP_BYTES);
    stream->avail_out = FILTER_STEP_BYTES;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    settle(in, stream->avail_in, out, stream->avail_out);
    if (result == LZMA_MEMLIMIT_ERROR)
        return FILTER_TOO_WIDE;
    if (result == LZMA_STREAM_END)
        return FILTER_MEMBER_ENDED;
    return result == LZMA_OK || result == LZMA_BUF_ERROR ? FILTER_GOES_ON : FILTER_DAMAGED;
}

static void xz_close(void *state)
{
    lzma_end(state);
    free(state);
}

#ifdef HAVE_BZIP2
static void *bzip2_open(void)
{
    bz_stream *stream = xcalloc(1, sizeof *stream);
    if (BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        out_of_memory();
    return stream;
}

static enum filter_status bzip2_step(void *state, struct cursor *in, struct buffer *out)
{
    bz_stream *stream = state;
    stream->next_in = (char *)in->at;
    stream->avail_in = offered(in);
    stream->next_out = buffer_reserve(out, FILTER_STEP_BYTES);
    stream->avail_out = FILTER_STEP_BYTES;
    int result = BZ2_bzDecompress(stream);
    settle(in, stream->avail_in, out, stream->avail_out);
    if (result == BZ_STREAM_END)
        return FILTER_MEMBER_ENDED;
    return result == BZ_OK ? FILTER_GOES_ON : FILTER_DAMAGED;
}

static void bzip2_close(void *state)
{
    BZ2_bzDecompressEnd(state);
    free(state);
}

static const struct input_filter bzip2 = {"bzip2", bzip2_open, bzip2_step, bzip2_close};
#else
static const struct input_filter bzip2 = {.name = "bzip2"};
#endif

static const struct input_filter gzip = {"gzip", gzip_open, gzip_step, gzip_close};
static const struct input_filter zstd = {"zstd", zstd_open, zstd_step, zstd_close};
static const struct input_filter xz = {"xz", xz_open, xz_step, xz_close};

static bool has_at(struct cursor head, size_t offset, const char *magic)
{
    size_t size = strlen(magic);
    return head.left >= offset + size && memcmp(head.at + offset, magic, size) == 0;
}

const struct input_filter *filter_for_compression(struct cursor head)
{
    if (has_at(head, 0, "\x1f\x8b\x08"))
        return &gzip;
    bool skippable_frame = has_at(head, 1, "\x2a\x4d\x18") && (head.at[0] & 0xf0) == 0x50;
    if (has_at(head, 0, "\x28\xb5\x2f\xfd") || skippable_frame)
        return &zstd;
    if (has_at(head, 0, "\3757zXZ"))
        return &xz;
    /* "BZh" alone could start a function's name, so the first block's magic must follow. */
    if (has_at(head, 0, "BZh") && (has_at(head, 4, "1AY&SY") || has_at(head, 4, "\x17rE8P\x90")))
        return &bzip2;
    return NULL;
}

/* A static program has only the encodings that are built into glibc, and UTF-16 is not one. */
#ifdef STACKTOP_STATIC
#define UTF16 "UCS-2"
#else
#define UTF16 "UTF-16"
#endif

enum filter_status filter_decode(const struct input_filter *filter, struct cursor *in,
                                 struct buffer *out)
{
    iconv_t converter = iconv_open("UTF-8", filter->charset);
    if ((intptr_t)converter == -1)
        return FILTER_UNDECODABLE;
    char *from = (char *)in->at;
    size_t in_left = offered(in);
    char *to = buffer_reserve(out, FILTER_STEP_BYTES);
    size_t out_left = FILTER_STEP_BYTES;
    bool invalid = iconv(converter, &from, &in_left, &to, &out_left) == SIZE_MAX && errno == EILSEQ;
    iconv_close(converter);
    settle(in, in_left, out, out_left);
    return invalid ? FILTER_UNDECODABLE : FILTER_GOES_ON;
}

const struct input_filter *filter_for_encoding(struct cursor head)
{
    static const struct {
        const char *mark;
        size_t size;
        struct input_filter filter;
    } encodings[] = {
        /* The mark of little-endian UTF-32 starts with that of UTF-16, so it comes first. */
        {"\xff\xfe\0\0", 4, {"UTF-32", .charset = "UCS-4LE"}},
        {"\0\0\xfe\xff", 4, {"UTF-32", .charset = "UCS-4BE"}},
        {"\xff\xfe", 2, {"UTF-16", .charset = UTF16 "LE"}},
        {"\xfe\xff", 2, {"UTF-16", .charset = UTF16 "BE"}},
    };
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if (head.left >= encodings[i].size &&
            memcmp(head.at, encodings[i].mark, encodings[i].size) == 0)
            return &encodings[i].filter;
    return NULL;
}
