/* cmocka, after the headers that it needs first. */
#ifndef STACKTOP_TESTS_SUPPORT_UNIT_H
#define STACKTOP_TESTS_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Defines a test that takes no state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Skips the running test, and says why. */
#define SKIP_BECAUSE(reason)                                                                       \
    do {                                                                                           \
        print_message("# skipped because %s\n", reason);                                           \
        skip();                                                                                    \
    } while (0)

/* Fails unless `text` contains `part`, showing both. */
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

/* For assert_contains(). */
void check_contains(const char *text, const char *part, const char *file, int line);

/* How many rounds a seeded test makes: the usual number, times STACKTOP_TEST_EFFORT if set. */
uint64_t random_rounds(uint64_t usual);

/* The seed of a round. Consecutive seeds would give one sequence, merely shifted. */
uint64_t random_seed(uint64_t round);

/* The next number of a repeatable pseudo-random sequence, from 0 to `bound` - 1. */
uint64_t random_below(uint64_t *seed, uint64_t bound);

#endif
