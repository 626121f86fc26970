// SPDX-License-Identifier: MIT
/* A batch is what flyrec knows of a command buffer: the commands in it, and its shadow. */
#pragma once

#include "inproc/tracer/opencl/stages.h"
#include "inproc/tracer/transfer.h"

#include <pthread.h>

/* So many `values` events at most come of one run. A command counts its events in 16 bits. */
#define BATCH_MAX_VALUES 4000

enum {
    SIZES_OFFSET,
    SIZES_GLOBAL,
    SIZES_LOCAL,
    SIZES_KINDS
};

/* A launch as it was put into a command buffer, or as it was last updated. */
struct held_launch {
    const struct signature *signature;
    struct span arguments;        /* as a launch event has them */
    struct footprint *footprint;  /* where the session inspects */
    struct staged_values *values; /* or NULL */
    bool is_staged;               /* the shadow has copies around it */
    bool shares_with_host;        /* where the session copies; see
                                     inproc/tracer/values/hidden_dependencies.h */
    cl_uint dimensions;
    bool has_sizes[SIZES_KINDS];
    size_t sizes[SIZES_KINDS][3];
    /* Only if the program can update it: */
    void *handle, *shadow_handle;
    struct kernel kernel;
};

/* A copy or a fill. These are kept only where the session inspects, to know what is written. */
struct held_write {
    struct transfer_request transfer; /* not measured, and without pointers to the arrays below */
    bool has_origin[2], has_region;
    size_t origin[2][3], region[3];
    size_t position; /* how many launches come before it */
};

struct batch_contents {
    cl_command_queue queue;
    struct shadow *shadow; /* or NULL; the launches' stages are valid only while there is one */
    struct held_launch *launches;
    struct held_write *writes;
    size_t launch_count, write_count, value_count;
};

struct batch {
    pthread_mutex_t lock; /* never held while a command is enqueued */
    struct batch_contents contents;
    struct shadow *given_up; /* to be released once the lock is */
};

/* Returns the batch with its lock taken, or NULL if the handle is not known. */
struct batch *batch_lock(cl_command_buffer_khr handle);
void batch_unlock(struct batch *batch);

/* From now on the program's own command buffer runs. It needs the lock. */
void batch_give_up_shadow(struct batch *batch);

/* Makes `contents` those of the command buffer that the call has created, or else frees them. */
void batch_start(const struct call *call, struct batch_contents *contents);

/* Takes those of `given` that are not NULL. With 0 for `dimensions`, their number stays. */
void held_launch_set_sizes(struct held_launch *launch, cl_uint dimensions,
                           const size_t *const given[static SIZES_KINDS]);
