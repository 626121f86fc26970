// SPDX-License-Identifier: MIT
/* What flyrec knows of a command buffer (cl_khr_command_buffer): its commands and its shadow. */
#pragma once

#include "inproc/tracer/opencl/staging.h"
#include "inproc/tracer/transfer.h"

#include <pthread.h>

/* The most `values` events for one enqueue, since a command counts its events in 16 bits. */
#define CMDBUF_MAX_VALUES 4000

enum {
    SIZES_OFFSET,
    SIZES_GLOBAL,
    SIZES_LOCAL,
    SIZES_KINDS
};

/* A launch as it was put into a command buffer, or as it was last updated. */
struct cmdbuf_launch {
    const struct signature *signature;
    struct definition *site;      /* where it was recorded; held, or NULL */
    struct span arguments;        /* encoded as in a launch event */
    struct footprint *footprint;  /* only if `session_inspects` */
    struct staged_values *values; /* or NULL */
    bool is_staged;               /* the shadow has copies around it */
    bool shares_with_host;        /* only if `session_reads_back` */
    cl_uint dimensions;
    bool has_sizes[SIZES_KINDS];
    size_t sizes[SIZES_KINDS][3];
    /* Only if the program can update it: */
    void *handle, *shadow_handle;
    struct kernel kernel;
};

/* A copy or a fill. Kept only if `session_inspects`, to know which bytes get written. */
struct cmdbuf_write {
    struct transfer_request transfer; /* not measured, and without pointers to the arrays below */
    bool has_origin[2], has_region;
    size_t origin[2][3], region[3];
    size_t position; /* how many launches come before it */
};

struct cmdbuf_contents {
    cl_command_queue queue;
    struct shadow *shadow; /* or NULL; the launches' staging buffers belong to it */
    struct cmdbuf_launch *launches;
    struct cmdbuf_write *writes;
    size_t launch_count, write_count, value_count;
};

struct cmdbuf {
    pthread_mutex_t lock; /* never held while a command is enqueued */
    struct cmdbuf_contents contents;
    struct shadow *dropped_shadow; /* cmdbuf_unlock() releases it */
};

/* Finds and locks the command buffer's state. NULL if the handle is not known. */
struct cmdbuf *cmdbuf_lock(cl_command_buffer_khr handle);
void cmdbuf_unlock(struct cmdbuf *cmdbuf);

/* From now on the program's own command buffer is enqueued, without values. Needs the lock. */
void cmdbuf_drop_shadow(struct cmdbuf *cmdbuf);

/* Moves `contents` to the command buffer that the call has created, or frees them on failure. */
void cmdbuf_start(const struct call *call, struct cmdbuf_contents *contents);

/* Copies the arrays in `given` that are not NULL. A `dimensions` of 0 keeps the old number. */
void cmdbuf_launch_set_sizes(struct cmdbuf_launch *launch, cl_uint dimensions,
                             const size_t *const given[static SIZES_KINDS]);
