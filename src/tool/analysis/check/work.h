// SPDX-License-Identifier: MIT
/* What one command does to memory. */
#pragma once

#include "tool/analysis/check/flaws.h"

enum access_kind {
    TOUCHES,
    FILLS, /* it cannot race, but makes the bytes count as written */
    MAPS,
    UNMAPS,
};

/* The hash of some bytes. Two can be compared only if their `view` is equal. */
struct contents {
    uint64_t hash; /* 0 if it is not known */
    uint64_t view; /* 0 for the plain bytes; else it stands for a type whose padding is left out */
};

/* Two accesses of one such kind give the same result in either order. */
enum atomic_use {
    ATOMIC_NOT,
    ATOMIC_UPDATES, /* as atomic_add() does */
    ATOMIC_STORES,  /* it begins by storing a value, whatever was there */
};

/* What is known of an access whose `core` rests only on the number of work-items. */
struct guessed_reach {
    bool is_guess;
    bool only_stores, updates; /* as the source shows */
    uint32_t steering;         /* a hash of the launch's integer arguments and global offset */
};

/* What a command does to a range of a root. */
struct access {
    enum access_kind kind;
    int64_t memory;      /* the root; OBJECT_NONE is the host's address space */
    int64_t named;       /* the buffer or the block that the command was given, or else the root */
    struct extent bytes; /* all that it may touch */
    struct extent core;  /* what there is good reason to think that it does touch; may be empty */
    struct guessed_reach guess;
    enum atomic_use atomic;
    enum doubt doubt;
    const char *argument;
    bool writes;
    bool may_only_read;  /* `writes` is set only because nothing rules that out */
    bool is_with_host;   /* it is the device's side of a transfer to or from the host */
    bool is_for_host;    /* it delivers bytes to the host after its call has returned */
    bool may_be_mapped;  /* the command may use a mapping, as the host does */
    bool keeps_contents; /* digests show that it did not write after all */
    uint64_t needs;      /* how many of the bytes must have been written; 0 for none */
    bool needs_surely;   /* otherwise `needs` is a guess, and only a need for one byte is sure */
    bool may_not_read;   /* the source leaves open whether it reads before it writes */
    enum doubt need_doubt;
    uint64_t hash; /* of what it writes, or 0 */
    enum doubt hash_doubt;
    struct extent digested; /* a kernel's whole argument, of which these are the digests: */
    struct contents before, after;
};

struct work {
    struct mention by;
    bool is_launch;
    bool is_opaque;      /* it may write any memory */
    uint64_t launch_key; /* equal for launches with one kernel, arguments and geometry; or 0 */
    size_t count;
    struct access accesses[];
};

static inline struct extent common_part(struct extent a, struct extent b)
{
    return (struct extent){max_u64(a.start, b.start), min_u64(a.end, b.end)};
}

static inline bool is_empty(struct extent range)
{
    return range.start >= range.end;
}

static inline bool overlap(struct extent a, struct extent b)
{
    return !is_empty(common_part(a, b));
}
