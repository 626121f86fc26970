// SPDX-License-Identifier: MIT
/* What the public headers compile into programs. The numbers are those of release 0.1.0. */
#include "unit.h"

#include <flyrec/command.h>
#include <flyrec/flyrec.h>
#include <stdio.h>

#define MEMBER(type, member, offset, size)                 \
    do {                                                   \
        assert_int_equal(offsetof(type, member), offset);  \
        assert_int_equal(sizeof((type *)0)->member, size); \
    } while (0)

TEST(channels_spans_and_sites_keep_their_layouts)
{
    assert_int_equal(sizeof(flyrec_channel), 48);
    MEMBER(flyrec_channel, shared_, 0, 8); // NOLINT(bugprone-sizeof-expression)
    MEMBER(flyrec_channel, limit_, 8, 8);
    MEMBER(flyrec_channel, unattached_, 16, 4);
    MEMBER(flyrec_channel, level_, 20, 4);
    MEMBER(flyrec_channel, name_, 24, 8);
    MEMBER(flyrec_channel, sub_buffer_size_, 32, 8);
    MEMBER(flyrec_channel, sub_buffer_count_, 40, 8);

    assert_int_equal(sizeof(flyrec_span), 32);
    MEMBER(flyrec_span, channel_, 0, 8); // NOLINT(bugprone-sizeof-expression)
    MEMBER(flyrec_span, point_, 8, 8);
    MEMBER(flyrec_span, begin_ns_, 16, 8);
    MEMBER(flyrec_span, level_, 24, 4);

    assert_int_equal(sizeof(struct flyrec_site), 32);
    MEMBER(struct flyrec_site, write, 0, 8);
    MEMBER(struct flyrec_site, point, 8, 8);
    MEMBER(struct flyrec_site, file, 16, 8);
    MEMBER(struct flyrec_site, line, 24, 4);
    MEMBER(struct flyrec_site, kind, 28, 2);
    MEMBER(struct flyrec_site, format_is_constant, 30, 2);
}

TEST(providers_and_results_keep_their_layouts)
{
    assert_int_equal(sizeof(struct flyrec_provider), 24);
    MEMBER(struct flyrec_provider, name, 0, 8);
    MEMBER(struct flyrec_provider, commands, 8, 8);
    MEMBER(struct flyrec_provider, command_count, 16, 4);
    MEMBER(struct flyrec_provider, recording, 20, 4);

    assert_int_equal(sizeof(struct flyrec_result), 16);
    MEMBER(struct flyrec_result, status, 0, 4);
    MEMBER(struct flyrec_result, reserved, 4, 4);
    MEMBER(struct flyrec_result, count, 8, 8);
}

/* These three carry their size, so they may gain members at the end. */
TEST(sized_structs_keep_their_released_members)
{
    MEMBER(struct flyrec_channel_options, size, 0, 8);
    MEMBER(struct flyrec_channel_options, sub_buffer_size, 8, 8);
    MEMBER(struct flyrec_channel_options, sub_buffer_count, 16, 8);
    MEMBER(struct flyrec_channel_options, level, 24, 4);
    MEMBER(struct flyrec_channel_options, reserved, 28, 4);

    MEMBER(struct flyrec_performance, frequency, 0, 8);
    MEMBER(struct flyrec_performance, cycles, 8, 8);
    MEMBER(struct flyrec_performance, cross, 16, 4);
    MEMBER(struct flyrec_performance, emulate, 20, 4);
    MEMBER(struct flyrec_performance, nomap, 24, 4);
    MEMBER(struct flyrec_performance, copy, 28, 4);
    MEMBER(struct flyrec_performance, retry, 32, 4);
    MEMBER(struct flyrec_performance, split, 36, 4);
    MEMBER(struct flyrec_performance, unzip, 40, 4);
    MEMBER(struct flyrec_performance, size, 44, 4);
    MEMBER(struct flyrec_performance, elements, 48, 8);
    MEMBER(struct flyrec_performance, bytes, 56, 8);
    MEMBER(struct flyrec_performance, device_ns, 64, 8);
    MEMBER(struct flyrec_performance, queue_ns, 72, 8);
    MEMBER(struct flyrec_performance, latency_ns, 80, 8);

    MEMBER(struct flyrec_request, major, 0, 1);
    MEMBER(struct flyrec_request, minor, 1, 1);
    MEMBER(struct flyrec_request, kind, 2, 2);
    MEMBER(struct flyrec_request, size, 4, 4);
    MEMBER(struct flyrec_request, context, 8, 8);
    MEMBER(struct flyrec_request, queue, 16, 8);
    MEMBER(struct flyrec_request, udata, 24, 8);
    MEMBER(struct flyrec_request, elements, 32, 8);
    MEMBER(struct flyrec_request, bytes, 40, 8);
    MEMBER(struct flyrec_request, api, 48, 4);
    MEMBER(struct flyrec_request, buffer_count, 52, 4);
    MEMBER(struct flyrec_request, buffers, 56, 128);
    MEMBER(struct flyrec_request, function, 184, 48);
    MEMBER(struct flyrec_request, kernel, 232, 256);
    MEMBER(struct flyrec_request, caller, 488, 8);
}

TEST(the_version_macros_give_the_projects_version)
{
    char version[32];

    snprintf(version, sizeof version, "%d.%d.%d", FLYREC_VERSION_MAJOR, FLYREC_VERSION_MINOR,
             FLYREC_VERSION_PATCH);
    assert_string_equal(version, FLYREC_VERSION);
}

RUN(cmocka_unit_test(channels_spans_and_sites_keep_their_layouts),
    cmocka_unit_test(providers_and_results_keep_their_layouts),
    cmocka_unit_test(sized_structs_keep_their_released_members),
    cmocka_unit_test(the_version_macros_give_the_projects_version))
