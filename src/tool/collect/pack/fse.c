// SPDX-License-Identifier: MIT
#include "tool/collect/pack/fse.h"

#define MIN_LOG 5
#define MAX_ZERO_RUN 3

/* Shares the states out. A table needs two symbols, so the first two always get a state. */
static void share_states(const uint32_t *counts, uint32_t states, uint32_t *shares)
{
    uint32_t total = 0, spare = states, left = states, commonest = 0;

    for (unsigned i = 0; i < FSE_SYMBOLS; i++) {
        shares[i] = counts[i] || i < 2;
        spare -= shares[i];
        total += counts[i];
        commonest = counts[i] > counts[commonest] ? i : commonest;
    }
    for (unsigned i = 0; i < FSE_SYMBOLS; i++) {
        shares[i] += counts[i] ? counts[i] * spare / total : 0;
        left -= shares[i];
    }
    shares[commonest] += left;
}

static uint8_t *describe(const uint32_t *shares, unsigned log, uint8_t *out)
{
    struct bits bits = {.at = out};

    bits_add(&bits, log - MIN_LOG, 4);
    for (uint32_t left = 1u << log; left > 0;) {
        uint32_t share = *shares++, value = share + 1;
        unsigned width = highest_bit(left + 1);
        uint32_t short_values = (2u << width) - 2 - left; /* these take one bit less */

        bits_add(&bits, value >> width ? value + short_values : value,
                 width + (value >= short_values));
        left -= share;
        for (unsigned run = MAX_ZERO_RUN; !share && run == MAX_ZERO_RUN;) {
            for (run = 0; run < MAX_ZERO_RUN && !*shares; run++)
                shares++;
            bits_add(&bits, run, 2);
        }
        bits_flush(&bits);
    }
    return bits_end(&bits);
}

uint8_t *fse_build(struct fse_table *table, unsigned log, const uint32_t counts[FSE_SYMBOLS],
                   uint8_t *out)
{
    const uint32_t states = 1u << log, step = states / 2 + states / 8 + 3;
    uint32_t shares[FSE_SYMBOLS], places[FSE_SYMBOLS];
    uint8_t owners[1 << FSE_MAX_LOG] = {0};

    share_states(counts, states, shares);
    table->log = log;
    for (uint32_t i = 0, taken = 0, state = 0; i < FSE_SYMBOLS; taken += shares[i++]) {
        unsigned most_bits = shares[i] > 1 ? log - highest_bit(shares[i] - 1) : log;

        table->bits[i] = (most_bits << 16) - (shares[i] << most_bits);
        table->first[i] = (uint64_t)taken - shares[i];
        places[i] = taken;
        for (uint32_t k = 0; k < shares[i]; k++, state = (state + step) & (states - 1))
            owners[state] = (uint8_t)i;
    }
    for (uint32_t state = 0; state < states; state++)
        table->next[places[owners[state]]++] = (uint16_t)(states + state);
    return describe(shares, log, out);
}

uint64_t fse_start(const struct fse_table *table, size_t symbol)
{
    struct bits ignored = {0};
    uint64_t most_bits = (table->bits[symbol] >> 16) + 1;

    /* The symbol's lowest state needs more bits, which is how a reader of weights finds the end. */
    return fse_encode(table, (most_bits << 16) - table->bits[symbol], symbol, &ignored);
}
