// SPDX-License-Identifier: MIT
/*
 * The stash is shared memory into which a program under `flyrec explain` reads each launch's
 * buffers. So a launch's inputs are outside the process before it runs, at no further cost, and
 * the command need touch only the few launches that it wants.
 *
 * It is a sparse file without a name, which the launcher holds open and names on the scoreboard. It
 * begins with a struct stash_table, and each slot has a range of its own after that. It is not a
 * stored format.
 */
#pragma once

#include "shared/arena/scoreboard.h"

#define STASH_SLOTS 256
#define STASH_SLOT_BYTES (4ull << 30)
#define STASH_FILE_BYTES ((STASH_SLOTS + 1) * STASH_SLOT_BYTES)
#define STASH_NOT_READ UINT16_MAX /* in place of an enum snapshot_result */

enum stash_state {
    STASH_FREE,
    STASH_FILLING, /* its launch has not ended */
    STASH_KEPT,    /* only the launcher frees it */
    STASH_LATEST,  /* until a later launch takes its place, or a process needs the slot */
    STASH_STATES,
};

/* Why a launch is kept although it has no symptom. */
enum stash_sample {
    SAMPLE_NONE,
    SAMPLE_CHOSEN, /* it is one of its kernel's first, or unlike those before it */
    SAMPLE_SPARE,  /* keeping and replaying it costs little */
};

struct OWN_CACHE_LINE stash_slot {
    uint64_t tag;    /* from stash_tag(); 0 if the slot is free */
    uint64_t bytes;  /* of its range, that have memory */
    uint64_t sample; /* enum stash_sample */
};

struct stash_table {
    uint64_t budget, bytes; /* the most memory that all slots may have, and what they have */
    uint64_t slots_used;    /* no later slot has ever been taken */
    struct stash_slot slots[STASH_SLOTS];
};

/* Offsets count from the start of the slot. Both arrays are indexed by "is after the launch". */
struct stash_region {
    uint64_t bytes;
    uint64_t at[2]; /* they are equal if the launch cannot write the memory */
    uint32_t argument;
    uint16_t results[2];
};

/* The start of a slot's range. */
struct stash_entry {
    uint64_t events_at; /* a struct saved_events, with the `capture` and `region` events */
    uint64_t count;
    struct stash_region regions[];
};

/* `launch` is the id of the command. */
static inline uint64_t stash_tag(uint64_t launch, enum stash_state state)
{
    return launch * STASH_STATES + state;
}

/*
 * A runtime may start a kernel, which may end the process, before it reports that the reads ahead
 * of it have ended. So each input first ends in this mark, and has been read once that is gone.
 */
static inline uint32_t stash_mark(uint64_t launch)
{
    return (uint32_t)(hash_number(HASH_START, launch) >> 16) | 0x80008001;
}

static inline uint64_t stash_slot_offset(size_t index)
{
    return (index + 1) * STASH_SLOT_BYTES;
}

static inline uint64_t stash_read_tag(const struct stash_slot *slot)
{
    /* Pairs with the release in stash_change_tag(), and publishes what the slot holds. */
    return __atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE);
}

/* False if the slot no longer has the tag `from`. */
static inline bool stash_change_tag(struct stash_slot *slot, uint64_t from, uint64_t to)
{
    /* Pairs with itself, and with the acquire in stash_read_tag(). */
    return __atomic_compare_exchange_n(&slot->tag, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}
