// SPDX-License-Identifier: MIT
/*
 * The copies that a shadow command buffer makes before and after a launch. They go to staging
 * buffers, which belong to flyrec and are read after the whole command buffer has run.
 */
#pragma once

#include "inproc/tracer/opencl/shadow_command_buffer.h"
#include "inproc/tracer/values/footprint.h"

/* The first values of one argument at one moment. */
struct staged_value {
    uint32_t argument;
    enum moment when;
    enum snapshot_result result;
    uint64_t total, bytes;
    uint64_t offset; /* in its staging buffer */
    bool is_svm;
};

/* All the staged values of a launch, in one allocation. */
struct staged_values {
    cl_mem buffer; /* staging for buffers and images, or NULL */
    void *host;    /* staging for SVM, which a command buffer cannot copy to a buffer; or NULL */
    uint64_t buffer_bytes, host_bytes;
    size_t count;
    struct staged_value list[];
};

/* Lists the wanted values, without staging buffers yet. NULL if there are none. */
struct staged_values *staging_list_values(const struct kernel *kernel);

/*
 * Records the copies for one moment into the shadow, and allocates their staging buffers where it
 * can. Call it for MOMENT_BEFORE first. `values` and `footprint` may be NULL.
 */
void staging_record(struct shadow_cursor *cursor, enum moment when, const struct kernel *kernel,
                    struct staged_values *values, struct footprint *footprint);
