// SPDX-License-Identifier: MIT
#include "tool/collect/pack/block.h"

#include "tool/collect/pack/fse.h"
#include "tool/collect/pack/literals.h"

#include <stdlib.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#define WINDOW BLOCK_MARGIN
#define LEAST_MATCH 4
#define STEP (WINDOW - LEAST_MATCH) /* windows overlap, so that no run is missed between two */
#define MAX_SEQUENCES (BLOCK_MAX_BYTES / LEAST_MATCH)
#define MAX_SEQUENCE_BYTES 9
#define EDGES_AT_ONCE 8
#define SHORT_COPY 16
#define LENGTHS_LOG 9
#define OFFSETS_LOG 7
#define SAMPLE_INTERVAL 13 /* a prime, so that it seldom falls in step with the records */

/* From the format. */
#define FRAME_MAGIC 0xfd2fb528u
#define ONE_SEGMENT_WITH_SIZE 0xa0
#define LAST_COMPRESSED_BLOCK 5
#define BLOCK_HEADER_BYTES 3
#define ALL_TABLES_DESCRIBED 0xa8
#define RECENT_DISTANCES 3
#define LITERALS_CODES 36
#define PLAIN_LITERALS_CODES 16
#define PLAIN_MATCH_CODES 32
#define MATCH_CODES 48 /* enough for BLOCK_MAX_RANGE */

/* A number as zstd stores it: a code for its range, and extra bits for its place in that. */
struct coded {
    uint8_t code, bits;
    uint16_t extra;
};

/* A run of equal bytes. With the literals before it, it makes a sequence. */
struct equal_run {
    uint32_t start;
    uint32_t early_end; /* LEAST_MATCH - 1 before its end */
};

/* The offset of a range's first sequence. Those of the others say "the same distance again". */
struct offset {
    uint32_t run, value;
};

struct zstd_block {
    const uint8_t *data;
    uint32_t size;
    uint32_t recent[RECENT_DISTANCES];
    size_t run_count, offset_count;
    struct coded of_literals[BLOCK_MAX_RANGE + 1], of_match[BLOCK_MAX_RANGE + 1];
    union {
        struct equal_run runs[MAX_SEQUENCES + EDGES_AT_ONCE]; /* from 1, after an empty one */
        uint32_t edges[2 * (MAX_SEQUENCES + EDGES_AT_ONCE)];
    };
    struct offset offsets[MAX_SEQUENCES];
    uint8_t literals[BLOCK_MAX_BYTES + SHORT_COPY];
    uint8_t frame[LITERALS_BOUND(BLOCK_MAX_BYTES) + MAX_SEQUENCES * MAX_SEQUENCE_BYTES];
};

/* `plain` codes stand for one number each, from `least`; the later ones have `bits` extra bits. */
static void list_codes(struct coded *of, uint32_t least, uint8_t plain, const uint8_t *bits)
{
    struct coded next = {0};

    for (uint32_t number = least; number <= BLOCK_MAX_RANGE; number++) {
        of[number] = next;
        if (++next.extra >> next.bits)
            next = (struct coded){.code = next.code + 1,
                                  .bits = next.code + 1 < plain ? 0 : bits[next.code + 1 - plain]};
    }
}

static bool has_the_instructions(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
#else
    return true;
#endif
}

struct zstd_block *zstd_block_create(void)
{
    static const uint8_t literals_bits[] = {1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12};
    static const uint8_t match_bits[] = {1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12};
    struct zstd_block *block = has_the_instructions() ? malloc(sizeof *block) : NULL;

    if (block) {
        list_codes(block->of_literals, 0, PLAIN_LITERALS_CODES, literals_bits);
        list_codes(block->of_match, 3, PLAIN_MATCH_CODES, match_bits);
    }
    return block;
}

void zstd_block_start(struct zstd_block *block, struct span data)
{
    block->data = data.data;
    block->size = (uint32_t)data.size;
    block->runs[0] = (struct equal_run){.early_end = 1u - LEAST_MATCH};
    memcpy(block->recent, (uint32_t[]){1, 4, 8}, sizeof block->recent);
    block->run_count = block->offset_count = 0;
}

#ifdef __x86_64__
/* A bit for each of WINDOW bytes, which is set if they are equal. */
WITH_AVX2 static ALWAYS_INLINE uint64_t equal_bytes(const uint8_t *a, const uint8_t *b)
{
    const __m256i_u *first = (const void *)a, *second = (const void *)b;

    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(first[0], second[0])) |
           (uint64_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(first[1], second[1])) << 32;
}

/* Any number for 0. */
WITH_AVX2 static ALWAYS_INLINE uint32_t lowest_bit(uint64_t value)
{
    return (uint32_t)_tzcnt_u64(value);
}
#else
static ALWAYS_INLINE uint64_t equal_bytes(const uint8_t *a, const uint8_t *b)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f, gather = 0x0002040810204081;
    uint64_t equal = 0;

    for (unsigned i = 0; i < WINDOW; i += sizeof(uint64_t)) {
        uint64_t differing = load_unsigned(a + i, 8) ^ load_unsigned(b + i, 8);
        uint64_t top_bit_if_zero = ~(((differing & low_bits) + low_bits) | differing | low_bits);

        equal |= top_bit_if_zero * gather >> 56 << i;
    }
    return equal;
}

static ALWAYS_INLINE uint32_t lowest_bit(uint64_t value)
{
    return (uint32_t)__builtin_ctzll(value | 1ull << 63);
}
#endif

/* Lists where runs begin and end in STEP bytes. `*in_run` is carried on to the next step. */
WITH_AVX2 static ALWAYS_INLINE uint32_t *list_edges(uint64_t equal, uint32_t at, uint64_t *in_run,
                                                    uint32_t *edges)
{
    _Static_assert(LEAST_MATCH == 4, "two pairs");

    uint64_t pairs = equal & equal >> 1, runs = pairs & pairs >> 2;
    uint64_t changes = (runs ^ (runs << 1 | *in_run)) & ((1ull << STEP) - 1);
    uint32_t *end = edges + __builtin_popcountll(changes);

    *in_run = runs >> (STEP - 1) & 1;
    /* Writing a few too many is cheaper than a branch that cannot be predicted. */
    do {
#pragma GCC unroll 8
        for (int i = 0; i < EDGES_AT_ONCE; i++, changes &= changes - 1)
            *edges++ = at + lowest_bit(changes);
    } while (changes);
    return end;
}

/* Lists the members of a struct equal_run for each run, and returns the end of the list. */
WITH_AVX2 static ALWAYS_INLINE uint32_t *find_runs(const uint8_t *data, size_t at, size_t end,
                                                   uint32_t distance, uint32_t *edges)
{
    const uint8_t *earlier = data + at - distance;
    uint64_t in_run = 0;

    for (; at + WINDOW <= end; at += STEP, earlier += STEP)
        edges = list_edges(equal_bytes(data + at, earlier), (uint32_t)at, &in_run, edges);
    edges = list_edges(equal_bytes(data + at, earlier) & ((1ull << (end - at)) - 1), (uint32_t)at,
                       &in_run, edges);
    *edges = (uint32_t)at + STEP;
    return edges + in_run;
}

/*
 * Returns the number that stands for `distance`, and moves that to the front of `recent`. Numbers
 * up to RECENT_DISTANCES name a recent distance; without literals, they start at the second.
 */
static uint32_t offset_value(uint32_t *recent, uint32_t distance, bool has_literals)
{
    uint32_t place = !has_literals;

    while (place < RECENT_DISTANCES && recent[place] != distance)
        place++;
    if (place > 1)
        recent[2] = recent[1];
    if (place > 0)
        recent[1] = recent[0];
    recent[0] = distance;
    return place < RECENT_DISTANCES ? place + has_literals : distance + RECENT_DISTANCES;
}

static ALWAYS_INLINE uint32_t end_of(const struct equal_run *run)
{
    return run->early_end + (LEAST_MATCH - 1);
}

WITH_AVX2 void zstd_block_match(struct zstd_block *block, uint32_t start, uint32_t end,
                                uint32_t distance)
{
    size_t first = block->run_count + 1;
    const struct equal_run *run = &block->runs[first];
    uint32_t *edges = &block->edges[2 * first];
    size_t count = (size_t)(find_runs(block->data, start, end, distance, edges) - edges) / 2;

    if (count)
        block->offsets[block->offset_count++] = (struct offset){
            .run = (uint32_t)first,
            .value = offset_value(block->recent, distance, run->start != end_of(run - 1))};
    block->run_count += count;
}

/* Codes the number of literals before the run. */
static ALWAYS_INLINE struct coded code_literals(const struct zstd_block *block,
                                                const struct equal_run *run)
{
    uint32_t count = run->start - end_of(run - 1);

    if (LIKELY(count <= BLOCK_MAX_RANGE))
        return block->of_literals[count];

    unsigned bits = highest_bit(count);

    /* The last code has 16 extra bits, and each before it one fewer. */
    return (struct coded){.code = (uint8_t)(LITERALS_CODES - 1 - (16 - bits)),
                          .bits = (uint8_t)bits,
                          .extra = (uint16_t)(count - (1u << bits))};
}

static ALWAYS_INLINE struct coded code_match(const struct zstd_block *block,
                                             const struct equal_run *run)
{
    return block->of_match[end_of(run) - run->start];
}

struct tables {
    struct fse_table literals, offsets, matches;
};

/* The lengths are only sampled, so each of their codes must get a state. */
static uint8_t *build_tables(const struct zstd_block *block, struct tables *tables, uint8_t *out)
{
    uint32_t literals[FSE_SYMBOLS], matches[FSE_SYMBOLS], offsets[FSE_SYMBOLS] = {0};

    for (unsigned code = 0; code < FSE_SYMBOLS; code++) {
        literals[code] = code < LITERALS_CODES;
        matches[code] = code < MATCH_CODES;
    }
    for (size_t i = 1; i <= block->run_count; i += SAMPLE_INTERVAL) {
        literals[code_literals(block, &block->runs[i]).code] += SAMPLE_INTERVAL;
        matches[code_match(block, &block->runs[i]).code] += SAMPLE_INTERVAL;
    }
    offsets[0] = (uint32_t)(block->run_count - block->offset_count);
    for (size_t i = 0; i < block->offset_count; i++)
        offsets[highest_bit(block->offsets[i].value)]++;
    *out++ = ALL_TABLES_DESCRIBED;
    out = fse_build(&tables->literals, LENGTHS_LOG, literals, out);
    out = fse_build(&tables->offsets, OFFSETS_LOG, offsets, out);
    return fse_build(&tables->matches, LENGTHS_LOG, matches, out);
}

struct sequence_encoder {
    struct bits bits;
    uint64_t literals, offset, match; /* the states */
};

/* Writes a sequence without its offset's extra bits. That takes up to 52 bits, so flush before. */
static ALWAYS_INLINE void encode(struct sequence_encoder *encoder, const struct tables *tables,
                                 const struct zstd_block *block, const struct equal_run *run,
                                 size_t offset_code)
{
    const struct coded *match = &block->of_match[end_of(run) - run->start];
    uint32_t count = run->start - end_of(run - 1);
    struct bits *bits = &encoder->bits;

    encoder->offset = fse_encode(&tables->offsets, encoder->offset, offset_code, bits);
    encoder->match = fse_encode(&tables->matches, encoder->match, match->code, bits);
    if (LIKELY(count < PLAIN_LITERALS_CODES)) {
        encoder->literals = fse_encode(&tables->literals, encoder->literals, count, bits);
    } else {
        struct coded literals = code_literals(block, run);

        encoder->literals = fse_encode(&tables->literals, encoder->literals, literals.code, bits);
        bits_add(bits, literals.extra, literals.bits);
    }
    bits_add(bits, match->extra, match->bits);
    bits_flush(bits);
}

WITH_AVX2 static uint8_t *write_sequences(const struct zstd_block *block, uint8_t *out)
{
    struct tables tables;
    const struct equal_run *run = &block->runs[block->run_count];
    const struct offset *last = &block->offsets[block->offset_count - 1];
    struct coded literals = code_literals(block, run), match = code_match(block, run);
    struct sequence_encoder encoder = {.bits.at = build_tables(block, &tables, out)};

    encoder.literals = fse_start(&tables.literals, literals.code);
    encoder.match = fse_start(&tables.matches, match.code);
    encoder.offset =
        fse_start(&tables.offsets, last->run == block->run_count ? highest_bit(last->value) : 0);
    bits_add(&encoder.bits, literals.extra, literals.bits);
    bits_add(&encoder.bits, match.extra, match.bits);
    bits_flush(&encoder.bits);
    for (size_t i = block->offset_count; i-- > 0;) {
        const struct equal_run *first = &block->runs[block->offsets[i].run];
        unsigned code = highest_bit(block->offsets[i].value);

        while (run > first + 1)
            encode(&encoder, &tables, block, --run, 0);
        if (run > first)
            encode(&encoder, &tables, block, --run, code);
        bits_add(&encoder.bits, block->offsets[i].value - (1u << code), code);
        bits_flush(&encoder.bits);
    }
    fse_end(&tables.matches, encoder.match, &encoder.bits);
    fse_end(&tables.offsets, encoder.offset, &encoder.bits);
    fse_end(&tables.literals, encoder.literals, &encoder.bits);
    return bits_end_with_mark(&encoder.bits);
}

/* Copies the bytes that are in no run to `literals`, and returns their number. */
static size_t gather_literals(struct zstd_block *block)
{
    const uint8_t *data = block->data;
    const struct equal_run *run = block->runs, *last = run + block->run_count;
    uint8_t *next = block->literals;

    for (; run < last; run++) {
        size_t count = run[1].start - end_of(run);

        if (LIKELY(count <= SHORT_COPY))
            memcpy(next, data + end_of(run), SHORT_COPY);
        else
            memcpy(next, data + end_of(run), count);
        next += count;
    }
    next = mempcpy(next, data + end_of(last), block->size - end_of(last));
    return (size_t)(next - block->literals);
}

static uint8_t *write_sequence_count(size_t count, uint8_t *out)
{
    enum {
        TWO_BYTES_FROM = 0x80,
        THREE_BYTES_FROM = 0x7f00
    };

    if (count >= THREE_BYTES_FROM) {
        *out++ = UINT8_MAX;
        return mempcpy(out, &(uint16_t){(uint16_t)(count - THREE_BYTES_FROM)}, sizeof(uint16_t));
    }
    if (count >= TWO_BYTES_FROM)
        *out++ = (uint8_t)(TWO_BYTES_FROM | count >> 8);
    *out++ = (uint8_t)count;
    return out;
}

struct span zstd_block_finish(struct zstd_block *block)
{
    uint8_t *header = mempcpy(block->frame, &(uint32_t){FRAME_MAGIC}, sizeof(uint32_t));

    *header++ = ONE_SEGMENT_WITH_SIZE;
    header = mempcpy(header, &block->size, sizeof block->size);

    uint8_t *contents = header + BLOCK_HEADER_BYTES;
    uint8_t *end = literals_write(block->literals, gather_literals(block), contents);

    end = write_sequence_count(block->run_count, end);
    if (block->run_count)
        end = write_sequences(block, end);
    memcpy(header, &(uint32_t){(uint32_t)(end - contents) << 3 | LAST_COMPRESSED_BLOCK},
           BLOCK_HEADER_BYTES);

    size_t size = (size_t)(end - block->frame);

    return (struct span){block->frame, size < block->size ? size : 0};
}
