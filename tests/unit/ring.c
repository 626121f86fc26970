// SPDX-License-Identifier: MIT
#include "unit.h"

#include "shared/ring/reader.h"
#include "shared/ring/writer.h"

#include <pthread.h>
#include <string.h>

#define POOL_PAGES 16

static struct page pages[POOL_PAGES];
static const struct page_pool pool = {pages, POOL_PAGES};
static const struct page_owner owner = {1, 2, 3, "test"};
static struct ring ring;
static struct ring_writer writer;
static struct ring_reader reader;
static uint32_t pages_used;
static uint64_t next_expected, received;

/* Everything about an event follows from its number, so the reader can check all of it. */
static uint64_t time_of(uint64_t number)
{
    return 1000 + number * 7 + (number / 50 << 28);
}

static uint32_t size_of(uint64_t number)
{
    return number % 97 == 0 ? RECORD_PAYLOAD_MAX : (uint32_t)(8 + number * 2654435761u % 60 * 4);
}

static void start(void)
{
    memset(pages, 0, sizeof pages);
    ring = (struct ring){0};
    ring_create(&ring, &pool, 0, &(struct page_trailer){.arena = 9});
    ring_adopt(&writer, &ring, &pool);
    ring_reader_start(&reader, &ring, &pool);
    pages_used = 2;
    next_expected = received = 0;
}

static void write_next(bool overwrite)
{
    uint64_t number = writer.offered;
    uint8_t *payload = ring_reserve(&writer, time_of(number), size_of(number));

    if (!payload) {
        if (!ring_can_turn(&writer) && pages_used < POOL_PAGES && number % 3 == 0)
            ring_grow(&writer, pages_used++);
        if (!ring_can_turn(&writer) && !overwrite) {
            ring_drop(&writer, time_of(number));
            return;
        }
        ring_turn(&writer, time_of(number), &owner);
        payload = ring_reserve(&writer, time_of(number), size_of(number));
    }
    memset(payload, (int)number, size_of(number));
    memcpy(payload, &number, sizeof number);
    ring_commit(&writer);
}

static bool read_and_check(enum ring_reach reach)
{
    struct page_cursor cursor;
    struct record record;
    struct page page;

    if (!ring_read(&reader, reach, &page))
        return false;
    next_expected += page_lost(&page);
    for (page_cursor_start(&cursor, &page); page_cursor_next(&cursor, &record); next_expected++) {
        assert_memory_equal(record.payload, &next_expected, sizeof next_expected);
        assert_int_equal(record.time, time_of(next_expected));
        assert_int_equal(record.size, size_of(next_expected));
        assert_true(record.size == 8 || record.payload[record.size - 1] == (uint8_t)next_expected);
        received++;
    }
    assert_false(cursor.damaged);
    ring_release(&reader);
    return true;
}

static void check_the_rest(void)
{
    while (read_and_check(RING_EVERYTHING))
        continue;
    assert_int_equal(next_expected + ring_lost_at_end(&reader), writer.offered);
    assert_in_range(received, 1, writer.offered);
}

TEST(every_event_is_read_or_counted_in_any_interleaving)
{
    for (int round = 0; round < 200; round++) {
        start();
        for (int step = 0; step < 40; step++) {
            for (uint64_t n = random_below(300); n > 0; n--)
                write_next(round % 2);
            for (uint64_t n = random_below(8); n > 0; n--)
                read_and_check(random_below(2) ? RING_EVERYTHING : RING_CLOSED_PAGES);
            if (random_below(10) == 0)
                ring_adopt(&writer, &ring, &pool);
        }
        check_the_rest();
    }
}

static bool writing;

static void *overwrite_flat_out(void *unused)
{
    for (int i = 0; i < 1000000; i++)
        write_next(true);
    __atomic_store_n(&writing, false, __ATOMIC_RELEASE);
    return unused;
}

TEST(a_page_that_is_overwritten_while_it_is_read_is_never_torn)
{
    pthread_t thread;

    start();
    writing = true;
    assert_int_equal(pthread_create(&thread, NULL, overwrite_flat_out, NULL), 0);
    while (__atomic_load_n(&writing, __ATOMIC_ACQUIRE))
        read_and_check(RING_EVERYTHING);
    pthread_join(thread, NULL);
    check_the_rest();
}

TEST(a_writer_that_died_before_its_commit_leaves_a_sound_ring)
{
    start();
    write_next(false);
    write_next(false);
    memset(ring_reserve(&writer, time_of(2), 64), 0xff, 64);
    ring.page = 0; /* as if it had died inside the last turn too */
    ring_adopt(&writer, &ring, &pool);
    assert_int_equal(writer.offered, 2);
    assert_true(read_and_check(RING_CLOSED_PAGES));
    write_next(false);
    check_the_rest();
    assert_int_equal(received, 3);
}

TEST(scribbling_cannot_trap_the_reader)
{
    struct page page;

    for (int round = 0; round < 300; round++) {
        int pages_read = 0;

        start();
        for (int i = 0; i < 500; i++)
            write_next(true);
        for (int i = 0; i < 20; i++) {
            uint8_t *victim = (uint8_t *)&pages[random_below(POOL_PAGES)];

            victim[(PAGE_BYTES - 80 + random_below(120)) % PAGE_BYTES] = (uint8_t)random_bits();
        }
        while (ring_read(&reader, RING_EVERYTHING, &page))
            assert_in_range(++pages_read, 1, 4 * POOL_PAGES);
    }
}

RUN(cmocka_unit_test(every_event_is_read_or_counted_in_any_interleaving),
    cmocka_unit_test(a_page_that_is_overwritten_while_it_is_read_is_never_torn),
    cmocka_unit_test(a_writer_that_died_before_its_commit_leaves_a_sound_ring),
    cmocka_unit_test(scribbling_cannot_trap_the_reader))
