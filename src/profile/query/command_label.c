#include "profile/query/command_label.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SOURCE_EXTENSIONS "c,cc,cpp,cxx,C,m,mm,S,f,f90,cu,rs,go,java,kt,swift,zig,py,js,ts,rb,pl,sh"

enum likeness {
    LIKE_NO_FILE,
    LIKE_FILE,
    LIKE_SOURCE, /* a compiler is given many other files before it */
};

static enum likeness judge(const char *word)
{
    const char *dot = strrchr(text_base_name(word), '.');
    if (word[0] == '-' || !dot || !isalpha((unsigned char)dot[1]))
        return LIKE_NO_FILE;
    return text_list_has(SOURCE_EXTENSIONS, dot + 1) ? LIKE_SOURCE : LIKE_FILE;
}

struct command_label command_label(const char *name, const char *command)
{
    char *arguments = xstrdup(command + strcspn(command, " "));
    const char *subject = "";
    enum likeness best = LIKE_NO_FILE;
    char *rest = arguments;
    for (const char *word; best != LIKE_SOURCE && (word = strsep(&rest, " "));) {
        if (judge(word) > best) {
            best = judge(word);
            subject = text_base_name(word);
        }
    }
    /* A script's process is named after it. */
    if (text_equal(subject, name))
        subject = "";
    struct command_label label;
    snprintf(label.text, sizeof label.text, "%.30s%s%.60s", name, *subject ? " " : "", subject);
    free(arguments);
    return label;
}
