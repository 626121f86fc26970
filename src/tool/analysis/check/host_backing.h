// SPDX-License-Identifier: MIT
/*
 * Buffers that lie in the program's own memory. A runtime may keep a copy of one elsewhere, so the
 * program may change it only through a mapping, and two such buffers may not share written bytes.
 */
#pragma once

#include "tool/analysis/check/buffers.h"

struct host_backing {
    int64_t twin;                  /* a buffer on some of the same bytes, or OBJECT_NONE */
    bool was_touched, was_written; /* by commands */

    /* What some of its bytes held when the buffer was made, or after a launch: */
    struct contents known;
    struct extent known_bytes;
    struct mention known_by;
    struct stamp known_after; /* of that launch; position 0 for none */
    uint64_t opaque_commands; /* the process's count then */

    /* A change that a command queued later may yet explain, by running beside its launch: */
    bool has_suspect;
    struct flaw suspect;
    struct stamp suspect_seen_by;
};

/* `hash` is that of the buffer's bytes, or 0. */
void host_backing_add(struct buffers *buffers, struct buffer *buffer, uint64_t hash);
void host_backing_remove(struct buffers *buffers, struct buffer *buffer);

/* Inside the order's on_ready(): before and after the work's accesses enter the histories. */
void host_backing_before(struct buffers *buffers, const struct work *work, struct stamp stamp);
void host_backing_after(struct buffers *buffers, const struct work *work, struct stamp stamp);

/* Reports the buffer's suspected change, if it has one. */
void host_backing_finish(struct buffers *buffers, struct buffer *buffer);
