// SPDX-License-Identifier: MIT
/* Sets of ranges, digests and comparisons, against plain models. */
#include "inproc/tracer/values/digest.h"
#include "tool/reader/compare.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#define SPAN 200
#define WORDS 5000

TEST(extents_follow_a_bitmap)
{
    struct extents set = {0};
    bool model[SPAN + 1] = {0};

    for (int step = 0; step < 20000; step++) {
        uint64_t start = random_below(SPAN), end = min_u64(start + random_below(20), SPAN), change;
        bool included = random_below(2), covered = true;
        struct extents part = extents_within(&set, (struct extent){start, end + 1});

        for (uint64_t at = start; at <= end; at++) {
            assert_int_equal(extents_at(&part, at - start, &change), model[at]);
            assert_int_equal(extents_at(&set, at, &change), model[at]);
            assert_true(change == UINT64_MAX
                            ? !model[at]
                            : model[change] != model[at] && model[change - 1] == model[at]);
            covered &= model[at];
        }
        assert_int_equal(extents_cover(&set, (struct extent){start, end + 1}), covered);
        free(part.list);
        extents_set(&set, (struct extent){start, end}, included);
        memset(model + start, included, end - start);
    }
    free(set.list);
}

TEST(a_full_set_never_claims_too_much)
{
    struct extents set = {0};
    uint64_t end;

    for (uint64_t i = 0; i < 2 * EXTENTS_MAX; i++)
        extents_set(&set, (struct extent){10 * i, 10 * i + 5}, true);
    extents_set(&set, (struct extent){12, 13}, false);
    assert_int_equal(set.count, EXTENTS_MAX);
    assert_true(extents_at(&set, 11, &end));
    assert_false(extents_at(&set, 12, &end));
    free(set.list);
}

static struct digest_event digest_of(const uint32_t *words, const struct extents *written,
                                     enum moment when, uint8_t *earlier)
{
    static uint32_t copy[WORDS];
    struct digest_event event = {0};
    struct digest digest;

    memcpy(copy, words, sizeof copy);
    digest_start(&digest, &(struct digest_subject){.element = element_named("float", 5),
                                                   .written = written,
                                                   .when = when,
                                                   .earlier = earlier});
    for (size_t at = 0, count; at < WORDS; at += count) {
        count = min_u64(1 + random_below(2500), WORDS - at);
        digest_add(&digest, (uint8_t *)(copy + at), 4 * count);
    }
    digest_finish(&digest, &event);
    return event;
}

static uint32_t random_word(void)
{
    static const uint32_t special[] = {0, 0x7f800000, 0xffc00001, 0x7f7fffff};

    return random_below(500) ? (uint32_t)random_below(0x7f000000) : special[random_below(4)];
}

TEST(digests_leave_out_what_nobody_wrote)
{
    for (int round = 0; round < 300; round++) {
        static uint32_t before[WORDS], after[WORDS], masked[2][WORDS], earlier[WORDS];
        size_t host = random_below(WORDS), host_end = host + random_below(WORDS - host),
               uninitialised = random_below(WORDS);
        size_t kernel = random_below(WORDS), kernel_end = kernel + random_below(WORDS - kernel);
        struct extents written = {0};

        extents_set(&written, (struct extent){4 * host, 4 * host_end}, true);
        for (size_t i = 0; i < WORDS; i++) {
            bool known = i >= host && i < host_end;

            before[i] = known || i < uninitialised ? random_word() : 0;
            after[i] = i >= kernel && i < kernel_end ? random_word() : before[i];
            masked[0][i] = known ? before[i] : 0;
            masked[1][i] = known || after[i] != before[i] ? after[i] : 0;
        }
        memset(earlier, 0, sizeof earlier);

        struct digest_event old = digest_of(before, &written, MOMENT_BEFORE, (uint8_t *)earlier);
        struct digest_event new = digest_of(after, &written, MOMENT_AFTER, (uint8_t *)earlier);

        assert_int_equal(old.digest, XXH3_64bits(before, sizeof before));
        assert_int_equal(old.masked, XXH3_64bits(masked[0], sizeof before));
        assert_int_equal(new.digest, XXH3_64bits(after, sizeof after));
        assert_int_equal(new.masked, XXH3_64bits(masked[1], sizeof after));
        free(written.list);
    }
}

/* The places from the first to the last byte at which `a` and `b` differ. */
static struct extent differing(const uint8_t *a, const uint8_t *b, struct extent within)
{
    while (within.start < within.end && a[within.start] == b[within.start])
        within.start++;
    while (within.start < within.end && a[within.end - 1] == b[within.end - 1])
        within.end--;
    return within;
}

TEST(a_digest_says_where_changes_and_leftovers_lie)
{
    for (int round = 0; round < 300; round++) {
        static uint32_t before[WORDS], after[WORDS], changes[WORDS], earlier[WORDS], none[WORDS];
        size_t start = random_below(WORDS - 1), end = start + 1 + random_below(WORDS - 1 - start);
        uint32_t zeroed = 0;

        for (size_t i = 0; i < WORDS; i++) {
            bool is_written = i >= start && i < end && (i == start || random_below(20));

            before[i] = random_below(1 + round) ? 0 : 1 + random_below(1000);
            after[i] = !is_written ? before[i] : i > start && random_below(2) ? 0 : 2000 + i;
            changes[i] = after[i] != before[i] ? after[i] : 0;
            zeroed += before[i] && !after[i] ? 4 * i + 1 : 0;
        }
        memset(earlier, 0, sizeof earlier);
        digest_of(before, &(struct extents){0}, MOMENT_BEFORE, (uint8_t *)earlier);

        struct digest_event event =
            digest_of(after, &(struct extents){0}, MOMENT_AFTER, (uint8_t *)earlier);
        const uint8_t *bytes = (uint8_t *)changes;
        struct extent changed = differing(bytes, (uint8_t *)none, (struct extent){0, sizeof none});
        struct extent left = differing(bytes, (uint8_t *)after, (struct extent){0, changed.start});
        struct extent right =
            differing(bytes, (uint8_t *)after, (struct extent){changed.start, sizeof after});

        assert_int_equal(event.changed_start, changed.start);
        assert_int_equal(event.changed_end, changed.end);
        assert_int_equal(event.clean_start, left.start < left.end ? left.end : 0);
        assert_int_equal(event.clean_end, right.start);
        assert_int_equal(event.zeroed, zeroed);
    }
}

/* The part's digests, after a launch that sets one word of a pool whose other words are random. */
static struct digest_part part_after(struct extent array, size_t index, uint32_t value)
{
    uint32_t before[3000], after[COUNT_OF(before)];
    struct extents written = {.list = &(struct extent){0, sizeof before}, .count = 1};
    struct digest digest;

    for (size_t i = 0; i < COUNT_OF(before); i++)
        before[i] = after[i] =
            4 * i >= array.start && 4 * i < array.end ? 9 : 9 + (uint32_t)random_below(1000);
    after[index] = value;
    digest_start(&digest, &(struct digest_subject){.element = element_named("float", 5),
                                                   .array = array,
                                                   .written = &written,
                                                   .when = MOMENT_AFTER,
                                                   .earlier = (uint8_t *)before});
    digest_add(&digest, (uint8_t *)after, sizeof after);
    return digest_finish_part(&digest);
}

TEST(the_digests_of_a_part_do_not_depend_on_its_neighbours)
{
    for (int round = 0; round < 200; round++) {
        uint64_t start = random_below(1500), end = start + 1 + random_below(1500),
                 index = random_below(2999);
        struct extent array = {4 * start, 4 * end};
        struct digest_part first = part_after(array, index, 0), same = part_after(array, index, 0),
                           other = part_after(array, index, 1);
        bool is_inside = start <= index && index < end;

        assert_true(first.changes == same.changes && first.array == same.array);
        assert_true(first.changes != other.changes &&
                    first.changes != part_after(array, index + 1, 0).changes);
        assert_int_equal(first.array != other.array, is_inside);
        assert_int_equal(first.flags, PART_HAS_CHANGES | (is_inside ? 0 : PART_CHANGED_OUTSIDE));
    }
}

TEST(digests_leave_out_the_padding_of_structs)
{
    static const struct struct_member members[] = {
        {.name = "flag", .offset = 0, .count = 3, .element = {SCALAR_U8, 1, 1}},
        {.name = "at", .offset = 8, .count = 2, .element = {SCALAR_I16, 3, 4}},
        {.name = "id", .offset = 24, .count = 1, .element = {SCALAR_I32, 1, 1}}};
    const struct struct_layout layout = {.size = 40, .count = 3, .members = members};

    for (int round = 0; round < 50; round++) {
        static uint8_t data[WORDS], expected[WORDS];
        struct extents written = {.list = &(struct extent){0, WORDS}, .count = 1};
        size_t start = random_below(100);
        struct digest_event event;
        struct digest digest;

        for (size_t i = 0; i < WORDS; i++) {
            data[i] = (uint8_t)random_bits();
            expected[i] = i >= start && layout_is_padding(&layout, i - start) ? 0 : data[i];
        }
        digest_start(&digest, &(struct digest_subject){.element = element_named("", 0),
                                                       .layout = layout,
                                                       .start = start,
                                                       .written = &written});
        for (size_t at = 0, count; at < WORDS; at += count) {
            count = min_u64(1 + random_below(2500), WORDS - at);
            digest_add(&digest, data + at, count);
        }
        digest_finish(&digest, &event);
        assert_int_equal(event.digest, XXH3_64bits(expected, WORDS));
    }
}

static bool agree(const char *type, const void *expected, const void *actual,
                  struct tolerance tolerance)
{
    struct element element = element_named(type, strlen(type));

    return !compare_values(
                &(struct comparison){element, tolerance, expected, actual, element_size(element)})
                .count;
}

TEST(an_ulp_is_a_step_to_the_next_number)
{
    for (int round = 0; round < 5000; round++) {
        float from = ldexpf((float)random_below(2000) - 1000, (int)random_below(200) - 160),
              to = from;
        uint64_t steps = 2 + random_below(3000);

        for (uint64_t i = 0; i < steps; i++)
            to = nextafterf(to, INFINITY);
        assert_true(agree("float", &from, &to, (struct tolerance){.ulp = steps}));
        assert_false(agree("float", &to, &from, (struct tolerance){.ulp = steps - 1}));
    }
}

TEST(special_values)
{
    const struct tolerance exact = {0}, loose = {1e300, 1e300, UINT64_MAX};

    assert_true(agree("float", &(float){NAN}, &(float){-NAN}, exact));
    assert_false(agree("float", &(float){0}, &(float){-0.0f}, exact));
    assert_true(agree("float", &(float){0}, &(float){-0.0f}, (struct tolerance){.ulp = 1}));
    assert_false(agree("double", &(double){1}, &(double){NAN}, loose));
    assert_false(agree("double", &(double){INFINITY}, &(double){1e308}, loose));
    assert_false(agree("half", &(uint16_t){0x7c00}, &(uint16_t){0xfc00}, loose));
    assert_true(agree("bf16", &(uint16_t){0x3f80}, &(uint16_t){0x3f81},
                      (struct tolerance){.relative = 0.008}));
    assert_false(agree("long", &(int64_t){INT64_MAX}, &(int64_t){INT64_MAX - 1}, loose));
    assert_true(agree("int3", (int[]){1, 2, 3, 4}, (int[]){1, 2, 3, 5}, exact));
    assert_false(agree("int3", (int[]){1, 2, 3, 4}, (int[]){1, 2, 4, 4}, exact));
}

RUN(cmocka_unit_test(the_digests_of_a_part_do_not_depend_on_its_neighbours),
    cmocka_unit_test(extents_follow_a_bitmap), cmocka_unit_test(a_full_set_never_claims_too_much),
    cmocka_unit_test(digests_leave_out_what_nobody_wrote),
    cmocka_unit_test(a_digest_says_where_changes_and_leftovers_lie),
    cmocka_unit_test(digests_leave_out_the_padding_of_structs),
    cmocka_unit_test(an_ulp_is_a_step_to_the_next_number), cmocka_unit_test(special_values))
