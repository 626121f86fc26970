// SPDX-License-Identifier: MIT
/* The search for NaNs, infinities and large values, against a plain model. */
#include "inproc/tracer/values/scan.h"
#include "inproc/tracer/values/sieve.h"
#include "inproc/tracer/values/snapshot.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#define WORDS 6000
#define LIMIT 1e6

static const struct extents nothing_written;

static uint64_t bits_of(double number)
{
    uint64_t bits;

    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static float float_of(uint64_t bits)
{
    float number;

    memcpy(&number, &bits, sizeof number);
    return number;
}

static uint32_t random_word(void)
{
    static const uint32_t special[] = {0x7f800000, 0xff800000, 0xffc00000, 0x7fffffff,
                                       0xffffffff, 0x7fc00005, 0x49742400, 0xc9742401};

    return random_below(700) ? 0x3f000000 + (uint32_t)random_below(1 << 24)
                             : special[random_below(COUNT_OF(special))];
}

static enum value_class class_of(uint32_t word)
{
    float number = float_of(word);

    if (isnan(number))
        return word == 0xffc00000 || word == 0x7fffffff ? VALUE_NAN : VALUE_ODD_NAN;
    if (isinf(number))
        return number < 0 ? VALUE_MINUS_INFINITY : VALUE_INFINITY;
    return fabsf(number) > LIMIT ? VALUE_LARGE : VALUE_ORDINARY;
}

static void scan_words(struct value_scan *scan, const struct scan_subject *subject,
                       const uint32_t *words, size_t piece)
{
    value_scan_start(scan, subject);
    for (size_t at = 0; at < WORDS; at += piece)
        value_scan_add(scan, (const uint8_t *)(words + at), 4 * min_u64(piece, WORDS - at));
}

/* A struct of an int, a float3 and two floats; an array of float3; an array of float. */
static const struct struct_member members[] = {
    {.name = "id", .offset = 0, .count = 1, .element = {SCALAR_I32, 1, 1}},
    {.name = "at", .offset = 16, .count = 1, .element = {SCALAR_FLOAT, 3, 4}},
    {.name = "mass", .offset = 32, .count = 2, .element = {SCALAR_FLOAT, 1, 1}},
};

static bool is_float(int shape, size_t word)
{
    return shape == 0 ? 0x370 >> word % 12 & 1 : shape == 2 || word % 4 != 3;
}

TEST(each_element_is_judged_by_itself)
{
    for (int round = 0; round < 300; round++) {
        static uint32_t before[WORDS], after[WORDS];
        struct tally model[VALUE_CLASSES][TALLY_STATES] = {0};
        size_t start = random_below(1500), host = random_below(WORDS), expected = 0;
        size_t piece = 1 + random_below(2500);
        int shape = round % 3;
        struct extents written = {0};
        struct kept_blocks kept = {0};
        struct value_scan scan;
        struct scan_subject subject = {
            .mode = SCAN_TYPED,
            .when = MOMENT_BEFORE,
            .element = shape == 1 ? element_named("float3", 6) : element_named("float", 5),
            .layout = {.size = 48, .count = shape ? 0 : COUNT_OF(members), .members = members},
            .start = 4 * start,
            .above = bits_of(LIMIT),
            .written = &written,
            .kept = round % 2 ? &kept : NULL};

        extents_set(&written, (struct extent){0, 4 * host}, true);
        for (size_t i = 0; i < WORDS; i++) {
            before[i] = random_word();
            after[i] = random_below(2) ? random_word() : before[i];
            if (i < start || !is_float(shape, i - start) || !class_of(after[i]))
                continue;

            struct tally *tally = &model[class_of(after[i])][after[i] != before[i] ? TALLY_NEW
                                                             : i < host            ? TALLY_HELD
                                                                        : TALLY_UNWRITTEN];

            tally->last = 4 * (i - start);
            expected += !tally->count;
            tally->first = tally->count++ ? tally->first : tally->last;
        }
        scan_words(&scan, &subject, before, piece);
        subject.when = MOMENT_AFTER;
        subject.earlier = subject.kept ? NULL : (const uint8_t *)before;
        scan_words(&scan, &subject, after, piece);
        assert_int_equal(scan.count, expected);
        for (const struct tally *got = scan.tallies; got < scan.tallies + scan.count; got++) {
            assert_int_equal(got->count, model[got->class][got->state].count);
            assert_int_equal(got->first, model[got->class][got->state].first);
            assert_int_equal(got->last, model[got->class][got->state].last);
            assert_int_equal(got->bits, after[start + got->first / 4]);
        }
        kept_blocks_free(&kept);
        free(written.list);
    }
}

TEST(the_greatest_magnitude_and_the_masked_places_are_found)
{
    for (int round = 0; round < 100; round++) {
        static uint32_t mask[WORDS], words[WORDS], zeros[WORDS];
        size_t period = 1 + random_below(WORDS), matched = 0, all = 0;
        float greatest = 1;
        struct value_scan scan;
        struct scan_subject subject = {.mode = SCAN_TYPED,
                                       .when = MOMENT_BEFORE,
                                       .element = element_named("float", 5),
                                       .written = &nothing_written};

        for (size_t i = 0; i < WORDS; i++) {
            mask[i] = random_below(2) ? 0xff800000 : 0;
            words[i] = random_below(50)
                           ? (uint32_t)random_below(round % 2 ? 0x7f800000 : 0x48000000)
                           : 0x7f800000;
            all += words[i] == 0x7f800000;
            matched += words[i] == 0x7f800000 && mask[i % period];
            greatest = words[i] == 0x7f800000 ? greatest : fmaxf(greatest, float_of(words[i]));
        }
        scan_words(&scan, &subject, words, 1 + random_below(2500));
        assert_true(ldexp(1, (int)scan.power) >= greatest &&
                    ldexp(0.5, (int)scan.power) < greatest);
        subject.when = MOMENT_AFTER;
        subject.earlier = (const uint8_t *)zeros;
        subject.masks = &(struct scan_mask){
            .data = (const uint8_t *)mask, .length = period, .scalar = SCALAR_FLOAT};
        subject.mask_count = 1;
        scan_words(&scan, &subject, words, WORDS);
        for (const struct tally *got = scan.tallies; got < scan.tallies + scan.count; got++)
            assert_int_equal(got->count, got->is_matched ? matched : all - matched);
        assert_int_equal(scan.count, (matched != 0) + (matched != all));
    }
}

TEST(the_sieves_agree_with_plain_loops_at_any_length_and_alignment)
{
    static const int32_t sought[] = {0x7fc00000, 0x7f800000};

    for (int round = 0; round < 3000; round++) {
        uint8_t bytes[160], *data = bytes + random_below(8);
        size_t size = random_below(150);
        uint64_t mask = 0x7fffffff7fffffff, addend = random_below(1000), sums = 0;
        uint64_t most_of_4 = 0, most_of_8 = 0;
        bool has_word = false;

        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = random_below(20) ? 0 : (uint8_t)random_below(256);
        memcpy(data + random_below(37) * 4, &(uint32_t){random_word()}, 4);
        for (size_t at = 0; at + 4 <= size; at += 4) {
            uint64_t word = load_unsigned(data + at, 4), bare = word & INT32_MAX;

            most_of_4 = max_u64(most_of_4, bare);
            has_word |= bare == 0x7fc00000 || bare == 0x7f800000 || word == INT32_MAX;
        }
        for (size_t at = 0; at + 8 <= size; at += 8) {
            most_of_8 = max_u64(most_of_8, load_unsigned(data + at, 8) & INT64_MAX);
            sums |= (load_unsigned(data + at, 8) & mask) + addend;
        }
        assert_int_equal(sieve_greatest(data, size, 4), most_of_4);
        assert_int_equal(sieve_greatest(data, size, 8), most_of_8);
        assert_int_equal(sieve_sums(data, size, mask, addend), sums);
        assert_int_equal(sieve_has_word(data, size, sought, INT32_MAX), has_word);
    }
}

TEST(without_room_no_value_is_called_new)
{
    static const uint32_t words[WORDS] = {[4000] = 0xffc00000};
    struct kept_blocks kept = {0};
    struct value_scan scan;
    struct scan_subject subject = {.mode = SCAN_TYPED,
                                   .when = MOMENT_BEFORE,
                                   .element = element_named("float", 5),
                                   .written = &nothing_written,
                                   .kept = &kept};

    assert_true(staging_reserve(STAGING_BUDGET));
    scan_words(&scan, &subject, words, WORDS);
    staging_return(STAGING_BUDGET);
    subject.when = MOMENT_AFTER;
    scan_words(&scan, &subject, words, WORDS);
    assert_true(scan.is_uncompared && scan.count == 1 && scan.tallies[0].state != TALLY_NEW);
}

/* Scans bytes without a type, which a launch has written over zeros. */
static struct value_scan scan_untyped(const uint32_t *words)
{
    static const uint8_t zeros[4 * WORDS];
    struct value_scan scan;

    scan_words(&scan,
               &(struct scan_subject){.mode = SCAN_UNTYPED,
                                      .when = MOMENT_AFTER,
                                      .element = element_named("uchar", 5),
                                      .written = &nothing_written,
                                      .earlier = zeros},
               words, WORDS);
    return scan;
}

TEST(only_floats_are_taken_for_floats)
{
    static uint32_t words[WORDS];

    for (int kind = 0; kind < 5; kind++) {
        for (size_t i = 0; i < WORDS; i++)
            words[i] = (uint32_t[]){0x3f000000 + (uint32_t)random_below(1 << 24), /* floats */
                                    (uint32_t)random_bits(), 0xffc00000,  /* a flat colour */
                                    0xff000000 | (uint32_t)random_bits(), /* opaque pixels */
                                    (uint32_t)random_below(2000) - 1000}[kind];
        words[77] = 0xffc00000;

        struct value_scan scan = scan_untyped(words);

        assert_int_equal(scan.count, kind < 3);
        assert_true(!scan.count || scan.tallies[0].is_guess == (kind > 0));
    }
    for (size_t i = 0; i < WORDS / 2; i++)
        memcpy(&words[2 * i], &(double){i == 9 ? NAN : (double)i / 7}, sizeof(double));

    struct tally found = scan_untyped(words).tallies[0];

    assert_true(found.scalar == SCALAR_DOUBLE && found.first == 72 && !found.is_guess);
}

TEST(a_limit_is_exact_in_each_type)
{
    for (int round = 0; round < 20000; round++) {
        double above =
            ldexp(1 + (double)random_below(1 << 26) / (1 << 26), (int)random_below(300) - 160);
        uint64_t limit = scalar_limit(SCALAR_FLOAT, bits_of(above));
        uint64_t short_limit = scalar_limit(SCALAR_BF16, bits_of(above));

        assert_true(float_of(limit) > above && float_of(limit - 1) <= above);
        assert_true(float_of(short_limit << 16) > above &&
                    float_of((short_limit - 1) << 16) <= above);
    }
    assert_int_equal(scalar_limit(SCALAR_HALF, bits_of(1)), 0x3c01);
    assert_int_equal(scalar_limit(SCALAR_HALF, bits_of(1e6)), 0x7c00);
    assert_int_equal(scalar_limit(SCALAR_DOUBLE, bits_of(2)), bits_of(nextafter(2, 3)));
}

/* In e4m3 only all ones are a NaN, and e5m2 is the upper byte of a half. */
TEST(bytes_are_scanned_up_to_the_end_and_told_from_neighbours)
{
    for (int round = 0; round < 200; round++) {
        enum scalar_type scalar = round % 2 ? SCALAR_E4M3 : SCALAR_E5M2;
        uint64_t end = 1 + random_below(WORDS), array_end = 1 + random_below(end), counts[2] = {0};
        uint8_t bytes[WORDS];
        struct value_scan scan;

        for (size_t i = 0; i < WORDS; i++) {
            bytes[i] = (uint8_t)random_below(random_below(50) ? 0x7c : 0x100);
            counts[i >= array_end] += i < end && (bytes[i] & 0x7f) >= (round % 2 ? 0x7f : 0x7c);
        }
        value_scan_start(
            &scan, &(struct scan_subject){.mode = SCAN_TYPED,
                                          .when = MOMENT_BEFORE,
                                          .element = {.scalar = scalar, .lanes = 1, .stride = 1},
                                          .end = end,
                                          .array_end = array_end,
                                          .written = &nothing_written});
        value_scan_add(&scan, bytes, sizeof bytes);
        for (size_t i = 0; i < scan.count; i++)
            counts[scan.tallies[i].is_beyond] -= scan.tallies[i].count;
        assert_true(!counts[0] && !counts[1]);
    }
}

RUN(cmocka_unit_test(bytes_are_scanned_up_to_the_end_and_told_from_neighbours),
    cmocka_unit_test(each_element_is_judged_by_itself),
    cmocka_unit_test(the_greatest_magnitude_and_the_masked_places_are_found),
    cmocka_unit_test(the_sieves_agree_with_plain_loops_at_any_length_and_alignment),
    cmocka_unit_test(without_room_no_value_is_called_new),
    cmocka_unit_test(only_floats_are_taken_for_floats),
    cmocka_unit_test(a_limit_is_exact_in_each_type))
