// SPDX-License-Identifier: MIT
/* Encodes symbols with Finite State Entropy (RFC 8878, section 4.1). The last one goes first. */
#pragma once

#include "tool/collect/pack/bits.h"

#define FSE_MAX_LOG 9
#define FSE_SYMBOLS 53

struct fse_table {
    unsigned log; /* of the number of states */
    /* Added to a state and shifted right by 16, it gives the number of bits to write. */
    uint64_t bits[FSE_SYMBOLS];
    /* Added to what is left of the state, it wraps around to an index into `next`. */
    uint64_t first[FSE_SYMBOLS];
    uint16_t next[1 << FSE_MAX_LOG];
};

/*
 * Makes a table for the symbols whose count is not 0, of which there must be fewer than states.
 * Writes its description at `out`, and returns the end of that.
 */
uint8_t *fse_build(struct fse_table *table, unsigned log, const uint32_t counts[FSE_SYMBOLS],
                   uint8_t *out);

/* The state for the first symbol that is encoded. */
uint64_t fse_start(const struct fse_table *table, size_t symbol);

/* Adds at most `table->log` bits, and returns the next state. */
static ALWAYS_INLINE uint64_t fse_encode(const struct fse_table *table, uint64_t state,
                                         size_t symbol, struct bits *bits)
{
    uint64_t count = (state + table->bits[symbol]) >> 16;
    uint64_t rest = state >> count;

    bits_add(bits, state & ~(UINT64_MAX << count), count);
    return table->next[rest + table->first[symbol]];
}

/* Adds `table->log` bits. */
static ALWAYS_INLINE void fse_end(const struct fse_table *table, uint64_t state, struct bits *bits)
{
    bits_add(bits, state - (1u << table->log), table->log);
}
