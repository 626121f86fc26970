// SPDX-License-Identifier: MIT
/* The quick ways of printing numbers and messages, against the C library's. */
#include "shared/settings/quantities.h"
#include "tool/format/message.h"
#include "tool/reader/frame.h"

#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

#define ROUNDS 20000

static struct text out;

static void assert_printed(const char *expected)
{
    assert_string_equal(text_string(&out), expected);
    out.length = 0;
}

/* Of every length, and often next to a power of ten. */
static uint64_t any_integer(void)
{
    uint64_t power = 1;

    for (uint64_t digits = random_below(20); digits; digits--)
        power *= 10;
    return random_below(4) ? random_bits() >> random_below(64) : power - random_below(2);
}

/* Ties between two roundings among them. */
static double any_real(void)
{
    uint64_t bits = random_bits();
    double real;

    memcpy(&real, &bits, sizeof real);
    return random_below(4) == 0 ? real
                                : (double)(int64_t)any_integer() / (random_below(2) ? 1024.0 : 1e6);
}

TEST(integers_are_printed_as_printf_does)
{
    char expected[64];

    for (int i = 0; i < ROUNDS; i++) {
        uint64_t number = any_integer();

        snprintf(expected, sizeof expected, "%" PRIu64 " %" PRIx64 " %" PRIu64 ".%09u", number,
                 number, number / 1000000000, (unsigned)(number % 1000000000));
        text_add_unsigned(&out, number);
        text_add_char(&out, ' ');
        text_add_hex_number(&out, number);
        text_add_char(&out, ' ');
        text_add_exact_moment(&out, number);

        struct amount_of_time amount;

        assert_true(parse_amount_of_time(strrchr(expected, ' ') + 1, 0, &amount));
        assert_int_equal(amount.ns, number);
        assert_printed(expected);
    }
}

TEST(reals_read_back_the_same)
{
    for (int i = 0; i < ROUNDS; i++) {
        double real = any_real();

        text_add_real(&out, real);
        assert_true(strtod(text_string(&out), NULL) == real || real != real);
        out.length = 0;
    }
    text_add_real(&out, 0.1);
    assert_printed("0.1");
    text_add_real(&out, -3);
    assert_printed("-3.0");
}

TEST(only_printable_ascii_is_plain)
{
    char text[56];

    assert_true(is_plain_text("\n", 0));
    for (int i = 0; i < ROUNDS; i++) {
        size_t length = 1 + random_below(sizeof text);
        uint8_t odd = (uint8_t)random_bits();

        for (size_t at = 0; at < length; at++)
            text[at] = (char)(' ' + random_below(95));
        text[random_below(length)] = (char)odd;
        assert_int_equal(is_plain_text(text, length), odd >= ' ' && odd <= '~');
        assert_int_equal(is_plain_without(text, length, ',', '"'), odd >= ' ' && odd <= '~' &&
                                                                       !memchr(text, ',', length) &&
                                                                       !memchr(text, '"', length));
    }
}

TEST(a_plan_prints_what_printf_does)
{
    static const char *const texts[] = {"%ld %d %f %p", "%lu %5u %.0f %p", "%020lx %x %.9f %p",
                                        "%12ld %08x %.3f%% %p", "%#lx %hhd %8.2f %20p"};
    struct message_plans plans = {0};
    struct format *formats[COUNT_OF(texts)];
    char expected[512];

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        formats[i] = format_of_point(&(struct point){POINT_LOG, 3, 0, "test", "", texts[i]}, i + 1);
    for (size_t i = 0; i < ROUNDS; i++) {
        struct __attribute__((packed)) {
            struct common_fields common;
            uint64_t wide;
            uint32_t narrow;
            double real;
            uint64_t pointer;
        } payload = {{0}, any_integer(), (uint32_t)any_integer(), any_real(), any_integer()};
        const struct format *format = formats[i % COUNT_OF(texts)];

        snprintf(expected, sizeof expected, format->point.format, payload.wide, payload.narrow,
                 payload.real, (void *)payload.pointer);
        render_planned_message(&out, message_plan_for(&plans, format),
                               &(struct event){.size = sizeof payload,
                                               .payload = (uint8_t *)&payload,
                                               .format = format});
        assert_printed(expected);
    }
    message_plans_free(&plans);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(formats[i]);
}

#define LONG_TYPE "std::map<std::basic_string<char>, std::vector<float, std::allocator<float> > >"

static void assert_frame_reads(const char *function, const char *expected)
{
    struct frame frame = {
        .function = (char *)function, .file = "src/a.h", .line = 1, .module = "a"};

    frame_describe(&frame);
    assert_string_equal(frame.text, expected);
    free(frame.text);
}

TEST(only_long_frames_are_shortened)
{
    assert_frame_reads("run<float>", "run<float> (a.h:1)");
    assert_frame_reads("call<" LONG_TYPE " >", "call<...> (a.h:1)");
    assert_frame_reads("operator<(" LONG_TYPE ")", "operator<(" LONG_TYPE ") (a.h:1)");
}

RUN(cmocka_unit_test(only_long_frames_are_shortened),
    cmocka_unit_test(integers_are_printed_as_printf_does),
    cmocka_unit_test(reals_read_back_the_same), cmocka_unit_test(only_printable_ascii_is_plain),
    cmocka_unit_test(a_plan_prints_what_printf_does))
