// SPDX-License-Identifier: MIT
#include "tool/collect/pack/literals.h"

#include "tool/collect/pack/fse.h"

#define SYMBOLS 256
#define STREAMS 4
#define LEAST_CODED 256 /* fewer literals do not pay for a table */
#define WEIGHTS_LOG 6
#define MAX_WEIGHTS_BYTES 127
#define CODES_PER_FLUSH (BITS_PER_FLUSH / HUFFMAN_MAX_BITS)

/* The low bits of the section's header: its type, and that it has the widest sizes. */
#define RAW_HEADER 0xc
#define RAW_HEADER_BYTES 3
#define CODED_HEADER 0xe
#define CODED_HEADER_BYTES 5

struct huffman {
    unsigned longest;
    uint8_t lengths[SYMBOLS]; /* 0 for a symbol that does not occur */
    uint64_t codes[SYMBOLS];  /* each in the highest bits, with its length in the lowest */
};

/* Fills `leaves` with count << 8 | symbol for each symbol that occurs. Returns their number. */
static size_t count_symbols(const uint8_t *literals, size_t count, uint32_t *leaves)
{
    /* With one table, each of a run of equal bytes would wait for the last. */
    uint32_t counts[4][SYMBOLS] = {0};
    size_t at = 0, used = 0;

    for (; at + 8 <= count; at += 8) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++)
            counts[i % 4][literals[at + i]]++;
    }
    for (; at < count; at++)
        counts[0][literals[at]]++;
    /* A tree needs two symbols, and the description leaves out the last that occurs. */
    counts[0][0]++;
    counts[0][SYMBOLS - 1]++;
    for (uint32_t i = 0; i < SYMBOLS; i++) {
        uint32_t sum = counts[0][i] + counts[1][i] + counts[2][i] + counts[3][i];

        leaves[used] = sum << 8 | i;
        used += sum != 0;
    }
    return used;
}

/* A radix sort by count, which has up to 18 bits. */
static void sort_leaves(uint32_t *leaves, size_t count)
{
    enum {
        DIGIT_BITS = 6,
        DIGITS = 1 << DIGIT_BITS
    };
    uint32_t sorted[SYMBOLS];

    for (unsigned shift = 8; shift < 8 + 3 * DIGIT_BITS; shift += DIGIT_BITS) {
        uint32_t places[DIGITS + 1] = {0};

        for (size_t i = 0; i < count; i++)
            places[(leaves[i] >> shift) % DIGITS + 1]++;
        for (size_t i = 1; i < DIGITS; i++)
            places[i] += places[i - 1];
        for (size_t i = 0; i < count; i++)
            sorted[places[(leaves[i] >> shift) % DIGITS]++] = leaves[i];
        memcpy(leaves, sorted, count * sizeof *leaves);
    }
}

/* Huffman's algorithm on sorted leaves, as if no count were below `floor`. */
static void find_lengths(struct huffman *huffman, const uint32_t *leaves, size_t count,
                         uint32_t floor)
{
    uint32_t weights[2 * SYMBOLS] = {0};
    uint16_t parents[2 * SYMBOLS] = {0};
    uint8_t depths[2 * SYMBOLS] = {0};
    size_t leaf = 0, inner = count, root = 2 * count - 2;

    for (size_t i = 0; i < count; i++)
        weights[i] = (uint32_t)max_u64(leaves[i] >> 8, floor);
    for (size_t node = count; node <= root; node++) {
        for (int child = 0; child < 2; child++) {
            bool takes_leaf = leaf < count && (inner == node || weights[leaf] <= weights[inner]);
            size_t lightest = takes_leaf ? leaf++ : inner++;

            weights[node] += weights[lightest];
            parents[lightest] = (uint16_t)node;
        }
    }
    for (size_t node = root; node-- > 0;)
        depths[node] = depths[parents[node]] + 1;
    for (size_t i = 0; i < count; i++)
        huffman->lengths[leaves[i] % SYMBOLS] = depths[i];
    huffman->longest = depths[0];
}

/* The longest codes get the lowest values, in the order of their symbols. */
static void assign_codes(struct huffman *huffman)
{
    uint32_t counts[HUFFMAN_MAX_BITS + 1] = {0}, next[HUFFMAN_MAX_BITS + 1] = {0};

    for (size_t i = 0; i < SYMBOLS; i++)
        counts[huffman->lengths[i]]++;
    for (unsigned length = huffman->longest; length > 1; length--)
        next[length - 1] = (next[length] + counts[length]) / 2;
    for (size_t i = 0; i < SYMBOLS; i++)
        if (huffman->lengths[i])
            huffman->codes[i] = (uint64_t)next[huffman->lengths[i]]++
                                    << (64 - huffman->lengths[i]) |
                                huffman->lengths[i];
}

static void build_codes(struct huffman *huffman, const uint8_t *literals, size_t count)
{
    uint32_t leaves[SYMBOLS], floor = (uint32_t)(count >> HUFFMAN_MAX_BITS) + 1;
    size_t used = count_symbols(literals, count, leaves);

    sort_leaves(leaves, used);
    do {
        find_lengths(huffman, leaves, used, floor);
        floor *= 2;
    } while (huffman->longest > HUFFMAN_MAX_BITS);
    assign_codes(huffman);
}

/* Writes the lengths of the codes, as weights. NULL if the format has no room for them. */
static uint8_t *describe(const struct huffman *huffman, uint8_t *out)
{
    enum {
        WEIGHTS = SYMBOLS - 1
    };
    uint32_t counts[FSE_SYMBOLS] = {0};
    uint64_t states[2] = {0};
    uint8_t weights[WEIGHTS];
    struct fse_table table;

    for (size_t i = 0; i < WEIGHTS; i++) {
        weights[i] =
            (uint8_t)(huffman->lengths[i] ? huffman->longest + 1 - huffman->lengths[i] : 0);
        counts[weights[i]]++;
    }

    struct bits bits = {.at = fse_build(&table, WEIGHTS_LOG, counts, out + 1)};

    /* Two states take turns. */
    for (size_t i = WEIGHTS; i-- > 0; bits_flush(&bits))
        states[i % 2] = i + 2 >= WEIGHTS ? fse_start(&table, weights[i])
                                         : fse_encode(&table, states[i % 2], weights[i], &bits);
    fse_end(&table, states[1], &bits);
    fse_end(&table, states[0], &bits);

    uint8_t *end = bits_end_with_mark(&bits);

    *out = (uint8_t)(end - out - 1);
    return end - out - 1 <= MAX_WEIGHTS_BYTES ? end : NULL;
}

/* Adds the codes of 1 to CODES_PER_FLUSH literals, from the last to the first. */
static ALWAYS_INLINE void add_codes(const struct huffman *huffman, const uint8_t *literals,
                                    size_t count, struct bits *bits)
{
    uint64_t codes = 0, lengths = 0;

#pragma GCC unroll 5
    for (size_t i = 1; i <= count; i++) {
        uint64_t code = huffman->codes[literals[count - i]];

        codes = codes >> (code % 64) | code;
        lengths += code;
    }
    bits_add(bits, codes >> (-lengths % 64), lengths % 64);
    bits_flush(bits);
}

WITH_AVX2 static uint8_t *write_stream(const struct huffman *huffman, const uint8_t *literals,
                                       size_t count, uint8_t *out)
{
    struct bits bits = {.at = out};

    for (; count > CODES_PER_FLUSH; count -= CODES_PER_FLUSH)
        add_codes(huffman, literals + count - CODES_PER_FLUSH, CODES_PER_FLUSH, &bits);
    add_codes(huffman, literals, count, &bits);
    return bits_end_with_mark(&bits);
}

static uint8_t *write_coded(const uint8_t *literals, size_t count, uint8_t *out)
{
    struct huffman huffman = {0};
    size_t share = (count + STREAMS - 1) / STREAMS;

    build_codes(&huffman, literals, count);

    uint8_t *sizes = describe(&huffman, out + CODED_HEADER_BYTES);

    if (!sizes)
        return NULL;

    uint8_t *end = sizes + (STREAMS - 1) * sizeof(uint16_t);

    for (size_t i = 0; i < STREAMS; i++) {
        uint8_t *start = end;

        end = write_stream(&huffman, literals + i * share, min_u64(share, count - i * share), end);
        if (i < STREAMS - 1)
            sizes = mempcpy(sizes, &(uint16_t){(uint16_t)(end - start)}, sizeof(uint16_t));
    }

    uint64_t header = CODED_HEADER | count << 4 | (uint64_t)(end - out - CODED_HEADER_BYTES) << 22;

    memcpy(out, &header, CODED_HEADER_BYTES);
    return end;
}

uint8_t *literals_write(const uint8_t *literals, size_t count, uint8_t *out)
{
    uint8_t *end = count >= LEAST_CODED ? write_coded(literals, count, out) : NULL;
    uint64_t header = RAW_HEADER | count << 4;

    if (end && end < out + count)
        return end;
    return mempcpy(mempcpy(out, &header, RAW_HEADER_BYTES), literals, count);
}
