// SPDX-License-Identifier: MIT
/* Device memory: buffers, parts of them, images, and allocations that are used by address. */
#pragma once

#include "intercept/objects.h"
#include "schema/elements.h"
#include "schema/extents.h"

#define SHAPE_MAX 96

struct memory {
    const struct object *object;
    void *handle; /* or the address, if it has one */
    enum memory_kind kind;
    uint64_t bytes;
    uint64_t flags;
    int64_t root; /* a sub-buffer's parent, or else its own number */
    uint64_t root_offset;
    void *reader;         /* for MEMORY_SHARED, the API's function that copies from it */
    void *backing;        /* the buffer that a one-dimensional image is a view of, or NULL */
    const void *owner;    /* the CUDA context or module that it ends with, or NULL */
    const char *variable; /* its name in that module, or NULL */
    uint64_t pixel_bytes; /* of an image, like the next three */
    uint64_t pixels[3];
    struct element pixel;
    uint32_t layout, order, channel; /* of an image, in the API's numbers */
    char shape[SHAPE_MAX];
    bool is_block;
    bool is_labelled; /* `shape` and `pixel` are the name and the type of a block */

    /* Kept only where the session inspects; in the root, and under the session lock. */
    struct memory *whole; /* the root, which lives as long as its parts do */
    struct extents written;
    bool guessed;  /* something may write it unseen */
    bool launched; /* on, by a kernel that may have written any part of it */
    bool in_host_memory;
    bool runs_on; /* into the mapping that begins at its end, if there is one */
};

/* Makes the object's state a memory with nothing known of it. NULL if `object` is. */
struct memory *memory_start(struct object *object, void *handle, enum memory_kind kind);

/* An address range that is, or is a view of, `memory` from `offset` on. */
struct range {
    const char *start;
    uint64_t bytes;
    struct memory *memory;
    uint64_t offset;
    bool writable;
};

/* Sorted by start; all zero is empty. */
struct ranges {
    struct range *list;
    size_t count, capacity;
    uint64_t changes; /* so that a look-up can be kept; see ranges_changes() */
};

static inline uint64_t ranges_changes(const struct ranges *ranges)
{
    /*
     * Relaxed, like the stores: the program orders an allocation or a release before its launches.
     */
    return __atomic_load_n(&ranges->changes, __ATOMIC_RELAXED);
}

extern struct ranges shared_allocations;
extern struct ranges mappings;

void ranges_add(struct ranges *ranges, struct range range);

/* The range that starts nearest below `address`, if it holds it. */
bool ranges_find(const struct ranges *ranges, const void *address, struct range *found);

/* Takes out one range that starts exactly there. */
bool ranges_remove(struct ranges *ranges, const void *start, struct range *removed);

/* The same for the last one that has any of those bytes. */
bool ranges_remove_overlap(struct ranges *ranges, const void *start, uint64_t bytes,
                           struct range *removed);

/* A copy of the list, on the heap; empty without memory. */
struct ranges ranges_copy(const struct ranges *ranges);

/* Like ranges_find(), in such a copy. NULL if there is none. */
const struct range *ranges_holding(const struct ranges *ranges, const void *address);

enum writing {
    UNWRITTEN,
    PERHAPS_WRITTEN,
    WRITTEN,
};

/* Whether bytes of `memory` have defined contents. */
void memory_set_writing(const struct memory *memory, uint64_t offset, uint64_t bytes,
                        enum writing writing);
enum writing memory_writing(const struct memory *memory, uint64_t offset, uint64_t bytes);

/* For a launch that is inspected, and so is known to write only when the trace is read. */
void memory_note_launch(const struct memory *memory);

/* For a write whose extent flyrec does not see. */
void memory_assume_written(const struct memory *memory);

/* The extents with defined contents, from the memory's own start. Returns whether it is a guess. */
bool memory_written(const struct memory *memory, struct extents *written);

void memory_record_allocation(const struct memory *memory, uint32_t site);

/* Records the site of an allocation that has failed, if there can be an incident to name it. */
void memory_record_refusal(const void *caller);

/* The event for the program's last release. Make it before, since the entry may then be reused. */
struct release_event memory_release_event(const struct memory *memory, uint32_t site);
