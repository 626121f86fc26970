// SPDX-License-Identifier: MIT
/* One launch's geometry and arguments, whichever way the program gave them. */
#pragma once

#include "inproc/tracer/cuda/functions.h"

#define INLINE_ARGUMENTS 24
#define INNER_POINTERS_SHOWN 32

struct launch_shape {
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t cluster[3]; /* 0 without one */
    bool cooperative, is_dependent;
    struct span attributes; /* of struct launch_attribute */
};

/* The shape in any of the driver's structs that have these members. */
#define SHAPE_OF(from)                                                 \
    (struct launch_shape)                                              \
    {                                                                  \
        {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},        \
            {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, \
            .shared_bytes = (from)->sharedMemBytes                     \
    }

/* A launch passes either an array of pointers to its arguments, or one packed buffer. */
struct given_arguments {
    void **each;
    struct span packed;
};

struct span arguments_in_extra(void **extra);

static inline struct given_arguments arguments_given(void **each, void **extra)
{
    return (struct given_arguments){each, each ? string_span(NULL) : arguments_in_extra(extra)};
}

/* The bytes of one argument; NULL if the program has not given them. */
static inline const void *argument_bytes(const struct given_arguments *given,
                                         const struct cuda_layout *layout, size_t index)
{
    struct slot slot = layout->slots[index];

    if (LIKELY(given->each))
        return given->each[index];
    return given->packed.data && (size_t)slot.offset + slot.size <= given->packed.size
               ? (const char *)given->packed.data + slot.offset
               : NULL;
}

/* What a short buffer has of a struct, for which argument_bytes() is NULL. It may be empty. */
struct span argument_beginning(const struct given_arguments *given,
                               const struct cuda_layout *layout, size_t index);

/* The pointers inside struct arguments. Only the first few are recorded. */
struct inner_pointers {
    size_t count;
    struct inner_pointer list[INNER_POINTERS_SHOWN];
};

/* Adds the pointers to known allocations that lie inside argument number `index`. */
void inner_pointers_find(struct inner_pointers *pointers, size_t index, struct span value);

struct launch_params;

/* A kernel with its arguments. It points into the program's memory, so use it during the call. */
struct bound_kernel {
    struct kernel kernel;
    const struct cuda_layout *layout;
    const struct launch_shape *shape;
    struct inner_pointers pointers;
    struct launch_attribute missing; /* its value is 0 unless a struct was given in part */
    struct argument_value inline_values[INLINE_ARGUMENTS];
};

/* Finds the memory that the arguments point to. False without memory; otherwise free it. */
bool bound_kernel_init(struct bound_kernel *bound, const struct launch_params *launch);
void bound_kernel_free(struct bound_kernel *bound);
