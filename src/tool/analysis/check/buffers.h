// SPDX-License-Identifier: MIT
/* One process's memory: what has been written, what was last sent, and who may still touch it. */
#pragma once

#include "shared/api/api.h"
#include "tool/analysis/check/history.h"

#define BUFFER_MAX_SENT 64 /* ranges whose contents are remembered */

struct sent_range {
    struct extent bytes;
    uint64_t hash;
    uint64_t launches; /* the process's count of launches when the range was sent */
    enum doubt doubt;
    struct mention by;
};

struct buffer {
    int64_t number;
    struct buffer *root; /* itself, unless it is a sub-buffer, a block, or the host's memory */
    uint64_t offset, bytes;
    uint64_t handle, flags;
    enum memory_kind kind;
    struct mention made_by;
    char *block_name; /* NULL unless it is a block that has one */
    bool is_released;

    /* Set only in a root, which is a buffer that is not a part of another: */
    size_t holders;         /* references: the program's, and one for each part */
    bool has_unseen_writer; /* the host, another API or another process */
    bool has_address;
    struct extents unwritten;
    uint64_t opaque_commands,
        launches; /* the process's counts: when last updated, and at creation */
    struct access_history reads, writes;
    struct sent_range *sent;
    size_t sent_count;
};

/* What a command does to a range of a root. */
struct access {
    int64_t memory; /* the root; OBJECT_NONE is the host's address space */
    int64_t named;  /* the block that the command was given, or else the root */
    struct extent bytes;
    enum doubt doubt;
    const char *argument;
    bool writes;
    bool keeps_contents; /* digests show that it did not write after all */
    bool only_fills;     /* it cannot race, but makes the bytes count as written */
    uint64_t needs;      /* how many of the bytes must have been written; 0 for none */
    enum doubt need_doubt;
    uint64_t hash; /* of what it writes, or 0 */
    enum doubt hash_doubt;
};

/* All that one command does. */
struct work {
    struct mention by;
    bool is_launch;
    bool is_opaque; /* it may write any memory */
    size_t count;
    struct access accesses[];
};

struct buffers {
    /* Set by the caller: */
    const struct order *order;
    struct flaws *flaws;

    bool search_gave_up;
    struct map by_number, blocks_by_end;
    uint64_t opaque_commands, launches; /* counts of opaque commands, and of launches */
};

enum memory_origin {
    ORIGIN_FRESH,
    ORIGIN_FILLED,
    ORIGIN_SHARED, /* it can be written without a command */
};

/*
 * Adds an allocation of `api`. For a part of a parent, ORIGIN_FRESH makes its bytes unwritten
 * again.
 */
void buffers_add(struct buffers *buffers, const struct allocate_event *event,
                 enum memory_origin origin, const struct mention *made_by, const struct api *api);

void buffers_release(struct buffers *buffers, int64_t number);

/* From now on the buffer with that handle, or around that address, has unseen writers. */
void buffers_share(struct buffers *buffers, uint64_t handle);

/* Never NULL: a buffer whose allocation is not in the trace is created, and counts as written. */
struct buffer *buffers_get(struct buffers *buffers, int64_t number);

/*
 * The block that ends at that byte of the root, or NULL. Launch events identify a block that way.
 */
const struct buffer *buffers_block(const struct buffers *buffers, int64_t root, uint64_t end);

/* An order's on_ready(), for a `struct work`: reports what is wrong with it, and remembers it. */
void buffers_apply(void *buffers, const void *work, struct stamp stamp, bool gated);

void buffers_free(struct buffers *buffers);
