#include "support/unit.h"

#include "base/containers/hash.h"

#include <stdlib.h>
#include <string.h>

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("expected \"%s\" in:\n%s\n", part, text ? text : "(null)");
    _fail(file, line);
}

uint64_t random_rounds(uint64_t usual)
{
    const char *effort = getenv("STACKTOP_TEST_EFFORT");
    return effort ? usual * strtoull(effort, NULL, 10) : usual;
}

uint64_t random_seed(uint64_t round)
{
    return round << 32;
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return hash_pair(++*seed, 1) % bound;
}
