// SPDX-License-Identifier: MIT
/* The map whose keys are compared. */
#include "unit.h"

#include "util/string_map.h"

/* These have the same 64-bit FNV-1a hash. */
static char first[] = "8yn0iYCKYHlIj4-BwPqk", second[] = "GReLUrM4wMqfg9yzV3KQ";

TEST(keys_with_one_hash_stay_apart)
{
    assert_int_equal(hash_string(HASH_START, first), hash_string(HASH_START, second));
    for (int removed = 0; removed < 2; removed++) {
        struct string_map map = {0};
        size_t visited = 0;

        string_map_set(&map, first, first);
        assert_null(string_map_get(&map, second));
        string_map_set(&map, second, first);
        string_map_set(&map, second, second);
        string_map_for_each (entry, &map) {
            assert_string_equal(entry->key, entry->value);
            visited++;
        }
        assert_int_equal(visited, 2);
        string_map_set(&map, removed ? second : first, NULL);
        assert_ptr_equal(string_map_get(&map, first), removed ? first : NULL);
        assert_ptr_equal(string_map_get(&map, second), removed ? NULL : second);
        assert_int_equal(map.count, 1);
        string_map_free(&map, NULL);
    }
}

TEST(a_key_may_be_empty_or_hold_a_nul)
{
    static char key[] = "a\0b";
    struct string_map map = {0};

    for (size_t size = 0; size < sizeof key; size++)
        string_map_set_bytes(&map, (struct span){.data = key, .size = size}, key + size);
    for (size_t size = 0; size < sizeof key; size++)
        assert_ptr_equal(string_map_get_bytes(&map, (struct span){.data = key, .size = size}),
                         key + size);
    string_map_free(&map, NULL);
}

RUN(cmocka_unit_test(keys_with_one_hash_stay_apart),
    cmocka_unit_test(a_key_may_be_empty_or_hold_a_nul))
