// SPDX-License-Identifier: MIT
/* The ten commands against loops that move one bit at a time, under random limits. */
#include "fixture.h"

#include <string.h>

#define CASES 300
#define MAX_ELEMENTS 700
#define SPAN (MAX_ELEMENTS * 16 + 1024)
#define UNTOUCHED 0xa5

typedef unsigned __int128 wide;

static unsigned major;
static uint8_t expected[SPAN];
static uint64_t expected_bits, expected_count;
static uint64_t crosses, splits, copies;

static unsigned bits_in(const dax_vec_t *vector)
{
    return vector->elem_width * (vector->format == DAX_BITS ? 1 : 8);
}

static wide element(const dax_vec_t *vector, uint64_t index)
{
    const uint8_t *bytes = vector->data;
    wide value = 0;

    for (unsigned i = 0; i < bits_in(vector); i++) {
        const uint64_t bit = vector->offset + index * bits_in(vector) + i;

        value = value * 2 + (bytes[bit / 8] >> (7 - bit % 8) & 1);
    }
    return value;
}

static void put_bits(uint8_t *bytes, uint64_t bit, unsigned width, wide value)
{
    for (; width-- > 0; bit++) {
        bytes[bit / 8] &= ~(0x80 >> bit % 8);
        bytes[bit / 8] |= (value >> width & 1) << (7 - bit % 8);
    }
}

static void expect(wide value, unsigned width)
{
    put_bits(expected, expected_bits, width, value);
    expected_bits += width;
}

static uint64_t maybe(uint64_t flag)
{
    return random_below(2) ? flag : 0;
}

/* Returns the case's length. */
static uint64_t begin_case(void)
{
    major = 1 + random_below(2);
    reopen(major, random_below(10) ? 0 : DAX_EMULATE);
    set_limits(64 << random_below(8), 1 + random_below(random_below(2) ? 100 : 1000), 4);
    memset(output, UNTOUCHED, SPAN);
    memset(expected, 0, sizeof expected);
    expected_bits = expected_count = 0;
    return random_below(random_below(8) ? MAX_ELEMENTS : 10);
}

static dax_vec_t random_vector(uint8_t *region, uint64_t format, unsigned width, uint64_t elements)
{
    dax_vec_t vector = {format, elements, region + random_below(200), width};

    vector.offset = format == DAX_BITS ? random_below(8) : 0;
    for (uint64_t i = 0; i < elements * bits_in(&vector) / 8 + 2; i++)
        ((uint8_t *)vector.data)[i] = random_bits() >> 32;
    return vector;
}

static dax_vec_t random_source(uint64_t elements, unsigned max_bytes)
{
    if (random_below(2))
        return random_vector(input, DAX_BYTES, 1 + random_below(max_bytes), elements);
    return random_vector(input, DAX_BITS, 1 + random_below(major == 1 ? 16 : 24), elements);
}

static dax_vec_t output_for_bits(uint64_t flags, uint64_t elements)
{
    uint8_t *data = output + 64 * random_below(4);

    return flags & DAX_ONES_INDEX ? *BYTES(data, elements, 2 << random_below(2))
                                  : *BITS(data, elements, 1);
}

static void expect_bit(uint64_t flags, const dax_vec_t *dst, uint64_t index, bool bit)
{
    if (flags & DAX_INVERT)
        bit = !bit;
    expected_count += bit;
    if (!(flags & DAX_ONES_INDEX))
        expect(bit, 1);
    else if (bit)
        expect(index, bits_in(dst));
}

static dax_result_t polled(dax_status_t of_post)
{
    dax_poll_t result;

    assert_ok(of_post);
    assert_int_equal(dax_poll(queue, &result, 1, -1), 1);
    assert_ptr_equal(result.udata, expected);
    return (dax_result_t){result.status, 0, result.count};
}

#define EITHER_WAY(command, ...)                     \
    (random_below(2) ? command(context, __VA_ARGS__) \
                     : polled(command##_post(queue, __VA_ARGS__, expected)))

static void check(const char *command, dax_result_t result, const uint8_t *data, uint64_t elements)
{
    const uint8_t *end = data + (expected_bits + 7) / 8;

    assert_ok(result.status);
    assert_int_equal(result.count, expected_count);
    assert_memory_equal(data, expected, end - data);
    for (const uint8_t *byte = output; byte < data; byte++)
        assert_int_equal(*byte, UNTOUCHED);
    for (int i = 0; i < 128; i++)
        assert_int_equal(end[i], UNTOUCHED);
    assert_string_equal(heard.last.command, command);
    assert_int_equal(heard.last.filter >> 16, major << 8 | 1);
    assert_int_equal(heard.last.result.count, expected_count);
    assert_int_equal(heard.last.events.elements, elements);
    crosses += heard.last.events.cross;
    splits += heard.last.events.split;
    copies += heard.last.events.copy;
}

static void repeat(void (*run_case)(uint64_t elements))
{
    crosses = splits = copies = 0;
    for (int i = 0; i < CASES; i++)
        run_case(begin_case());
    /* Or else the cases would say little about cuts. */
    assert_true(crosses > 20 && splits > 20 && copies > 20);
}

/* Mostly an element or its neighbour, so that the edge of each test is tried. */
static wide random_bound(const dax_vec_t *source, dax_int_t *bound)
{
    wide value = source->elements ? element(source, random_below(source->elements)) : 0;
    uint8_t bytes[16] = {0};

    value += random_below(4) ? 0 : (wide)random_below(3) - 1;
    put_bits(bytes, 0, 128, value);
    assert_ok(dax_int_create(context, bytes, sizeof bytes, bound));
    return value;
}

/* A test is the set of outcomes that pass it. */
enum {
    LT = 1,
    EQ = 2,
    GT = 4
};

static bool passes(wide value, unsigned outcomes, wide bound)
{
    return outcomes & (value < bound ? LT : value == bound ? EQ : GT);
}

static void scan_value_case(uint64_t elements)
{
    static const unsigned tests[][2] = {{DAX_EQ, EQ},      {DAX_NE, LT | GT}, {DAX_LT, LT},
                                        {DAX_LE, LT | EQ}, {DAX_GT, GT},      {DAX_GE, GT | EQ}};
    const unsigned *test = tests[random_below(6)];
    const uint64_t flags = maybe(DAX_ONES_INDEX) | maybe(DAX_INVERT) | maybe(DAX_CACHE_DST);
    dax_vec_t src = random_source(elements, 16), dst = output_for_bits(flags, elements);
    dax_int_t val;
    const wide bound = random_bound(&src, &val);

    for (uint64_t i = 0; i < elements; i++)
        expect_bit(flags, &dst, i, passes(element(&src, i), test[1], bound));
    check("scan_value", EITHER_WAY(dax_scan_value, flags, &src, &dst, test[0], &val), dst.data,
          elements);
}

static void scan_range_case(uint64_t elements)
{
    /* The operator, its two tests, and how many of them must pass. */
    static const unsigned tests[][4] = {{DAX_EQ_OR_EQ, EQ, EQ, 1},
                                        {DAX_NE_AND_NE, LT | GT, LT | GT, 2},
                                        {DAX_GE_AND_LE, GT | EQ, LT | EQ, 2},
                                        {DAX_GE_AND_LT, GT | EQ, LT, 2},
                                        {DAX_GT_AND_LE, GT, LT | EQ, 2},
                                        {DAX_GT_AND_LT, GT, LT, 2},
                                        {DAX_LT_OR_GT, LT, GT, 1},
                                        {DAX_LT_OR_GE, LT, GT | EQ, 1},
                                        {DAX_LE_OR_GT, LT | EQ, GT, 1},
                                        {DAX_LE_OR_GE, LT | EQ, GT | EQ, 1}};
    const unsigned *test = tests[random_below(10)];
    const uint64_t flags = maybe(DAX_ONES_INDEX) | maybe(DAX_INVERT);
    dax_vec_t src = random_source(elements, 16), dst = output_for_bits(flags, elements);
    dax_int_t lower, upper;
    const wide low = random_bound(&src, &lower), high = random_bound(&src, &upper);

    for (uint64_t i = 0; i < elements; i++) {
        const wide value = element(&src, i);
        const unsigned passed = passes(value, test[1], low) + passes(value, test[2], high);

        expect_bit(flags, &dst, i, passed >= test[3]);
    }
    check("scan_range", EITHER_WAY(dax_scan_range, flags, &src, &dst, test[0], &lower, &upper),
          dst.data, elements);
}

static void translate_case(uint64_t elements)
{
    const uint64_t flags = maybe(DAX_ONES_INDEX) | maybe(DAX_INVERT);
    dax_vec_t src = random_source(elements, 3), dst = output_for_bits(flags, elements);
    const unsigned width = bits_in(&src), used = 1 + random_below(width < 22 ? width : 22);
    dax_vec_t *bitmap = BITS(other, 1 << used, 1);

    for (uint64_t i = 0; i < elements; i++) {
        put_bits(src.data, src.offset + i * width, width - used, 0);
        put_bits(other, element(&src, i), 1, random_below(2));
    }
    for (uint64_t i = 0; i < elements; i++)
        expect_bit(flags, &dst, i, element(bitmap, element(&src, i)));
    check("translate", EITHER_WAY(dax_translate, flags, &src, &dst, bitmap, used), dst.data,
          elements);
}

static void logic_case(uint64_t elements)
{
    /* The output for inputs 00, 01, 10 and 11. */
    static const bool truth[][4] = {{0, 0, 0, 1}, {0, 1, 1, 1}, {0, 1, 1, 0}};
    const unsigned which = random_below(3);
    const uint64_t flags = maybe(DAX_ONES_INDEX) | maybe(DAX_INVERT) | maybe(DAX_INVERT_SRC);
    dax_vec_t a = random_vector(input, DAX_BITS, 1, elements);
    dax_vec_t b = random_vector(other, DAX_BITS, 1, elements);
    dax_vec_t dst = output_for_bits(flags, elements);

    for (uint64_t i = 0; i < elements; i++) {
        const bool second = flags & DAX_INVERT_SRC ? !element(&b, i) : element(&b, i);

        expect_bit(flags, &dst, i, truth[which][element(&a, i) * 2 + second]);
    }
    if (which == 0)
        check("and", EITHER_WAY(dax_and, flags, &a, &b, &dst), dst.data, elements);
    else if (which == 1)
        check("or", EITHER_WAY(dax_or, flags, &a, &b, &dst), dst.data, elements);
    else
        check("xor", EITHER_WAY(dax_xor, flags, &a, &b, &dst), dst.data, elements);
}

static void expect_resized(uint64_t flags, const dax_vec_t *src, uint64_t index, unsigned to)
{
    const wide value = element(src, index);
    const unsigned from = (bits_in(src) + 7) / 8, padding = to > from ? to - from : 0;

    if (!(flags & DAX_PAD_RIGHT))
        expect(0, padding * 8);
    for (unsigned byte = 0; byte < to - padding; byte++)
        expect(value >> 8 * (from - 1 - byte), 8);
    if (flags & DAX_PAD_RIGHT)
        expect(0, padding * 8);
    expected_count++;
}

static void extract_case(uint64_t elements)
{
    const uint64_t flags = maybe(DAX_PAD_RIGHT);
    dax_vec_t src = random_source(elements, 16);
    dax_vec_t *dst = BYTES(output + maybe(64), elements, 1 << random_below(5));

    for (uint64_t i = 0; i < elements; i++)
        expect_resized(flags, &src, i, dst->elem_width);
    check("extract", EITHER_WAY(dax_extract, flags, &src, dst), dst->data, elements);
}

static void select_case(uint64_t elements)
{
    const uint64_t flags = maybe(DAX_PAD_RIGHT);
    dax_vec_t src = random_source(elements, 16);
    dax_vec_t mask = random_vector(other, DAX_BITS, 1, elements + maybe(9));
    dax_vec_t *dst = BYTES(output + maybe(64), elements, 1 << random_below(5));

    for (uint64_t i = 0; i < elements; i++)
        if (element(&mask, i))
            expect_resized(flags, &src, i, dst->elem_width);
    if (random_below(2))
        dst->elements = expected_count;
    check("select", EITHER_WAY(dax_select, flags, &src, dst, &mask), dst->data, elements);
}

static void copy_case(uint64_t elements)
{
    dax_vec_t src = random_vector(input, DAX_BYTES, 1, elements);
    uint8_t *dst = output + maybe(random_below(200));

    for (uint64_t i = 0; i < elements; i++)
        expect(element(&src, i), 8);
    check("copy", EITHER_WAY(dax_copy, 0, src.data, dst, elements), dst, elements);
}

static void fill_case(uint64_t elements)
{
    const uint64_t value = random_bits();
    const unsigned width = 1 << random_below(4);
    uint8_t *dst = output + maybe(random_below(200));

    for (uint64_t i = 0; i < elements; i++)
        expect(value, width * 8);
    check("fill", EITHER_WAY(dax_fill, 0, value, dst, elements, width), dst, elements);
}

#define AGREES(command)                      \
    TEST(command##_agrees_with_a_plain_loop) \
    {                                        \
        repeat(command##_case);              \
    }
AGREES(scan_value)
AGREES(scan_range)
AGREES(translate)
AGREES(logic)
AGREES(extract)
AGREES(select)
AGREES(copy)
AGREES(fill)

RUN(DAX_TEST(scan_value_agrees_with_a_plain_loop), DAX_TEST(scan_range_agrees_with_a_plain_loop),
    DAX_TEST(translate_agrees_with_a_plain_loop), DAX_TEST(logic_agrees_with_a_plain_loop),
    DAX_TEST(extract_agrees_with_a_plain_loop), DAX_TEST(select_agrees_with_a_plain_loop),
    DAX_TEST(copy_agrees_with_a_plain_loop), DAX_TEST(fill_agrees_with_a_plain_loop))
