// SPDX-License-Identifier: MIT
/*
 * Nothing can be queued between the commands of a command buffer. So to see the memory of its
 * launches, flyrec records a second command buffer, the shadow. That has every command which the
 * runtime has accepted for the program's, with copies around the launches (see stages.h), and it is
 * enqueued in place of the program's.
 *
 * The program's own command buffer stays as it would be without flyrec: its sync points have the
 * same numbers, and a refused command leaves nothing in it. Whenever the shadow cannot follow, it
 * is given up, and the program's runs without values.
 */
#pragma once

#include "inproc/tracer/objects/memory.h"
#include "inproc/tracer/opencl/call.h"

#define STAGES_BUDGET (1ull << 30) /* of the device's memory, for all command buffers */

/* Its functions need the lock of its batch, except shadow_release(). */
struct shadow {
    const struct route *route;
    cl_command_buffer_khr handle;
    cl_context context;
    clReleaseCommandBufferKHR_real *release;
    void *copy_buffer, *copy_image, *copy_svm; /* the last two may be NULL */
    bool revised;                              /* those three take properties */
    unsigned references;

    /* For each of the program's sync points, the one here that takes its place. */
    struct point_pair {
        cl_uint programs, own;
    } * points;
    size_t point_count;

    cl_mem *stages;
    size_t stage_count;
    uint64_t stage_bytes;

    /* What its copies read of memory that the program can take away; see loans.h. */
    struct borrowed {
        struct memory memory; /* a copy */
        int64_t number;
    } * borrowed;
    size_t borrowed_count;
};

/* What the next command of a shadow is to wait for. */
struct chain {
    struct shadow *shadow;
    cl_command_queue queue; /* as the program named it: mostly NULL */
    cl_uint count;
    cl_uint *waits; /* on the heap, with room for at least one */
};

/* The arguments that every recording function ends with. */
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
 * After a call of clRemapCommandBufferKHR that has succeeded. The new shadow shares the stages of
 * `from`, and its `count` commands in `remapped` correspond to `handles`. NULL on failure.
 */
struct shadow *shadow_remap(const struct shadow *from, const struct call *call, cl_uint count,
                            void *const *handles, void **remapped);

/* Both take NULL. The last release may run the program's destructor callbacks. */
struct shadow *shadow_hold(struct shadow *shadow);
void shadow_release(struct shadow *shadow);

/* A buffer that lasts as long as the shadow. NULL on failure, or past the budget. */
cl_mem shadow_add_stage(struct shadow *shadow, uint64_t bytes);

/* Says that a copy is to read `memory`. If this fails, it must not be recorded. */
bool shadow_borrow(struct shadow *shadow, const struct memory *memory);

/*
 * Whether all the memory that its copies read is still there. `is_gated`: the command buffer may
 * wait for the program, which can then free its own memory before flyrec has a chance to read it.
 */
bool shadow_can_read(const struct shadow *shadow, bool is_gated);

/*
 * To follow a recording call that has succeeded: start a chain at what the call waits for, repeat
 * the call, and end the chain. `point` is the sync point that the program's command got. `handle`
 * receives the new command's if the program asked for one. If any of these returns false, the
 * shadow no longer matches. Always end a chain that has been started.
 */
bool chain_start(struct chain *chain, struct shadow *shadow, const struct call *call);
bool chain_repeat(struct chain *chain, const struct call *call, void **handle);
bool chain_end(struct chain *chain, cl_uint point);

/* The next command is to wait for that one alone. */
void chain_go_on_from(struct chain *chain, cl_uint point);
