// SPDX-License-Identifier: MIT
#include "unit.h"

#include "collect/spool.h"
#include "tracedat/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RINGS 3
#define CHUNKS 200

static uint64_t replayed;

/* One event, whose time is the page's number. */
static struct page numbered_page(uint64_t number)
{
    struct page page = {.timestamp = number};
    const uint32_t record[] = {2, 16, 0};

    memcpy(page.data, record, sizeof record);
    page_seal(&page, sizeof record, 0);
    return page;
}

static bool check_replayed(void *context, uint32_t ring, const struct page *pages, size_t count)
{
    (void)context;
    assert_int_equal(ring, replayed % RINGS);
    assert_int_equal(count, 1);
    assert_int_equal(pages->timestamp, replayed++);
    return true;
}

TEST(plain_and_compressed_chunks_keep_their_order)
{
    static struct formats formats;
    char path[] = "/tmp/flyrec-unit-XXXXXX", spool_path[64];
    int fd = mkstemp(path);
    struct text none = {0};
    struct spool spool;
    struct error error;
    uint64_t expected = 0;

    snprintf(spool_path, sizeof spool_path, "%s.spool", path);
    assert_true(formats_add(&formats, "test", string_span("name: tick\nID: 16\n")));
    assert_true(spool_create(&spool, spool_path, 7, &error));
    for (uint64_t i = 0; i < CHUNKS; i++) {
        struct page page = numbered_page(i);

        spool.last_chunk = random_below(2) ? clock_ns(CLOCK_MONOTONIC) : 0;
        assert_true(spool_add(&spool, i % RINGS, false, &page, 1));
    }
    assert_true(spool.has_plain);
    assert_true(spool_join(&spool, (struct trace_head){&formats, &none, &none}, fd));

    struct trace *trace = trace_open(path, &error);

    assert_non_null(trace);
    for (const struct event *event; (event = trace_next(trace)); expected++) {
        assert_int_equal(event->time, expected);
        assert_int_equal(event->stream, expected % RINGS);
    }
    assert_int_equal(expected, CHUNKS);
    assert_false(spool_replay(spool_path, 8, check_replayed, NULL));
    assert_true(spool_replay(spool_path, 7, check_replayed, NULL));
    assert_int_equal(replayed, CHUNKS);
    trace_close(trace);
    spool_close(&spool);
    formats_free(&formats);
    close(fd);
    unlink(path);
    unlink(spool_path);
}

RUN(cmocka_unit_test(plain_and_compressed_chunks_keep_their_order))
