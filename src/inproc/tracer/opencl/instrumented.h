// SPDX-License-Identifier: MIT
/*
 * A program with trace points is built twice. The build that the traced program holds has them
 * compiled out, so its queries, logs and binaries are as without flyrec. The instrumented program
 * has them compiled in. Each kernel has an instrumented kernel too, which gets the same arguments
 * and is launched in its place.
 */
#pragma once
#include "inproc/tracer/opencl/command.h"
#include "shared/code/source/files.h"

struct record_sink;

struct instrumented_program {
    const struct route *route;
    cl_program handle;
    cl_context context;
    uint64_t hash;
    unsigned references;
    struct record_sink *sinks; /* one for each device */
    pthread_mutex_t lock;      /* guards `sinks` */
};

struct instrumented_kernel {
    struct instrumented_program *program;
    cl_kernel handle;
    bool has_points;
    cl_uint first_added;  /* the index of the first parameter that FLYREC_PARAM adds */
    pthread_mutex_t lock; /* held from setting the added parameters until the launch */
};

/* What a build needs for its trace points. */
struct instrumented_plan {
    bool is_needed;
    /* On the heap: -I for flyrec's header, if the compiler would not find it. */
    char *folder_option;
};

/* Scans the source for trace points, and stores their formats if they are wanted. */
struct instrumented_plan instrumented_plan_for(const struct compilation *compilation,
                                               uint64_t hash);

/* Repeats the call, which builds or compiles `program`, with trace points on. NULL on failure. */
struct instrumented_program *instrumented_build(const struct call *call, cl_program program,
                                                uint64_t hash,
                                                const struct compilation *compilation);

/* Repeats a link. `inputs` has the instrumented program of each input. NULL on failure. */
struct instrumented_program *instrumented_link(const struct call *call,
                                               struct instrumented_program *const *inputs,
                                               uint64_t hash);

/* These three accept NULL. */
struct instrumented_program *instrumented_hold(struct instrumented_program *program);
void instrumented_release(struct instrumented_program *program);
void instrumented_kernel_free(struct instrumented_kernel *kernel);

/* Both return NULL on failure. `count` is the number of the original kernel's parameters. */
struct instrumented_kernel *instrumented_kernel_create(struct instrumented_program *program,
                                                       const char *name, size_t count);
struct instrumented_kernel *instrumented_kernel_clone(const struct instrumented_kernel *from);

/* Repeats a clSetKernel* call. `index` points to the call's argument index, or is NULL. */
void instrumented_kernel_repeat(const struct instrumented_kernel *kernel, const struct call *call,
                                cl_uint *index);

/* Call it after command_begin(), before recording. `kernel` points into the call's arguments. */
void instrumented_launch_prepare(struct opencl_command *command,
                                 struct instrumented_kernel *instrumented, cl_kernel *kernel,
                                 const struct signature *signature, uint64_t number);
