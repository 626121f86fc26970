// SPDX-License-Identifier: MIT
/* Keys that are made of two small numbers differ when those are swapped. */
#include "tool/analysis/stat/statistics.h"
#include "tool/reader/sites.h"
#include "tracedat/point_format.h"

#include "unit.h"

#include <stdlib.h>

static void add_request_end(struct device_statistics *statistics, unsigned kind, uint32_t stream,
                            uint64_t request)
{
    struct point point = device_point(kind, "k.cl", 1, "%llu");
    struct format *format = format_of_point(&point, 0);
    uint8_t payload[DEVICE_PAYLOAD_MAX] = {0};
    struct event event = {
        .stream = stream, .size = format->min_size, .payload = payload, .format = format};

    device_payload_fill(payload, format, &(struct device_origin){0},
                        &(struct slot_record){.values = {request}});
    devices_add_point(statistics, &(struct catalog){0}, &event);
    free(format);
}

TEST(a_drain_ends_no_request_of_another_stream)
{
    struct device_statistics statistics = {0};

    add_request_end(&statistics, FLYREC_KIND_SUBMIT_END, 1, 2);
    add_request_end(&statistics, FLYREC_KIND_DRAIN_END, 2, 1);

    const struct device_totals *totals = string_map_get(&statistics.kernels, "");

    assert_int_equal(totals->classes[CLASS_OF_REQUESTS].ended, 0);
    add_request_end(&statistics, FLYREC_KIND_DRAIN_END, 1, 2);
    assert_int_equal(totals->classes[CLASS_OF_REQUESTS].ended, 1);
    devices_free(&statistics);
}

TEST(a_site_without_a_line_has_a_key_to_go_on_from)
{
    struct sites sites = {0};

    assert_int_not_equal(hash_number(sites_key(&sites, 1), 2),
                         hash_number(sites_key(&sites, 2), 1));
}

RUN(cmocka_unit_test(a_drain_ends_no_request_of_another_stream),
    cmocka_unit_test(a_site_without_a_line_has_a_key_to_go_on_from))
