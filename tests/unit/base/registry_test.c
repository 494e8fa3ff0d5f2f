#include "base/containers/registry.h"
#include "support/unit.h"

enum {
    KEYS = 50
};

TEST(it_agrees_with_an_array_through_random_changes)
{
    char objects[2];
    void *expected[KEYS] = {0};
    struct registry registry = {0};
    uint64_t seed = 1;
    for (int change = 0; change < 5000; change++) {
        uint64_t key = random_below(&seed, KEYS);
        void *object = &objects[random_below(&seed, 2)];
        if (random_below(&seed, 2)) {
            registry_put(&registry, key, expected[key] = object);
        } else {
            registry_remove(&registry, key, object);
            expected[key] = expected[key] == object ? NULL : expected[key];
        }
        size_t count = 0;
        for (key = 0; key < KEYS; key++) {
            assert_ptr_equal(registry_get(&registry, key), expected[key]);
            count += expected[key] != NULL;
        }
        assert_int_equal(registry.entries.count, count);
    }
    registry_free(&registry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array_through_random_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
