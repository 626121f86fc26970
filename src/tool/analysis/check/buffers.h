// SPDX-License-Identifier: MIT
/* One process's memory: what has been written, what is mapped, and who may still touch it. */
#pragma once

#include "shared/api/api.h"
#include "tool/analysis/check/history.h"
#include "tool/analysis/check/work.h"

#define BUFFER_MAX_SENT 64       /* ranges whose contents are remembered */
#define BUFFER_MAX_MAPPINGS 1024 /* open at a time */

struct sent_range {
    struct extent bytes;
    uint64_t hash;
    uint64_t launches; /* the process's count of launches when the range was sent */
    enum doubt doubt;
    struct mention by;
};

struct buffer {
    int64_t number;
    struct buffer *parent;  /* of a sub-buffer, a block or an image; the host's memory; or NULL */
    struct buffer *root;    /* the last of its ancestors, or itself */
    uint64_t offset, bytes; /* in the root */
    uint64_t handle, flags;
    enum memory_kind kind;
    struct mention made_by;
    char *block_name; /* NULL unless it is a block that has one */
    bool is_block, is_released;
    size_t holders;               /* references: the program's, and one for each child */
    struct host_backing *backing; /* if it lies in the program's own memory; see host_backing.h */

    /* By the calls so far, whether or not their commands have run: */
    size_t open_maps;
    bool is_used;       /* by a command other than a map or an unmap */
    bool is_host_sized; /* the host has supplied all of its bytes at once */

    /* Set only in a root: */
    bool has_unseen_writer; /* the host, another API or another process */
    bool has_address;
    struct extents unwritten;
    uint64_t opaque_commands;  /* the process's count when `unwritten` was last updated */
    uint64_t launches, tables; /* the process's counts at its creation */
    struct access_history reads, writes;
    struct flaw **early_reads; /* groups: a kernel may have read it before anything was written */
    size_t early_read_count;
    struct flaw *early_download; /* group: the host's last read of bytes that nothing had written */
    struct extent downloaded;    /* by that read */
    struct sent_range *sent;
    size_t sent_count;
    struct past_access *mappings; /* the maps that have run, and whose unmaps have not */
    size_t mapping_count;
};

struct buffers {
    /* Set by the caller: */
    const struct order *order;
    struct flaws *flaws;

    bool search_gave_up;
    bool has_wide_reach;     /* some kernel may use memory that is not among its arguments */
    bool transfers_mappings; /* a command has had a mapping as its host memory */
    struct map by_number, blocks_by_end;
    struct map freed;            /* the call that freed each buffer while commands were held */
    struct buffer **host_backed; /* sorted by address */
    size_t host_backed_count;
    uint64_t opaque_commands, launches;
    uint64_t tables; /* counts the writes from the host that could be tables of pointers */
};

enum memory_origin {
    ORIGIN_FRESH,
    ORIGIN_FILLED,
    ORIGIN_SHARED, /* it can be written without a command */
};

struct new_buffer {
    const struct allocate_event *event;
    enum memory_origin origin; /* ORIGIN_FRESH makes the bytes of a part unwritten again */
    struct mention made_by;
    const struct api *api;
    uint64_t host_address; /* of the program's own memory, if the buffer lies in that; or 0 */
    uint64_t host_hash;    /* of that memory, or 0 */
};

void buffers_add(struct buffers *buffers, const struct new_buffer *given);

/* Reports a mapping that is left open, once the buffer's last part has been released too. */
void buffers_release(struct buffers *buffers, int64_t number, const struct mention *by);

/* From now on the buffer with that handle, or around that address, has unseen writers. */
void buffers_share(struct buffers *buffers, uint64_t handle);

/* NULL if the buffer is not known, or no longer. */
static inline struct buffer *buffers_find(const struct buffers *buffers, int64_t number)
{
    return map_get(&buffers->by_number, (uint64_t)number);
}

/* Never NULL: a buffer whose allocation is not in the trace is created, and counts as written. */
struct buffer *buffers_get(struct buffers *buffers, int64_t number);

/*
 * The block that ends at that byte of the root, or NULL. Launch events identify a block that way.
 */
const struct buffer *buffers_block(const struct buffers *buffers, int64_t root, uint64_t end);

/* An access that touches all of that range of the buffer. */
struct access buffer_access(const struct buffer *buffer, uint64_t offset, uint64_t bytes);

/* The access of a free in a queue, which is like a write of the whole buffer. */
struct access buffer_freeing(const struct buffer *buffer);

/* Call these before `unwritten` or `sent` is used, and after bytes have been overwritten. */
void buffer_catch_up(const struct buffers *buffers, struct buffer *root);
void buffer_forget_sent(struct buffer *root, struct extent bytes);

/* Like flaws_add(), for a finding about bytes of a root, as bytes of the buffer `named` if that
 * says more. */
struct flaw *buffers_report(struct buffers *buffers, struct flaw flaw, int64_t named);

/* Reports what is left at the end. `has_exited`: the process ended where it meant to. */
void buffers_finish(struct buffers *buffers, bool has_exited);

void buffers_free(struct buffers *buffers);
