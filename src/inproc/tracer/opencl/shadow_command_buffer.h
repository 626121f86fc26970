// SPDX-License-Identifier: MIT
/*
 * Nothing can be queued between the commands of a command buffer. So to see its launches' memory,
 * flyrec records a shadow command buffer, and enqueues that instead. The shadow has every command
 * that the runtime accepted for the original, with copies around the launches (see staging.h).
 *
 * The original stays as it would be without flyrec: its sync points have the same numbers, and a
 * refused command leaves nothing in it. Whenever the shadow cannot be kept in step, it is dropped,
 * and the original runs without values.
 */
#pragma once

#include "inproc/tracer/objects/memory.h"
#include "inproc/tracer/opencl/call.h"

#define DEVICE_STAGING_BUDGET (1ull << 30) /* of the device's memory, for all command buffers */

/* All functions but shadow_release() need the lock of the shadow's `struct cmdbuf`. */
struct shadow {
    const struct route *route;
    cl_command_buffer_khr handle;
    cl_context context;
    clReleaseCommandBufferKHR_real *release;
    void *copy_buffer, *copy_image, *copy_svm; /* runtime's functions; the last two may be NULL */
    bool revised; /* the copy functions take properties; see revisions.h */
    unsigned references;

    /* Maps the program's sync points to the shadow's. */
    struct point_pair {
        cl_uint programs, own;
    } * points;
    size_t point_count;

    cl_mem *staging;
    size_t staging_count;
    uint64_t staging_bytes;

    /* The memory that the copies read and that the program can free; see pending_reads.h. */
    struct shadow_source {
        struct memory memory; /* a copy */
        int64_t number;
    } * sources;
    size_t source_count;
};

/* A position in a shadow that is being recorded: what its next command is to wait for. */
struct shadow_cursor {
    struct shadow *shadow;
    cl_command_queue queue; /* as the program gave it; usually NULL */
    cl_uint count;
    cl_uint *waits; /* on the heap, with room for at least one */
};

/* The last four arguments of every clCommand* function. */
struct recording_tail {
    cl_uint *count;
    const cl_uint **waits;
    cl_uint **point;
    void ***handle;
};

struct recording_tail recording_tail_of(const struct function *function, void *args);

/* After a call of clCreateCommandBufferKHR that has succeeded. NULL on failure. */
struct shadow *shadow_create(const struct call *call);

/*
 * After a successful clRemapCommandBufferKHR. The new shadow shares the staging buffers of `from`.
 * `remapped` receives the new handles of the `count` commands in `handles`. NULL on failure.
 */
struct shadow *shadow_remap(const struct shadow *from, const struct call *call, cl_uint count,
                            void *const *handles, void **remapped);

/* Both accept NULL. The last release may run the program's destructor callbacks. */
struct shadow *shadow_hold(struct shadow *shadow);
void shadow_release(struct shadow *shadow);

/* Creates a staging buffer that lasts as long as the shadow. NULL on failure, or over budget. */
cl_mem shadow_add_staging(struct shadow *shadow, uint64_t bytes);

/* Notes that a copy will read `memory`. If this fails, do not record the copy. */
bool shadow_note_source(struct shadow *shadow, const struct memory *memory);

/*
 * Whether all the memory that the copies read still exists. `is_blocked` means that the command
 * buffer may wait for the program, which could free its host memory before the copies run.
 */
bool shadow_can_read(const struct shadow *shadow, bool is_blocked);

/*
 * To mirror a successful clCommand* call: start a cursor at the call's wait list, repeat the call,
 * and always end the cursor. `point` is the sync point of the program's command. `handle` receives
 * the new command's handle if the program asked for one. After any false, drop the shadow.
 */
bool cursor_start(struct shadow_cursor *cursor, struct shadow *shadow, const struct call *call);
bool cursor_repeat(struct shadow_cursor *cursor, const struct call *call, void **handle);
bool cursor_end(struct shadow_cursor *cursor, cl_uint point);

/* Makes the next command wait for `point` alone. */
void cursor_advance(struct shadow_cursor *cursor, cl_uint point);
