#include "binary/symbolize/interpreters.h"

#include "base/alloc.h"
#include "base/bounds.h"
#include "base/text.h"

#include <string.h>

static const struct {
    const char *stem;
    const char *language;
} unread[] = {
    {"php", "PHP"},   {"php-fpm", "PHP"}, {"php-cgi", "PHP"}, {"ruby", "Ruby"},
    {"perl", "Perl"}, {"lua", "Lua"},     {"luajit", "Lua"},
};

/* "lua5.4" and "libruby-3.1.so" count, "perltidy" and "lua-language-server" do not. */
const char *unread_language_of(const char *path)
{
    const char *name = text_base_name(path);
    name += text_starts_with(name, "lib") ? strlen("lib") : 0;
    for (size_t i = 0; i < COUNT_OF(unread); i++) {
        if (!text_starts_with(name, unread[i].stem))
            continue;
        const char *rest = name + strlen(unread[i].stem);
        if (strchr(".]0123456789", rest[*rest == '-']))
            return unread[i].language;
    }
    return NULL;
}
