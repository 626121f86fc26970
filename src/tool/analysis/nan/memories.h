// SPDX-License-Identifier: MIT
/* What is known of each live memory: where its abnormal values came from, and what has no type. */
#pragma once

#include "shared/events/extents.h"
#include "tool/analysis/nan/origins.h"
#include "tool/format/caveats.h"
#include "tracedat/event.h"

/* The limits that bound the analysis's own memory. */
#define MEMORIES_MAX (1u << 18)
#define TAINTS_MAX 8   /* in one memory, or among the inputs of one launch */
#define UNTYPED_MAX 16 /* arguments that wait for one memory's type */

/* A range of a memory that holds values from one origin, though not in every element. */
struct taint {
    struct nan_origin *origin;
    struct sighting source; /* where the origin made them, or was first given them */
    struct extent range;
    uint64_t base; /* what the pointer or the transfer that wrote them began at */
};

/* Launches that wrote the memory through one argument without a type. */
struct untyped_use {
    struct caveat *caveat; /* where they count if no type is found */
    uint64_t offset, first_launch, launches;
};

struct tracked_memory {
    struct taint *taints;
    size_t taint_count;
    struct untyped_use *untyped;
    size_t untyped_count;
    struct idle_nan *idle; /* or NULL */
    struct extent used;    /* of an array that may end in padding; or empty */
    uint32_t host_site;    /* of the host's last write */
    bool has_unseen_writer;
};

/* A NaN that no launch made, and that the last launch which could write it left as it was. */
struct idle_nan {
    struct occurrence occurrence;
    uint64_t program;
    bool was_input; /* the kernel's source reads that argument */
};

/* All zero is empty. */
struct memories {
    struct map by_key;
    bool has_forgotten; /* more than MEMORIES_MAX were live */
};

static inline struct extent tally_range(const struct tally *tally)
{
    return (struct extent){tally->base + tally->first,
                           tally->base + tally->last + scalar_size(tally->scalar)};
}

static inline bool range_contains(struct extent outer, struct extent inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

/* The memory of that number in the event's process. memories_find() may return NULL. */
struct tracked_memory *memories_find(const struct memories *memories, const struct event *event,
                                     int64_t number);
struct tracked_memory *memories_get(struct memories *memories, const struct event *event,
                                    int64_t number);

/* These forget memories. Their uses that still have no type count as not checked. */
void memories_release(struct memories *memories, const struct event *event, int64_t number);
void memories_release_all(struct memories *memories);

/* Adds the taint, or widens one of the same origin and severity: of its `base`, if there is room.
 */
void memory_add_taint(struct tracked_memory *memory, const struct taint *taint);
void memory_remove_taint(struct tracked_memory *memory, size_t index);

/* Notes a use, for a later launch to give a type to. */
void memory_add_untyped(struct tracked_memory *memory, struct untyped_use use);

/* A launch with a type has vouched for the uses at that offset. */
void memory_resolve_untyped(struct tracked_memory *memory, uint64_t offset);

/* No later launch can vouch for the uses so far, so they count as not checked. */
void memory_give_up_untyped(struct tracked_memory *memory);
