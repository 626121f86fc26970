// SPDX-License-Identifier: MIT
/* Device memory: buffers, parts of them, images, and allocations that are used by address. */
#pragma once

#include "inproc/tracer/objects/objects.h"
#include "inproc/tracer/ranges.h"
#include "shared/events/elements.h"
#include "shared/events/extents.h"

#define SHAPE_MAX 96

/* Where a memory's bytes begin in the allocation that they belong to. */
struct storage {
    int64_t number;
    uint64_t offset;
};

struct memory {
    const struct object *object;
    void *handle; /* or the address, if it has one */
    enum memory_kind kind;
    uint64_t bytes;
    uint64_t flags;
    int64_t root; /* a sub-buffer's parent, or else its own number */
    uint64_t root_offset;
    void *reader;             /* for MEMORY_SHARED, the API's function that copies from it */
    void *backing;            /* the buffer that a one-dimensional image is a view of, or NULL */
    const void *owner;        /* the CUDA context or module that it ends with, or NULL */
    const char *variable;     /* its name in that module, or NULL */
    struct span host_storage; /* OpenCL: its bytes, if the program frees them and not the runtime */
    uint64_t pixel_bytes;     /* of an image, like the next three */
    uint64_t pixels[3];
    struct element pixel;
    uint32_t layout, order, channel; /* of an image, in the API's numbers */
    char shape[SHAPE_MAX];
    bool is_view; /* a root without bytes of its own: an image of a buffer, or a buffer on SVM */
    struct storage viewed;
    bool in_host_memory;    /* the host can write it while a kernel runs; set in the root */
    bool is_unsafe_to_read; /* in a root: see SNAPSHOT_UNSAFE */
    bool is_registered;     /* in a root: host memory that CUDA has pinned, and did not allocate */
    bool is_block;
    bool is_labelled; /* `shape` and `pixel` are the name and the type of a block */

    /* Kept only where the session inspects; in the root, and under the session lock. */
    struct memory *whole; /* the root, which lives as long as its parts do */
    struct extents written;
    bool guessed;      /* something may write it unseen */
    bool launched;     /* on, by a kernel that may have written any part of it */
    bool adjoins_next; /* into the mapping that begins at its end, if there is one */
};

/* Whether it lies in memory that the program got from the system, and gives back unseen. */
static inline bool memory_is_program_owned(const struct memory *memory)
{
    return memory->host_storage.data && memory->kind != MEMORY_SHARED;
}

/* Makes the object's state a memory with nothing known of it. NULL if `object` is. */
struct memory *memory_start(struct object *object, void *handle, enum memory_kind kind);

struct storage memory_storage(const struct memory *memory);

/* Makes `view` one of the bytes of `viewed`, from `offset` on. */
void memory_make_view(struct memory *view, const struct memory *viewed, uint64_t offset);

extern struct ranges shared_allocations; /* all memory that is used by address */
extern struct ranges mappings;           /* the host's views of buffers, while they are mapped */

enum write_state {
    UNWRITTEN,
    PERHAPS_WRITTEN,
    WRITTEN,
};

/* Whether bytes of `memory` have defined contents. */
void memory_set_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes,
                            enum write_state write_state);
enum write_state memory_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes);

/* For a launch that is inspected, and so is known to write only when the trace is read. */
void memory_note_launch(const struct memory *memory);

/* For a write whose extent flyrec does not see. */
void memory_assume_written(const struct memory *memory);

/* The extents with defined contents, from the memory's own start. Returns whether it is a guess. */
bool memory_written(const struct memory *memory, struct extents *written);

void memory_record_allocation(const struct memory *memory, uint32_t site);

/* Records the site of an allocation that has failed, if there can be an incident to name it. */
void memory_record_failed_allocation(const void *caller);

/* The event for the program's last release. Make it before, since the entry may then be reused. */
struct release_event memory_release_event(const struct memory *memory, uint32_t site);
void memory_record_release(const struct release_event *event);
