// SPDX-License-Identifier: MIT
/*
 * One pass over all the bytes of a buffer: its digests, and its NaNs and infinities.
 *
 * Fresh memory differs from run to run, and a kernel does not say what it writes. So a scalar
 * counts as written if a transfer wrote it or the launch changed it, and the masked digest takes
 * the rest for zeros. A zero that is written over a zero then needs no telling from one that was
 * left alone.
 */
#pragma once
#include "inproc/tracer/objects/memory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest {
    XXH3_state_t whole, masked;

    /* Set these and zero the rest, with digest_start(). */
    struct digest_subject {
        struct element element;
        uint64_t start; /* of the first element */
        const struct extents *written;
        const struct ranges *allocations; /* pointers into these count as offsets; or NULL */
        enum moment when;
        bool hashes, scans;
        /* Where it is not written, the memory as it was before: filled in then, and read after. */
        uint8_t *earlier; /* zeroed at first; may be NULL */
    } subject;

    uint64_t offset;
    bool forked; /* `masked` differs from `whole` */
    bool has_pointers;
    bool has_uninitialised;     /* unwritten memory that is not zero */
    bool has_uninitialised_nan; /* or an infinity */
    uint64_t nonfinite, first, first_bits;
};

void digest_start(struct digest *digest, const struct digest_subject *subject);

/* The next bytes, in whole elements except at the end. They may be changed. */
void digest_add(struct digest *digest, uint8_t *data, size_t size);

/* Fills in what was found; not the flags. */
void digest_finish(const struct digest *digest, struct digest_event *event);
