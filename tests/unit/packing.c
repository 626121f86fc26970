// SPDX-License-Identifier: MIT
/* Whatever flyrec's own encoder is given, zstd must decode the same bytes from its frame. */
#include "unit.h"

#include "shared/arena/arena.h"
#include "tool/collect/pack/matcher.h"
#include "tool/collect/packer.h"
#include "tool/collect/page_builder.h"
#include "util/alloc.h"

#include <stdlib.h>
#include <zstd.h>

#define TYPES 12
#define LARGEST 400

static struct page pages[BATCH_PAGES];
static uint8_t *const bytes = (uint8_t *)pages;

static void check_frame(struct span frame, size_t size)
{
    static uint8_t decoded[sizeof pages];

    assert_int_equal(ZSTD_decompress(decoded, size, frame.data, frame.size), size);
    assert_true(memcmp(decoded, bytes, size) == 0);
}

/* The processor may lack what the encoder needs. */
static struct zstd_block *block_or_skip(void)
{
    struct zstd_block *block = zstd_block_create();

    if (!block)
        skip();
    return block;
}

/* With `skew` 0 all values are equally likely. Each step makes the high ones rarer. */
static uint8_t random_byte(unsigned skew)
{
    uint64_t value = random_below(256);

    while (skew--)
        value = random_below(value + 1);
    return (uint8_t)value;
}

/* Records of a few types that mostly take turns, each with a counter and `noise` random bytes. */
static void write_records(size_t count, uint64_t noise)
{
    uint8_t models[TYPES][LARGEST];
    uint32_t sizes[TYPES];
    uint64_t time = 0, number = 0, types = 1 + random_below(TYPES);

    for (size_t type = 0; type < TYPES; type++) {
        sizes[type] = 16 + 4 * (uint32_t)random_below(random_below(3) ? 8 : (LARGEST - 16) / 4);
        for (size_t i = 0; i < LARGEST; i++)
            models[type][i] = random_byte(1);
    }
    memset(pages, 0, sizeof pages);
    for (size_t i = 0; i < count; i++) {
        struct page_builder builder = page_builder_start(&pages[i], time);

        while (random_below(1000)) {
            size_t type = random_below(50) ? number++ % types : random_below(TYPES);
            uint8_t *payload;

            time += random_below(500) ? random_below(300) : 1ull << 30;
            if (!(payload = page_builder_add(&builder, time, sizes[type])))
                break;
            memcpy(payload, models[type], sizes[type]);
            memcpy(payload + 8, &number, 4);
            for (uint64_t k = 0; k < noise; k++)
                payload[8 + random_below(sizes[type] - 8)] = random_byte(0);
        }
        page_seal(&pages[i], builder.length, random_below(10) ? 0 : number);
        pages[i].trailer = (struct page_trailer){.sequence = i + 1, .magic = PAGE_MAGIC};
    }
}

TEST(sound_and_damaged_pages_are_decoded_as_they_were)
{
    struct zstd_block *block = block_or_skip();

    for (int round = 0; round < 400; round++) {
        size_t count = 1 + random_below(round % 4 ? 4 : BATCH_PAGES), size = count * PAGE_BYTES;

        write_records(count, random_below(4));
        for (uint64_t n = round % 2 ? random_below(40) : 0; n > 0; n--)
            bytes[random_below(count) * PAGE_BYTES + random_below(n % 2 ? 32 : PAGE_BYTES)] =
                random_byte(n % 3);

        /* An exact copy lets AddressSanitizer see a read past the end. */
        struct page *copy = memcpy(xrealloc(NULL, size), pages, size);
        struct span frame = matcher_compress(block, copy, count);

        if (frame.size || round % 2 == 0)
            check_frame(frame, size);
        free(copy);
    }
    free(block);
}

/* This reaches every code for a length, and every way to name a recent distance. */
TEST(any_ranges_and_distances_are_decoded_as_they_were)
{
    struct zstd_block *block = block_or_skip();
    int frames = 0;

    for (int round = 0; round < 600; round++) {
        uint32_t size = 200 + (uint32_t)random_below(round % 8 ? 9000 : sizeof pages - 199);
        uint64_t longest = 1 + random_below(round % 3 ? 20 : BLOCK_MAX_RANGE);
        uint64_t rarity = 1ull << random_below(13);
        unsigned skew = (unsigned)random_below(6);
        uint32_t at = 1 + (uint32_t)random_below(round % 5 ? 8 : size);

        for (size_t i = 0; i < size; i++)
            bytes[i] = random_byte(skew);
        zstd_block_start(block, (struct span){bytes, size});
        for (uint32_t end; (end = at + (uint32_t)random_below(longest + 1)) <= size - BLOCK_MARGIN;
             at = end + (random_below(4) ? 0 : (uint32_t)random_below(longest + 2))) {
            uint32_t distance = 1 + (uint32_t)random_below(random_below(3) ? min_u64(at, 5) : at);

            for (size_t i = at; i < end; i++)
                if (random_below(rarity))
                    bytes[i] = bytes[i - distance];
            zstd_block_match(block, at, end, distance);
        }

        struct span frame = zstd_block_finish(block);

        if (frame.size)
            check_frame(frame, size);
        frames += frame.size != 0;
    }
    assert_in_range(frames, 400, 600);
    free(block);
}

TEST(a_block_of_the_shortest_matches_is_decoded_as_it_was)
{
    struct zstd_block *block = block_or_skip();

    memset(pages, 7, sizeof pages);
    zstd_block_start(block, (struct span){bytes, sizeof pages});
    for (uint32_t at = 4; at + 4 <= sizeof pages - BLOCK_MARGIN; at += 4)
        zstd_block_match(block, at, at + 4, 1 + at / 4 % 2);
    check_frame(zstd_block_finish(block), sizeof pages);
    free(block);
}

/* The last sequence is written first, and shares a word of bits with the one before it. */
TEST(a_block_that_ends_in_its_rarest_and_longest_sequences_is_decoded_as_it_was)
{
    enum {
        SHORT_END = 40000,
        LAST_RANGE = 110000,
        LONG = 1300
    };
    struct zstd_block *block = block_or_skip();

    for (int round = 0; round < 20; round++) {
        uint32_t distance = BLOCK_MAX_RANGE + (uint32_t)random_below(1000);

        for (size_t i = 0; i < sizeof pages; i++)
            bytes[i] = i < SHORT_END && i % 8 ? 0 : random_byte(0);
        for (uint32_t at = LAST_RANGE; at < LAST_RANGE + 3 * LONG; at += 2 * LONG)
            memcpy(bytes + at, bytes + at - distance, LONG + random_below(100));
        zstd_block_start(block, (struct span){bytes, sizeof pages});
        for (uint32_t at = 8; at < SHORT_END - 1000; at += 1000)
            zstd_block_match(block, at, at + 1000, 8);
        zstd_block_match(block, LAST_RANGE, LAST_RANGE + BLOCK_MAX_RANGE, distance);
        check_frame(zstd_block_finish(block), sizeof pages);
    }
    free(block);
}

/* Counts that grow like Fibonacci's numbers make the deepest tree. */
TEST(literals_of_any_distribution_are_decoded_as_they_were)
{
    struct zstd_block *block = block_or_skip();

    for (size_t first_count = 1; first_count <= sizeof pages; first_count *= 2) {
        for (size_t at = 0, value = 100, count = first_count, next = count; at < sizeof pages;) {
            memset(bytes + at, (int)value++, min_u64(count, sizeof pages - at));
            at += count;
            next += count;
            count = next - count;
        }
        zstd_block_start(block, (struct span){bytes, sizeof pages});
        check_frame(zstd_block_finish(block), sizeof pages);
    }
    free(block);
}

static size_t pack_one(struct packer *packer, struct packing *packing)
{
    packer->plain[0] = (struct span){pages, sizeof pages};
    assert_true(packer_run(packer, packing, 1));
    check_frame((struct span){packer->packed->data, packer->packed->length}, sizeof pages);
    return packer->packed->length;
}

/* Strings that come in any order are what only a search can find. */
static void write_shuffled_strings(void)
{
    uint8_t strings[64][40];

    for (size_t i = 0; i < sizeof strings; i++)
        strings[i / sizeof *strings][i % sizeof *strings] = random_byte(0);
    for (size_t i = 0; i < BATCH_PAGES; i++) {
        struct page_builder builder = page_builder_start(&pages[i], 0);

        for (uint8_t *payload; (payload = page_builder_add(&builder, 0, 8 + sizeof *strings));)
            memcpy((uint8_t *)memset(payload, 1, 8) + 8, strings[random_below(64)],
                   sizeof *strings);
        page_seal(&pages[i], builder.length, 0);
    }
}

TEST(a_stream_goes_back_to_zstd_when_that_does_much_better)
{
    static char packed[ZSTD_COMPRESSBOUND(sizeof pages)];
    struct packer packer = {0};
    struct packing packing = {0};

    free(block_or_skip());
    for (int phase = 0; phase < 4; phase++) {
        if (phase % 2)
            write_shuffled_strings();
        else
            write_records(BATCH_PAGES, 0);

        size_t by_zstd = ZSTD_compress(packed, sizeof packed, pages, sizeof pages, 1), size = 0;

        for (int chunk = 0; chunk < 70; chunk++)
            size = pack_one(&packer, &packing);
        assert_in_range(size, 1, by_zstd * 3 / 2 + 8);
        assert_int_equal(packing.page_budget != 0, phase % 2 == 0);
    }
    packer_free(&packer);
}

RUN(cmocka_unit_test(sound_and_damaged_pages_are_decoded_as_they_were),
    cmocka_unit_test(any_ranges_and_distances_are_decoded_as_they_were),
    cmocka_unit_test(a_block_of_the_shortest_matches_is_decoded_as_it_was),
    cmocka_unit_test(a_block_that_ends_in_its_rarest_and_longest_sequences_is_decoded_as_it_was),
    cmocka_unit_test(literals_of_any_distribution_are_decoded_as_they_were),
    cmocka_unit_test(a_stream_goes_back_to_zstd_when_that_does_much_better))
