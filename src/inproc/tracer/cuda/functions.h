// SPDX-License-Identifier: MIT
/* What is known of a kernel from its handle, which may be a CUfunction or a CUkernel. */
#pragma once

#include "inproc/tracer/cuda/modules.h"
#include "inproc/tracer/objects/kernel.h"

/* A kernel's parameters as the driver lays them out. Interned, and freed with its signature. */
struct cuda_layout {
    struct signature_attachment attachment;
    const struct signature *signature;
    uint64_t program; /* its module's hash */
    uint32_t build;
    bool has_points;         /* its module has trace points, and they may be wanted */
    bool is_unknown;         /* the driver gave no layout, so there are no slots */
    bool may_change;         /* the driver may say more next time */
    const char *unsupported; /* why it cannot be replayed, or NULL */
    size_t bytes;            /* of all its parameters */
    size_t most_encoded;     /* the most bytes that they can take in a `launch` event */
    struct slot {
        uint32_t offset, size;
        enum slot_use {
            SLOT_NUMBER,
            SLOT_POINTER,
            SLOT_UNTYPED_WORD, /* a pointer if it can be one */
            SLOT_STRUCT,       /* or anything else that may have pointers in it */
        } use;
    } slots[]; /* one for each parameter */
};

/* What cuFuncSetBlockShape, cuParamSet... and the like have set for a legacy cuLaunch. */
struct preparation {
    unsigned block[3], shared_bytes;
    uint8_t parameters[4096];
};

struct device_function {
    const struct cuda_layout *layout; /* NULL until its first launch; its signature is held */
    struct cuda_module *module;       /* NULL unless the program has been seen to get it from one */
    int64_t module_number;
    char *symbol;
    char *declared; /* from flyrec_python_declare_kernel(), or NULL */
    bool is_kernel;
    struct preparation *preparation; /* or NULL */
};

/* Both are NULL if the driver does not know the handle either. `*module` may be set to NULL. */
const struct cuda_layout *layout_of(CUfunction handle, const struct cuda_module **module);
struct preparation *preparation_of(CUfunction handle);

/*
 * For flyrec's Python module, before the kernel's first launch. `parameters` is as in
 * shared/events/parameters.h, and is ignored if the driver has another number of them.
 */
__attribute__((visibility("default"))) void flyrec_python_declare_kernel(CUfunction handle,
                                                                         const char *parameters);
