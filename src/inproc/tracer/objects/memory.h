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
    int64_t root; /* the number of a sub-buffer's parent, or else its own */
    uint64_t root_offset;
    void *reader;             /* MEMORY_SHARED: the API function that reads it */
    void *backing;            /* the buffer behind a 1D image, or NULL */
    const void *owner;        /* the CUDA context or module that frees it, or NULL */
    const char *variable;     /* its name in that module, or NULL */
    struct span host_storage; /* OpenCL: the SVM or host memory that holds it, if any */
    uint64_t pixel_bytes;     /* of an image, like `pixels` and `pixel` */
    uint64_t pixels[3];
    struct element pixel;
    uint32_t layout, order, channel; /* of an image, in the API's numbers */
    char shape[SHAPE_MAX];
    bool is_view; /* an image on a buffer, or a buffer on SVM; see `viewed` */
    struct storage viewed;
    bool in_host_memory;    /* in a root: the host can write it while a kernel runs */
    bool is_unsafe_to_read; /* in a root: see SNAPSHOT_UNSAFE */
    bool is_registered;     /* in a root: host memory that CUDA pinned but did not allocate */
    bool is_mapping;        /* in a root: see inproc/tracer/cuda/mappings.h */
    bool holds_tensor_map;  /* in a root: see inproc/tracer/cuda/handles.h */
    bool is_block;
    bool is_labelled; /* `shape` and `pixel` hold a block's name and type */

    /* The root, which lives as long as its parts do. */
    struct memory *whole;
    /* These are kept in the root, under the session lock, and only if `session_inspects`: */
    struct extents written;
    uint32_t changes; /* `session_changes` when `written` was last right; or 0 */
    bool guessed;     /* `written` is a guess: flyrec may have missed writes */
    bool launched;    /* passed to a kernel, which may have written any part */
    /* For --nan: the type that a launch last gave to the memory at that offset. */
    struct element learned;
    uint64_t learned_at;
    enum scalar_type learned_real; /* the last floating-point one, at any offset */
    /* For inproc/tracer/cuda/reach.c: */
    struct extents array_starts; /* the first byte of each */
    uint64_t transfer_end;       /* where the last transfer to it ended */
    int64_t first_queue;         /* plus one, of the first launch that used it */
    bool has_several_queues;     /* also read without the lock */
};

/* Whether the bytes are in host memory that the program can free without calling the API. */
static inline bool memory_is_program_owned(const struct memory *memory)
{
    return memory->host_storage.data && memory->kind != MEMORY_SHARED;
}

/* Initialises the object's state as a memory. NULL if `object` is NULL, or without memory. */
struct memory *memory_start(struct object *object, void *handle, enum memory_kind kind);

struct storage memory_storage(const struct memory *memory);

/* Notes that `view` shares the bytes of `viewed`, from `offset` on. */
void memory_make_view(struct memory *view, const struct memory *viewed, uint64_t offset);

extern struct ranges shared_allocations; /* all memory that is used by address */
extern struct ranges mappings;           /* the host's views of buffers, while they are mapped */

enum write_state {
    UNWRITTEN,
    PERHAPS_WRITTEN,
    WRITTEN,
};

/* Set and get whether a range of `memory` has been initialised. */
void memory_set_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes,
                            enum write_state write_state);
enum write_state memory_write_state(const struct memory *memory, uint64_t offset, uint64_t bytes);

/* For an inspected launch. What it wrote is worked out only when the trace is read. */
void memory_note_launch(const struct memory *memory);

/* Notes that a launch uses the memory from `offset` on as `element`, which may be unknown. */
void memory_learn_element(const struct memory *memory, uint64_t offset, struct element element);

/* What was last noted for that same offset. Its scalar is SCALAR_UNKNOWN if nothing was. */
struct element memory_learned_element(const struct memory *memory, uint64_t offset);

/* The last floating-point type that was noted, at any offset; or SCALAR_UNKNOWN. */
enum scalar_type memory_learned_real(const struct memory *memory);

/* For a write whose extent flyrec does not see. */
void memory_assume_written(const struct memory *memory);

/* Gets the initialised extents, relative to the memory's start. True if they are a guess. */
bool memory_written(const struct memory *memory, struct extents *written);

void memory_record_allocation(const struct memory *memory, uint32_t site);

/* Records the call site of a failed allocation, if triggers are armed, for an incident to show. */
void memory_record_failed_allocation(const void *caller);

/* Build this event before the last release, since the entry may be reused right after it. */
struct release_event memory_release_event(const struct memory *memory, uint32_t site);
void memory_record_release(const struct release_event *event);
