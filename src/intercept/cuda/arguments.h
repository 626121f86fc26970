// SPDX-License-Identifier: MIT
/* One launch's geometry and arguments, whichever way the program gave them. */
#pragma once

#include "intercept/cuda/functions.h"
#include "intercept/reach.h"

#define INLINE_ARGUMENTS 24
#define INNER_POINTERS_SHOWN 32

struct launch_shape {
    uint64_t grid[3], block[3];
    uint64_t cluster[3]; /* 0 without one */
    uint32_t shared_bytes;
    bool cooperative;
};

/* From any of the driver's structs that have these members. */
#define SHAPE_OF(from)                                                 \
    (struct launch_shape)                                              \
    {                                                                  \
        {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},        \
            {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, \
            .shared_bytes = (from)->sharedMemBytes                     \
    }

/* One or the other. */
struct given_arguments {
    void **each;
    struct span packed;
};

struct given_arguments arguments_given(void **each, void **extra);

/* The bytes of one argument; NULL if the program has not given them. */
const void *argument_bytes(const struct given_arguments *given, const struct layout *layout,
                           size_t index);

/* It points into the program's memory, and is valid during the call. */
struct bound_kernel {
    struct kernel kernel;
    const struct layout *layout;
    size_t pointer_count;
    struct inner_pointer pointers[INNER_POINTERS_SHOWN];
    struct argument_value inline_values[INLINE_ARGUMENTS];
};

/* Finds the memory that the arguments point to. False without memory; otherwise free it. */
bool bound_kernel_init(struct bound_kernel *bound, const struct layout *layout,
                       const struct given_arguments *given);
void bound_kernel_free(struct bound_kernel *bound);

/* With what pointers inside values lead to, and the variables of `module`, which may be NULL. */
struct reach *bound_kernel_reach(struct bound_kernel *bound, const struct module *module);

/* `event` has the fields of its command, and its number. */
void bound_kernel_record(const struct bound_kernel *bound, const struct launch_shape *shape,
                         uint64_t time, struct launch_event *event);
