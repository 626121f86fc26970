// SPDX-License-Identifier: MIT
/* Rings as flyrec.ko has them, copied at random moments, must come out whole or counted. */
#include "unit.h"

#include "shared/ring/writer.h"
#include "tool/collect/kernel/streams.h"
#include "tracedat/point_format.h"

#include <stdlib.h>

#define RING_PAGES 4
#define CPUS 2
#define RINGS (CPUS * KERNEL_RINGS_PER_CPU)
#define TRACES 2
#define POINT_ID 1
#define POINT_TEXT "file\0%u %u %u"

struct fields {
    struct common_fields common;
    uint32_t trace, ring, number;
};

static struct written_ring {
    struct page pages[RING_PAGES];
    struct page_pool pool;
    struct ring ring;
    struct ring_writer writer;
    uint64_t copied; /* the sequence of the last page that was */
    uint32_t last_read;
} rings[TRACES][RINGS];

static struct kernel_load load;
static struct kernel_streams streams;
static struct formats formats;
static uint64_t now, written, read, lost, last_time[CPUS];

static const struct format *add_point(void *owner, const struct point *point)
{
    (void)owner;
    formats_keep(&formats, format_of_point(point, formats.highest + FIRST_INTERNED_TYPE));
    return formats.by_id[formats.highest];
}

static void start(void)
{
    struct page page = {.trailer.kind = KERNEL_PAGE_FORMATS};
    struct kernel_point *point = (void *)(page.data + POINT_ID * KERNEL_POINT_UNIT);

    memset(rings, 0, sizeof rings);
    memset(last_time, 0, sizeof last_time);
    now = written = read = lost = 0;
    load = (struct kernel_load){0};
    streams = (struct kernel_streams){&load, .add_point = add_point};
    point->size = sizeof *point + sizeof POINT_TEXT;
    memcpy(point->text, POINT_TEXT, sizeof POINT_TEXT);
    point->check = kernel_point_check(point);
    kernel_load_add(&load, &page);
    for (uint32_t i = 0; i < TRACES * RINGS; i++) {
        struct written_ring *each = &rings[i / RINGS][i % RINGS];

        each->pool = (struct page_pool){each->pages, RING_PAGES};
        ring_create_whole(&each->ring, &each->pool, &(struct page_trailer){.ring = i % RINGS});
        ring_adopt(&each->writer, &each->ring, &each->pool);
    }
}

static void write_event(uint32_t trace, uint32_t ring)
{
    struct ring_writer *writer = &rings[trace][ring].writer;
    struct fields fields = {{POINT_ID, .preempt_count = (uint8_t)random_below(8)},
                            trace,
                            ring,
                            (uint32_t)writer->offered + 1};

    now += 1 + random_below(random_below(50) ? 100 : 1u << 29);

    void *payload = ring_reserve(writer, now, sizeof fields);

    if (!payload) {
        ring_turn(writer, now, &(struct page_owner){trace, .name = {(char)('a' + trace)}});
        payload = ring_reserve(writer, now, sizeof fields);
    }
    memcpy(payload, &fields, sizeof fields);
    ring_commit(writer);
    written++;
}

/* As the file "pages" does: the last page again, and those after it that are still there. */
static void sweep(void)
{
    for (uint32_t i = 0; i < TRACES * RINGS; i++) {
        struct written_ring *each = &rings[i / RINGS][i % RINGS];

        for (size_t k = 0; k < RING_PAGES; k++)
            if (each->pages[k].trailer.sequence >= max_u64(each->copied, 1))
                kernel_load_add(&load, &each->pages[k]);
        each->copied = each->writer.sequence;
    }
    kernel_streams_refresh(&streams);
}

static void check_page(size_t cpu, const struct page *page)
{
    struct page_cursor cursor;
    struct record record;
    struct fields fields;

    lost += page_lost(page);
    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record); read++) {
        const struct format *format = record_format(&formats, &record);

        assert_non_null(format);
        memcpy(&fields, record.payload, sizeof fields);
        assert_int_equal(format->system[0], 'a' + fields.trace);
        assert_int_equal(fields.ring / KERNEL_RINGS_PER_CPU, cpu);
        assert_true(record.time > last_time[cpu]);
        assert_true(fields.number > rings[fields.trace][fields.ring].last_read);
        last_time[cpu] = record.time;
        rings[fields.trace][fields.ring].last_read = fields.number;
    }
    assert_false(cursor.damaged);
}

static void read_some(uint64_t most, bool is_last)
{
    struct page page;

    for (size_t cpu = 0; cpu < streams.cpu_count; cpu++)
        for (uint64_t i = 0;
             i < most && kernel_streams_read(&streams, cpu, random_below(2), is_last, &page); i++)
            check_page(cpu, &page);
}

static void run(uint64_t longest_burst)
{
    start();
    for (int round = 0; round < 300; round++) {
        uint32_t trace = (uint32_t)random_below(TRACES), ring = (uint32_t)random_below(RINGS);

        for (uint64_t i = random_below(longest_burst); i > 0; i--)
            write_event(random_below(4) ? trace : (uint32_t)random_below(TRACES), ring);
        sweep();
        streams.until = now - min_u64(now, random_below(2000));
        read_some(random_below(4), false);
    }
    read_some(UINT64_MAX, true);
    assert_int_equal(read + lost, written);
    assert_int_equal(streams.cursors.overwritten, lost);
    assert_int_equal(streams.cursors.damaged_pages, 0);
    for (uint32_t i = 0; i < TRACES * RINGS; i++)
        assert_int_equal(rings[i / RINGS][i % RINGS].last_read,
                         rings[i / RINGS][i % RINGS].writer.offered);
    kernel_streams_free(&streams);
    kernel_load_free(&load);
    formats_free(&formats);
    memset(&formats, 0, sizeof formats);
}

TEST(a_reader_that_keeps_up_gets_everything_once)
{
    run(400);
    assert_int_equal(lost, 0);
}

TEST(what_is_overwritten_between_sweeps_is_counted)
{
    run(2000);
    assert_true(lost > 0);
}

TEST(a_time_in_the_log_lies_on_the_line_between_its_two_samples)
{
    for (int round = 0; round < 20000; round++) {
        uint64_t start = random_below(1ull << 55),
                 span = 1 + random_below(1ull << random_below(55));
        int64_t lead = (int64_t)random_below(1ull << 40) - (1ll << 39);
        int64_t change = (int64_t)random_below(span / 500 + 1) - (int64_t)(span / 1000);
        uint64_t time = start + random_below(span + 1);
        const struct kernel_log_clock clock = {
            .count = 2,
            .samples = {{.time = start, .lead = lead},
                        {.time = start + span, .lead = lead + change}}};
        int64_t moved = kernel_log_time(&clock, time) - (int64_t)time - lead;
        int64_t exact = (int64_t)((long double)change * (time - start) / span);

        assert_in_range(llabs(moved - exact), 0, 1 + (llabs(change) >> 30));
        assert_int_equal(kernel_log_time(&clock, start / 2), (int64_t)(start / 2) + lead);
        assert_int_equal(kernel_log_time(&clock, start + 2 * span),
                         (int64_t)(start + 2 * span) + lead + change);
    }
}

RUN(cmocka_unit_test(a_time_in_the_log_lies_on_the_line_between_its_two_samples),
    cmocka_unit_test(a_reader_that_keeps_up_gets_everything_once),
    cmocka_unit_test(what_is_overwritten_between_sweeps_is_counted))
