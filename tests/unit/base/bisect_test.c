#include "base/containers/bisect.h"
#include "base/containers/vec.h"
#include "support/unit.h"

struct item {
    char padding;
    uint64_t key;
};

TEST(it_counts_the_keys_up_to_a_limit_as_a_scan_does)
{
    VEC(struct item) items = {0};
    uint64_t seed = 1;
    for (uint64_t highest = 0; items.count < 40;) {
        for (uint64_t limit = 0; limit <= highest + 1; limit++) {
            size_t expected = 0;
            VEC_EACH (item, &items)
                expected += item->key <= limit;
            assert_int_equal(VEC_BISECT(&items, key, limit), expected);
        }
        assert_int_equal(VEC_BISECT(&items, key, UINT64_MAX), items.count);
        highest += random_below(&seed, 3);
        VEC_PUSH(&items, (struct item){.key = highest});
    }
    VEC_FREE(&items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_counts_the_keys_up_to_a_limit_as_a_scan_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
