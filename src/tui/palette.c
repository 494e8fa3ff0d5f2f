#include "tui/palette.h"

#include "base/text.h"

#include <string.h>

enum scheme {
    SCHEME_DARK,
    SCHEME_LIGHT,
    SCHEME_COLOUR_BLIND,
    SCHEME_NONE,
    SCHEME_COUNT,
};

static const char *const scheme_names[SCHEME_COUNT] = {"dark", "light", "colour-blind", "none"};

/* The colour-blind scheme sets orange against blue, and never red against green. */
static const struct {
    const char *name;
    const char *looks[SCHEME_COUNT];
} roles[ROLE_COUNT] = {
    [ROLE_TEXT] = {"text", {"", "", "", ""}},
    [ROLE_DIM] = {"dim", {"245", "240", "245", ""}},
    [ROLE_STRONG] = {"strong", {"bold", "bold", "bold", "bold"}},
    [ROLE_HEADING] = {"heading", {"253 on 238", "235 on 252", "253 on 238", "underline"}},
    [ROLE_SELECTED] = {"selected", {"16 on 80", "16 on 117", "16 on 117", "reverse"}},
    [ROLE_KEY] = {"key", {"bold cyan", "bold 25", "bold 75", "bold"}},
    [ROLE_GOOD] = {"good", {"green", "28", "75", ""}},
    [ROLE_WARNING] = {"warning", {"yellow", "130", "220", "bold"}},
    [ROLE_HOT] = {"hot", {"bold 203", "bold 160", "bold 214", "bold"}},
    [ROLE_WARM] = {"warm", {"221", "130", "229", ""}},
    [ROLE_USER] = {"user", {"71", "28", "214", ""}},
    [ROLE_OWN] = {"own", {"bold 215", "bold 166", "bold 222", "bold"}},
    [ROLE_SCRIPT] = {"script", {"bold 114", "bold 28", "bold 230", "bold"}},
    [ROLE_LIBRARY] = {"library", {"", "", "", ""}},
    [ROLE_KERNEL] = {"kernel", {"75", "26", "75", ""}},
    [ROLE_WAIT] = {"wait", {"140", "97", "250", ""}},
    [ROLE_MATCH] = {"match", {"bold 213", "bold 163", "bold underline 227", "bold underline"}},
    [ROLE_FILTER] = {"filter", {"bold yellow", "bold 130", "bold 220", "bold"}},
    [ROLE_SLOWER] = {"slower", {"bold 203", "bold 160", "bold 214", "bold"}},
    [ROLE_FASTER] = {"faster", {"bold 75", "bold 26", "bold 75", "bold"}},
    [ROLE_BOX_USER] = {"box-user", {"16 on 215", "16 on 216", "16 on 214", ""}},
    [ROLE_BOX_USER_2] = {"box-user-2", {"16 on 222", "16 on 223", "16 on 222", ""}},
    [ROLE_BOX_USER_3] = {"box-user-3", {"16 on 209", "16 on 222", "16 on 179", ""}},
    [ROLE_BOX_LIBRARY] = {"box-library", {"16 on 145", "16 on 251", "16 on 145", ""}},
    [ROLE_BOX_LIBRARY_2] = {"box-library-2", {"16 on 188", "16 on 188", "16 on 188", ""}},
    [ROLE_BOX_KERNEL] = {"box-kernel", {"16 on 111", "16 on 153", "16 on 75", ""}},
    [ROLE_BOX_KERNEL_2] = {"box-kernel-2", {"16 on 117", "16 on 117", "16 on 117", ""}},
    [ROLE_BOX_JIT] = {"box-jit", {"16 on 114", "16 on 157", "16 on 230", ""}},
    [ROLE_BOX_JIT_2] = {"box-jit-2", {"16 on 150", "16 on 151", "16 on 229", ""}},
    [ROLE_BOX_WAIT] = {"box-wait", {"16 on 183", "16 on 183", "16 on 189", ""}},
    [ROLE_BOX_PLAIN] = {"box-plain", {"16 on 250", "16 on 253", "16 on 248", ""}},
    [ROLE_BOX_MATCH] = {"box-match",
                        {"16 on 207", "16 on 213", "bold 231 on 90", "bold underline"}},
    [ROLE_BOX_SLOWER] = {"box-slower", {"16 on 203", "16 on 210", "16 on 214", "bold"}},
    [ROLE_BOX_FASTER] = {"box-faster", {"16 on 69", "16 on 111", "16 on 75", "bold"}},
    [ROLE_BOX_SELECTED] = {"box-selected",
                           {"bold 231 on 24", "bold 231 on 24", "bold 231 on 19", "reverse"}},
};

static bool parse_colour(const char *word, short *colour)
{
    static const char *const names[] = {"default", "black",   "red",  "green", "yellow",
                                        "blue",    "magenta", "cyan", "white"};
    uint64_t number = 0;
    if (text_to_u64(word, &number) && number <= UINT8_MAX) {
        *colour = (short)number;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(word, names[i])) {
            *colour = (short)(COLOUR_DEFAULT + (int)i);
            return true;
        }
    }
    return false;
}

static bool parse_look(const char *text, struct look *look)
{
    *look = (struct look){COLOUR_DEFAULT, COLOUR_DEFAULT};
    short *colour = &look->foreground;
    char *words = xstrdup(text);
    char *rest = NULL;
    bool valid = true;
    for (char *word = strtok_r(words, " ,", &rest); word; word = strtok_r(NULL, " ,", &rest)) {
        if (text_equal(word, "on"))
            colour = &look->background;
        else if (text_equal(word, "bold"))
            look->bold = true;
        else if (text_equal(word, "dim"))
            look->dim = true;
        else if (text_equal(word, "reverse"))
            look->reverse = true;
        else if (text_equal(word, "underline"))
            look->underline = true;
        else
            valid &= parse_colour(word, colour);
    }
    free(words);
    return valid;
}

bool palette_load(struct palette *palette, const char *name, struct error *error)
{
    if (text_list_has("color-blind,colorblind,colourblind", name ? name : "dark"))
        name = scheme_names[SCHEME_COLOUR_BLIND];
    enum scheme scheme = SCHEME_DARK;
    while (name && scheme < SCHEME_COUNT && !text_equal(name, scheme_names[scheme]))
        scheme++;
    if (scheme == SCHEME_COUNT)
        return FAIL_USAGE(error, "unknown palette '%s'; choose dark, light, colour-blind or none",
                          name);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        parse_look(roles[role].looks[scheme], &palette->looks[role]);
    return true;
}

static bool refuse_role(const char *change, struct error *error)
{
    struct buffer names = {0};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        buffer_printf(&names, " %s", roles[role].name);
    error_set(error, ERROR_USAGE, "'%s' is not ROLE=COLOUR; the roles are%s", change,
              buffer_text(&names));
    buffer_free(&names);
    return false;
}

bool palette_change(struct palette *palette, const char *change, struct error *error)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        size_t length = strlen(roles[role].name);
        if (!text_starts_with(change, roles[role].name) || change[length] != '=')
            continue;
        return parse_look(change + length + 1, &palette->looks[role]) ||
               FAIL_USAGE(error,
                          "unknown colour in '%s'; use a name or a number up to 255, as in "
                          "'bold white on 24'",
                          change);
    }
    return refuse_role(change, error);
}

short palette_basic_colour(short colour)
{
    enum {
        BLACK = 0,
        WHITE = 7,
        CUBE = 16, /* 6 levels each of red, green and blue */
        GREYS = 232,
        LIGHT_GREYS = 241,
    };
    if (colour < CUBE)
        return (short)(colour < 0 ? colour : colour % 8);
    if (colour >= GREYS)
        return colour < LIGHT_GREYS ? BLACK : WHITE;
    int red = (colour - CUBE) / 36;
    int green = (colour - CUBE) / 6 % 6;
    int blue = (colour - CUBE) % 6;
    int middle = MAX(red, MAX(green, blue)) + MIN(red, MIN(green, blue));
    if (red == green && green == blue)
        return red < 3 ? BLACK : WHITE;
    return (short)((2 * red > middle) | (2 * green > middle) << 1 | (2 * blue > middle) << 2);
}
