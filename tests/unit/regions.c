// SPDX-License-Identifier: MIT
/* The device's writer against the host's reader, and the ways to a format. */
#include "unit.h"

static __thread unsigned item;

#define FLYREC_DEVICE_TRACE
#define FLYREC_ITEM() item
#include "shared/base/sha256.h"
#include "shared/code/source/points.h"
#include "util/text.h"

#include <nettle/sha2.h>
#include <pthread.h>
#include <stdlib.h>

#define WRITERS 4
#define RECORDS 100000

static struct device_region start_region(size_t bytes)
{
    struct device_region region = region_plan(bytes, 2);
    uint32_t scope[FLYREC_SCOPE_WORDS];
    struct settings settings;

    settings_init(&settings);
    region.words = flyrec_device_region = calloc(1, region_bytes(&region));
    device_scope_init(scope, &settings, &region);
    region_start(&region, scope);
    return region;
}

static unsigned writers_left = WRITERS;

static void *write_records(void *number)
{
    item = (unsigned)(uintptr_t)number;
    for (uint64_t i = 0; i < RECORDS; i++)
        FLYREC_TRACE("%lu %lu %u", i, ~i, item);
    __atomic_sub_fetch(&writers_left, 1, __ATOMIC_RELEASE);
    return NULL;
}

TEST(kept_and_dropped_add_up_and_none_is_torn)
{
    struct device_region region = start_region(64 << 10);
    uint64_t kept = 0, next[WRITERS] = {0};
    uint32_t done[2] = {0};
    pthread_t threads[WRITERS];
    struct slot_record record;

    for (uintptr_t i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, write_records, (void *)i);
    for (bool is_last = false; !is_last;) {
        is_last = !__atomic_load_n(&writers_left, __ATOMIC_ACQUIRE);
        for (uint32_t shard = 0; shard < region.shards; shard++) {
            for (; region_read(&region, shard, done[shard], &record); kept++) {
                assert_true(record.values[0] == ~record.values[1] &&
                            record.values[2] == record.item[0]);
                assert_true(record.values[0] >= next[record.item[0]]);
                next[record.item[0]] = record.values[0] + 1;
                region_release(&region, shard, ++done[shard]);
            }
        }
    }
    for (uint32_t shard = 0; shard < region.shards; shard++)
        kept += region_counter(&region, shard, FLYREC_SHARD_DROPPED);
    assert_int_equal(kept, WRITERS * RECORDS);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    free(region.words);
}

TEST(a_record_with_any_word_wrong_is_not_read)
{
    struct device_region region = start_region(4096);
    uint32_t *slot = region.words + region_slot_offset(&region, 0, 0);
    uint32_t *annex = region.words + region_annex_offset(&region, 0, 0);
    struct slot_record record;

    FLYREC_TRACE("%d %u %f %f %p %c", -1, 2u, 0.5f, 0.25, (void *)8, 'x');
    for (int round = 0; round < 2000; round++) {
        size_t word = random_below(FLYREC_SLOT_WORDS + FLYREC_ANNEX_WORDS);
        uint32_t *at = word < FLYREC_SLOT_WORDS ? slot + word : annex + word - FLYREC_SLOT_WORDS;
        uint32_t bit = 1u << random_below(32);
        bool is_used = word != FLYREC_SLOT_CLOCK && word != FLYREC_SLOT_CLOCK + 1;

        *at ^= bit;
        assert_int_equal(region_read(&region, 0, 0, &record), !is_used);
        *at ^= bit;
    }
    assert_true(region_read(&region, 0, 0, &record));
    assert_int_equal(record.values[0], UINT64_MAX);
    assert_int_equal(record.info >> 6, 01 | 02 << 3 | 03 << 6 | 04 << 9 | 02 << 12 | 01 << 15);
    assert_false(region_read(&region, 0, region.slots, &record));
    free(region.words);
}

TEST(critical_records_have_room_of_their_own_even_where_counters_wrap)
{
    struct device_region region = start_region(4096);
    uint32_t *counters = region.words + FLYREC_HEADER_WORDS, start = UINT32_MAX - 5;
    struct slot_record record;

    counters[FLYREC_SHARD_RESERVED] = counters[FLYREC_SHARD_HEAD] = counters[FLYREC_SHARD_TAIL] =
        start;
    for (int i = 0; i < 100; i++)
        FLYREC_TRACE("flood");
    FLYREC_CRIT("still heard");
    assert_int_equal(counters[FLYREC_SHARD_DROPPED], 100 - 30);
    assert_true(region_read(&region, 0, start + 30, &record));
    assert_int_equal(record.format, device_format_id("still heard", sizeof "still heard"));
    free(region.words);
}

#define TEN "0123456789"
#define LONG_FORMAT "\xff" TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN
#define SAME_ID(format) \
    assert_int_equal(FLYREC_ID_(format), device_format_id(format, sizeof format))

TEST(both_sides_give_a_format_the_same_id)
{
    SAME_ID("");
    SAME_ID("item %u");
    SAME_ID(LONG_FORMAT);
}

static void add_point(void *found, const struct point *point)
{
    text_printf(found, "%u %s %s|", point->line, device_kind_name(point->kind - POINT_DEVICE),
                point->format);
}

static void ignore_include(void *context, const struct source_file *from,
                           const struct include *include, const char *name,
                           struct source_file *file, bool is_new)
{
    (void)context, (void)from, (void)include, (void)name, (void)file, (void)is_new;
}

static void scan(struct text *found, const char *source, const char *options)
{
    struct source_files *files =
        source_files_read(&(struct compilation){source, options}, 0, ignore_include, NULL);

    source_points(files, add_point, found);
    source_files_free(files);
}

TEST(formats_are_found_through_macros)
{
    static const char *const cases[][3] = {
        {"FLYREC_TRACE(\"a\" \"b\\n\\x41\\101\\\"\\u00e9\", 1);", "", "1 trace ab\nAA\"\xc3\xa9|"},
        {"// FLYREC_TRACE(\"no\")\nif (x)\n  FLYREC_CRIT(\n\"yes\");", "", "3 crit yes|"},
        {"#define SYNC 3\nFLYREC_BEGIN(SYNC, \"\"); FLYREC_END(DRAIN, \"%d\", 1);", "",
         "2 sync_begin |2 drain_end %d|"},
        {"#define S(x) #x\n#define X(x) S(x)\n#define N 4\nFLYREC_TRACE(S(N + \"q\") X(N) "
         "X(__LINE__));",
         "", "4 trace N + \"q\"44|"},
        {"#define LOG(f, ...) FLYREC_TRACE(\"k: \" f, ##__VA_ARGS__)\n#define L LOG\nL(\"%d %d\", "
         "f(1, 2), 3); L(\"x\");",
         "", "3 trace k: %d %d|3 trace k: x|"},
        {"#define AT(level, rest...) FLYREC_##level(rest)\nAT(CRIT, \"p %d\", 1);", "",
         "2 crit p %d|"},
        {"#if A\n#define F \"%f\"\n#else\n#define F \"%d\"\n#endif\nFLYREC_TRACE(F, 1);", "",
         "6 trace %d|6 trace %f|"},
        {"#define ONCE(s) if (i == 0) s\n#define A A B\n#define B A\nA; ONCE(FLYREC_TRACE(W));",
         "-DW=\"\"w\"\"", "4 trace w|"},
        {"LOG(\"a %d\", 1); FLYREC_TRACE(S(b));", "-DLOG(f,v)=FLYREC_CRIT(f,v) -D S(x)=#x",
         "1 crit a %d|1 trace b|"},
        {"SAY();", "-DSAY()=\"FLYREC_TRACE(\"c\", 1)\"", "1 trace c|"},
        {"FLYREC_TRACE(\"a\\\nb\");\r\nFLYREC_TRACE(\"c\\\r\nd\");", "", "1 trace ab|3 trace cd|"},
        {"#define FLYREC_TRACE(...)\nFLYREC_TRACE(\"own\"); FLYREC_TRACE(name); "
         "FLYREC_TRACE(\"open",
         "", "2 trace own|"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text found = {0};

        scan(&found, cases[i][0], cases[i][1]);
        assert_string_equal(text_string(&found), cases[i][2]);
        text_free(&found);
    }
}

TEST(any_source_is_scanned_to_its_end)
{
    static const char *const pieces[] = {"\n#define A", "\n#define B(x,",
                                         "...",         "(",
                                         ")",           ",",
                                         " A ",         " B",
                                         "#",           "##",
                                         "x",           "\"s\"",
                                         "\"\\",        "FLYREC_TRACE(",
                                         "FLYREC_END(", "SYNC",
                                         "\n",          "\\\n",
                                         "__VA_ARGS__"};

    for (int round = 0; round < 3000; round++) {
        struct text source = {0}, found = {0};

        for (size_t count = random_below(40); count > 0; count--)
            text_add(&source, pieces[random_below(COUNT_OF(pieces))]);
        text_add(&source, "\n");
        scan(&found, text_string(&source), "");
        assert_true(!found.length || strstr(source.data, "FLYREC_"));
        text_free(&source);
        text_free(&found);
    }
}

TEST(sha256_agrees_with_nettle)
{
    uint8_t data[300], ours[SHA256_BYTES], theirs[SHA256_BYTES];
    struct sha256_ctx state_of_theirs;

    for (size_t size = 0; size < sizeof data; data[size++] = (uint8_t)random_bits()) {
        sha256_of((struct span){data, size}, ours);
        sha256_init(&state_of_theirs);
        sha256_update(&state_of_theirs, size, data);
        sha256_digest(&state_of_theirs, sizeof theirs, theirs);
        assert_memory_equal(ours, theirs, sizeof ours);
    }
}

RUN(cmocka_unit_test(kept_and_dropped_add_up_and_none_is_torn),
    cmocka_unit_test(a_record_with_any_word_wrong_is_not_read),
    cmocka_unit_test(critical_records_have_room_of_their_own_even_where_counters_wrap),
    cmocka_unit_test(both_sides_give_a_format_the_same_id),
    cmocka_unit_test(formats_are_found_through_macros),
    cmocka_unit_test(any_source_is_scanned_to_its_end), cmocka_unit_test(sha256_agrees_with_nettle))
