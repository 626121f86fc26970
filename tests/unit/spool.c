// SPDX-License-Identifier: MIT
#include "unit.h"

#include "tool/collect/spool.h"
#include "tracedat/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RINGS 3
#define PAGES 3000

static uint64_t replayed;
static uint8_t ring_of[PAGES];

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
    assert_in_range(count, 1, BATCH_PAGES);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(ring, ring_of[replayed]);
        assert_int_equal(pages[i].timestamp, replayed++);
    }
    return true;
}

TEST(chunks_keep_their_order)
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
    for (uint64_t first = 0, count, turn = 0; first < PAGES; first += count, turn++) {
        static struct page pages[SPOOL_MAX_PAGES];

        count = min_u64(1 + random_below(random_below(4) ? 3 : SPOOL_MAX_PAGES), PAGES - first);
        for (uint64_t i = 0; i < count; i++)
            pages[i] = numbered_page(first + i);
        memset(ring_of + first, turn % RINGS, count);
        assert_true(spool_add(&spool, turn % RINGS, false, pages, count));
    }
    assert_true(
        spool_join(&spool, (struct trace_head){&formats, &none, &(struct metadata){{0}}}, fd));

    struct trace *trace = trace_open(path, &error);

    assert_non_null(trace);
    for (const struct event *event; (event = trace_next(trace)); expected++) {
        assert_int_equal(event->time, expected);
        assert_int_equal(event->stream, ring_of[expected]);
    }
    assert_int_equal(expected, PAGES);
    assert_false(spool_replay(spool_path, 8, check_replayed, NULL));
    assert_true(spool_replay(spool_path, 7, check_replayed, NULL));
    assert_int_equal(replayed, PAGES);
    trace_close(trace);
    spool_close(&spool);
    formats_free(&formats);
    close(fd);
    unlink(path);
    unlink(spool_path);
}

TEST(a_plain_chunk_of_an_older_spool_is_replayed)
{
    char path[] = "/tmp/flyrec-unit-XXXXXX";
    const struct page page = numbered_page(0);
    const uint32_t entry[] = {2, 0, PAGE_BYTES};
    const uint64_t version = 1;
    struct spool spool;
    struct error error;

    close(mkstemp(path));
    unlink(path);
    assert_true(spool_create(&spool, path, 7, &error));
    assert_int_equal(pwrite(spool.fd, &version, sizeof version, 8), sizeof version);
    assert_int_equal(write(spool.fd, entry, sizeof entry), sizeof entry);
    assert_int_equal(write(spool.fd, &page, sizeof page), sizeof page);
    replayed = 0;
    ring_of[0] = 2;
    assert_true(spool_replay(path, 7, check_replayed, NULL));
    assert_int_equal(replayed, 1);
    spool_close(&spool);
    unlink(path);
}

static struct page batch[BATCH_PAGES];

static bool count_unchanged(void *chunks, uint32_t ring, const struct page *pages, size_t count)
{
    assert_int_equal(ring, 0);
    assert_int_equal(count, BATCH_PAGES);
    assert_true(memcmp(pages, batch, sizeof batch) == 0);
    ++*(size_t *)chunks;
    return true;
}

static void flip_bit(int fd, uint64_t bit)
{
    uint8_t byte = 0;

    assert_int_equal(pread(fd, &byte, 1, (off_t)(bit / 8)), 1);
    byte ^= (uint8_t)(1 << bit % 8);
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)(bit / 8)), 1);
}

/* The events that a reader gets from the spool's trace. */
static uint64_t events_after_join(struct spool *spool, const struct formats *formats)
{
    char path[] = "/tmp/flyrec-unit-XXXXXX";
    int fd = mkstemp(path);
    struct error error;
    uint64_t events = 0;

    assert_true(spool_join(
        spool, (struct trace_head){formats, &(struct text){0}, &(struct metadata){{0}}}, fd));

    struct trace *trace = trace_open(path, &error);

    assert_non_null(trace);
    while (trace_next(trace))
        events++;
    trace_close(trace);
    close(fd);
    unlink(path);
    return events;
}

/* There are enough chunks for the last to be the matcher's, whose frames have no checksum. */
TEST(a_damaged_chunk_is_neither_replayed_nor_passed_on_as_sound)
{
    enum {
        CHUNKS = 10
    };
    static struct formats formats;
    char path[] = "/tmp/flyrec-unit-XXXXXX";
    struct spool spool;
    struct error error;
    uint64_t last = 0;

    close(mkstemp(path));
    unlink(path);
    assert_true(formats_add(&formats, "test", string_span("name: tick\nID: 16\n")));
    assert_true(spool_create(&spool, path, 7, &error));
    for (size_t i = 0; i < BATCH_PAGES; i++) {
        batch[i] = numbered_page(1);
        for (size_t k = 0; k < 200; k++)
            batch[i].data[100 + k] = (uint8_t)random_bits();
    }
    for (int i = 0; i < CHUNKS; i++) {
        last = spool.bytes;
        assert_true(spool_add(&spool, 0, false, batch, BATCH_PAGES));
    }
    for (uint64_t round = 0; round < 100; round++) {
        uint64_t bit = 8 * last + random_below(8 * (round % 2 ? 16 : spool.bytes - last));
        size_t chunks = 0;

        flip_bit(spool.fd, bit);
        assert_true(spool_replay(path, 7, count_unchanged, &chunks));
        assert_int_equal(chunks, CHUNKS - 1);
        flip_bit(spool.fd, bit);
    }
    flip_bit(spool.fd, 8 * (last + spool.bytes) / 2);
    assert_int_equal(events_after_join(&spool, &formats), (CHUNKS - 1) * BATCH_PAGES);
    spool_close(&spool);
    formats_free(&formats);
    unlink(path);
}

RUN(cmocka_unit_test(chunks_keep_their_order),
    cmocka_unit_test(a_damaged_chunk_is_neither_replayed_nor_passed_on_as_sound),
    cmocka_unit_test(a_plain_chunk_of_an_older_spool_is_replayed))
