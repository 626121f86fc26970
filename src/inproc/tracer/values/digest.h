// SPDX-License-Identifier: MIT
/*
 * One pass over a buffer that computes its digests.
 *
 * Uninitialised bytes differ from run to run, and a kernel does not say what it writes. So a scalar
 * counts as written if a transfer wrote it or the launch changed it, and the masked digest replaces
 * all others by zeros. A zero written over a zero then hashes like one left alone.
 */
#pragma once
#include "inproc/tracer/objects/memory.h"
#include "shared/events/parameters.h"

#include "shared/base/xxh3.h"

struct digest {
    XXH3_state_t whole, masked, array;

    /* Set by the caller, through digest_start(): */
    struct digest_subject {
        struct element element;
        struct struct_layout layout; /* its padding is hashed as zeros */
        uint64_t start;              /* the offset of the first element */
        struct extent array;         /* for a struct digest_part; or all zero */
        const struct extents *written;
        const struct ranges *allocations; /* pointers into these are hashed as offsets; or NULL */
        enum moment when;
        /* The unwritten bytes, or with an `array` all: saved before the launch, and read after. */
        uint8_t *earlier; /* zeroed at first; may be NULL */
    } subject;

    uint64_t offset;
    struct extent changed, clean; /* as in a digest event; an `end` is 0 until it has been found */
    uint32_t zeroed;
    uint64_t changes;
    bool changed_outside; /* the array */
    bool forked;          /* `masked` differs from `whole` */
    bool has_pointers;
    bool has_uninitialised; /* some unwritten bytes are not zero */
};

void digest_start(struct digest *digest, const struct digest_subject *subject);

/* Adds the next bytes, in whole vectors except at the end. May modify `data`. */
void digest_add(struct digest *digest, uint8_t *data, size_t size);

/* Fills in the digests of `event`, but not its flags. */
void digest_finish(const struct digest *digest, struct digest_event *event);

/* If it has an `array`: the hashes and flags of its part, without the places. */
struct digest_part digest_finish_part(const struct digest *digest);
