// SPDX-License-Identifier: MIT
/*
 * A program with trace points is built twice. The one that the traced program holds has none, so
 * all its queries, logs and binaries are as they would be without flyrec. Its twin has them. Each
 * kernel has a twin too, which gets the same arguments and is launched in its place.
 */
#pragma once
#include "inproc/tracer/opencl/call.h"
#include "shared/code/source/files.h"

#include <pthread.h>

struct port;

struct twin {
    const struct route *route;
    cl_program handle;
    cl_context context;
    uint64_t hash;
    unsigned references;
    struct port *ports;   /* see inproc/tracer/opencl/port.h */
    pthread_mutex_t lock; /* for those */
};

struct twin_kernel {
    struct twin *twin;
    cl_kernel handle;
    bool has_points;
    cl_uint first_added;  /* the index of the two parameters that FLYREC_PARAM adds */
    pthread_mutex_t lock; /* from setting those to the launch */
};

/* What a build needs for its trace points. */
struct twin_plan {
    bool is_needed;
    /* On the heap: -I for flyrec's header, if the compiler would not find it. */
    char *folder_option;
};

/* Stores the formats, too. */
struct twin_plan twin_plan_for(const struct compilation *compilation, uint64_t hash);

/* Does to a twin what the call, which builds or compiles, does to `program`. May be NULL. */
struct twin *twin_build(const struct call *call, cl_program program, uint64_t hash,
                        const struct compilation *compilation);

/* The same for a link. `twins` has one for each of its parts. */
struct twin *twin_link(const struct call *call, struct twin *const *twins, uint64_t hash);

/* These three take NULL. */
struct twin *twin_hold(struct twin *twin);
void twin_release(struct twin *twin);
void twin_kernel_free(struct twin_kernel *kernel);

/* `count` is of the original's parameters. NULL on failure, like the next. */
struct twin_kernel *twin_kernel_create(struct twin *twin, const char *name, size_t count);
struct twin_kernel *twin_kernel_clone(const struct twin_kernel *from);

/* Repeats a call that has set part of a kernel. `index` points into its arguments, or is NULL. */
void twin_kernel_repeat(const struct twin_kernel *kernel, const struct call *call, cl_uint *index);
