// SPDX-License-Identifier: MIT
/*
 * Programs. To learn the names and types of kernels' parameters, flyrec adds -cl-kernel-arg-info to
 * every build, and hides the option from the program's queries.
 */
#pragma once

#include "inproc/tracer/objects/kernel.h"
#include "inproc/tracer/opencl/platform.h"
#include "shared/code/source/typedefs.h"

struct program {
    uint64_t hash;
    struct definition *definition; /* held until the handle is another program's */
    uint32_t code, build;          /* under capture, the ids of its `code` and `build` events */
    bool takes_option;
    bool predates_argument_info; /* its device is known to be older than OpenCL 1.2 */
    bool option_added;
    bool linked, is_source;
    bool log_recorded;
    struct instrumented_program *instrumented; /* or NULL */
    char *added_folder;     /* the -I option for flyrec's headers, if it was added */
    char *options;          /* the program's own, from its last build; NULL if it gave none */
    char *facts;            /* see program_facts.h */
    uint64_t indexing_cost; /* see indexing.c */
    /* Worked out when first needed, under the session lock, and forgotten at the next build: */
    bool scanned;
    struct typedefs typedefs;
    const struct signature **signatures; /* held */
    size_t signature_count;
    bool knows_withheld; /* see argument_info.c */
    unsigned withheld;   /* a bit for each query, from CL_KERNEL_ARG_ADDRESS_QUALIFIER on */
};

/* Returns the number of devices; 0 if the query fails. */
size_t program_devices(const struct route *route, cl_program handle,
                       cl_device_id devices[static MAX_DEVICES]);

/* These three return a string on the heap, or NULL. The log is that of the first device. */
char *program_source(const struct route *route, cl_program handle);
char *program_first_log(const struct route *route, cl_program handle);
char *program_kernel_name(const struct route *route, cl_kernel handle);

/* Copies what a type name stands for (see typedefs_resolve()) into `element`. */
void program_resolve_type(const struct route *route, cl_program handle, const char *name,
                          char element[static TYPE_NAME_MAX]);

/*
 * Whether the instrumented program may run in its place. An idle program's launches run the
 * original, and the two would each have their own variables.
 */
bool program_may_be_replaced(const struct route *route, cl_program handle,
                             const struct program *program);

/* Records the log of a build that failed, unless that has been done. */
void program_record_log(const struct route *route, cl_program handle);
