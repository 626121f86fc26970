// SPDX-License-Identifier: MIT
/* Values as text, quantiles, and the map. */
#include "unit.h"

#include "tool/format/values.h"
#include "util/distribution.h"
#include "util/map.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct text text;

static const char *shown(enum scalar_type type, uint64_t bits)
{
    text.length = 0;
    render_scalar(&text, type, &bits);
    return text_string(&text);
}

TEST(floats_read_back_exactly)
{
    for (int i = 0; i < 50000; i++) {
        uint64_t bits = random_bits();
        double wide = strtod(shown(SCALAR_DOUBLE, bits), NULL);
        float single = strtof(shown(SCALAR_FLOAT, bits), NULL);

        if (!isnan(wide))
            assert_memory_equal(&wide, &bits, sizeof wide);
        if (!isnan(single))
            assert_memory_equal(&single, &bits, sizeof single);
    }
}

static const char *by_printf(double value, int digits, bool is_single)
{
    static char printed[DBL_MAX_10_EXP + 8];

    do
        snprintf(printed, sizeof printed, "%.*g", digits++, value);
    while (is_single ? strtof(printed, NULL) != (float)value : strtod(printed, NULL) != value);
    return printed;
}

static void compare_with_printf(double wide)
{
    float single = (float)wide;

    if (isnormal(wide) && (fabs(wide) >= 1e9 || wide != trunc(wide)))
        assert_string_equal(shown(SCALAR_DOUBLE, load_unsigned(&wide, 8)),
                            by_printf(wide, 15, false));
    if (isnormal(single) && (fabsf(single) >= 1e9f || single != truncf(single)))
        assert_string_equal(shown(SCALAR_FLOAT, load_unsigned(&single, 4)),
                            by_printf(single, 6, true));
}

TEST(floats_are_the_shortest_that_printf_gives)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t bits = random_bits();
        int exponent = (int)(random_bits() % 80) - 40;
        double any, power = pow(10, exponent);

        memcpy(&any, &bits, sizeof any);
        compare_with_printf(any);
        compare_with_printf(ldexp((double)(bits >> 11), 3 * exponent - 53));
        compare_with_printf(-ldexp((double)(bits % 100000), exponent / 2)); /* ties */
        compare_with_printf((double)(bits % 1000) * power);
        compare_with_printf(ldexp(1, (int)(bits % 250) - 125));
        compare_with_printf(power * (1 - ldexp((double)(bits % 8), i % 2 ? -53 : -24)));
    }
}

TEST(narrow_floats_are_short_and_all_different)
{
    assert_string_equal(shown(SCALAR_HALF, 0x3555), "0.3333");
    assert_string_equal(shown(SCALAR_HALF, 0x7bff), "65504");
    assert_string_equal(shown(SCALAR_HALF, 0x0001), "6e-08");
    assert_string_equal(shown(SCALAR_HALF, 0xfc00), "-inf");
    assert_string_equal(shown(SCALAR_BF16, 0x3dcd), "0.1");
    for (enum scalar_type type = SCALAR_HALF; type <= SCALAR_BF16; type++) {
        double last = -1;

        for (uint64_t bits = 0; bits <= (type == SCALAR_HALF ? 0x7c00 : 0x7f80); bits++) {
            double value = strtod(shown(type, bits), NULL);

            assert_true(value > last);
            last = value;
        }
    }
}

TEST(durations_round_into_the_next_unit)
{
    text.length = 0;
    text_add_duration(&text, 41249);
    text_add_duration(&text, 999949);
    text_add_duration(&text, 999950);
    text_add_duration(&text, 7200 * NS_PER_SECOND);
    assert_string_equal(text_string(&text), "41.2 us999.9 us1.0 ms7200.0 s");
}

TEST(quantiles_are_exact_for_few_and_close_for_many)
{
    for (uint64_t count = 100; count <= 1000000; count *= 100) {
        struct distribution distribution = {0};
        uint64_t slack = count <= DISTRIBUTION_EXACT ? 0 : count * 4;

        for (uint64_t i = 0; i < count; i++)
            distribution_add(&distribution, (i * 7919 % count + 1) * 1000);
        assert_in_range(distribution_percentile(&distribution, 50), count * 500 - slack / 2,
                        count * 500 + slack / 2);
        assert_in_range(distribution_percentile(&distribution, 99), count * 990 - slack,
                        count * 990 + slack);
        distribution_free(&distribution);
    }
}

TEST(the_map_agrees_with_an_array)
{
    static void *expected[500];
    struct map map = {0};

    for (int i = 0; i < 200000; i++) {
        uint64_t key = random_below(COUNT_OF(expected));

        assert_ptr_equal(map_get(&map, key << 20), expected[key]);
        expected[key] = random_below(2) ? &expected[i % 500] : NULL;
        map_set(&map, key << 20, expected[key]);
    }
    map_free(&map, NULL);
}

RUN(cmocka_unit_test(floats_read_back_exactly),
    cmocka_unit_test(floats_are_the_shortest_that_printf_gives),
    cmocka_unit_test(narrow_floats_are_short_and_all_different),
    cmocka_unit_test(durations_round_into_the_next_unit),
    cmocka_unit_test(quantiles_are_exact_for_few_and_close_for_many),
    cmocka_unit_test(the_map_agrees_with_an_array))
