// SPDX-License-Identifier: MIT
/*
 * The copies that a shadow (see shadow.h) makes around a launch. They go to stages, which belong to
 * flyrec and are read after the whole command buffer.
 */
#pragma once

#include "inproc/tracer/opencl/shadow.h"
#include "inproc/tracer/values/footprint.h"

/* The first values of one argument at one moment. */
struct staged_value {
    uint32_t argument;
    enum moment when;
    enum snapshot_result result;
    uint64_t total, bytes;
    uint64_t offset; /* in its stage */
    bool is_svm;
};

/* All of a launch's. One block on the heap. */
struct staged_values {
    cl_mem buffer; /* the stage for buffers and images, or NULL */
    void *host;    /* that for SVM, which a command buffer cannot copy to a buffer; or NULL */
    uint64_t buffer_bytes, host_bytes;
    size_t count;
    struct staged_value list[];
};

/* Lists the values that the session wants, without stages. NULL if there are none. */
struct staged_values *stages_list_values(const struct kernel *kernel);

/*
 * Records the copies of one moment, the earlier first, and sets the stages that can be had.
 * `values` and `reach` may be NULL.
 */
void stages_record(struct chain *chain, enum moment when, const struct kernel *kernel,
                   struct staged_values *values, struct footprint *footprint);
