#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_equal(const char *first, const char *second)
{
    return first == second || (first && second && strcmp(first, second) == 0);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_list_has(const char *list, const char *item)
{
    size_t wanted = strlen(item);
    for (;;) {
        size_t length = strcspn(list, ",");
        if (length == wanted && memcmp(list, item, length) == 0)
            return true;
        if (list[length] == '\0')
            return false;
        list += length + 1;
    }
}

bool text_to_u64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text[1] == 'x' || text[1] == 'X' ? 16 : 10);
    return errno == 0 && *end == '\0';
}

size_t text_distance(const char *first, const char *second)
{
    size_t length = strlen(second);
    size_t *row = xcalloc(length + 1, sizeof *row);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *first; first++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*first != second[j - 1]);
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    size_t distance = row[length];
    free(row);
    return distance;
}

uint32_t text_next_character(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return TEXT_REPLACEMENT_CHARACTER;
    unsigned following = bytes[0] < 0xe0 ? 1 : bytes[0] < 0xf0 ? 2 : 3;
    uint32_t character = bytes[0] & (0x3fU >> following);
    for (unsigned i = 1; i <= following; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[following] || character > 0x10ffff || surrogate)
        return TEXT_REPLACEMENT_CHARACTER;
    *text += following;
    return character;
}

bool text_is_harmless(uint32_t character)
{
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool direction_mark = character == 0x061c || character == 0x200e || character == 0x200f;
    bool layout = (character >= 0x2028 && character <= 0x202e) ||
                  (character >= 0x2066 && character <= 0x206f);
    bool malformed = character >= TEXT_REPLACEMENT_CHARACTER && character <= 0xffff;
    return !control && !direction_mark && !layout && !malformed;
}

void text_add_character(struct buffer *out, uint32_t character)
{
    static const uint32_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned following = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    buffer_add_char(out, (char)(lead[following] | character >> (6 * following)));
    while (following-- > 0)
        buffer_add_char(out, (char)(0x80 | ((character >> (6 * following)) & 0x3f)));
}

void text_add_safe(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t character = text_next_character(&text);
        text_add_character(out, text_is_harmless(character) ? character : '?');
    }
}

void text_write_safe(FILE *out, const char *text)
{
    struct buffer safe = {0};
    text_add_safe(&safe, text);
    fputs(buffer_text(&safe), out);
    buffer_free(&safe);
}

const char *text_path_tail(const char *path, unsigned parts)
{
    const char *tail = path + strlen(path);
    while (parts > 0 && tail > path && (tail[-1] != '/' || --parts > 0))
        tail--;
    return tail;
}
