// SPDX-License-Identifier: MIT
/* The memory that has an address, in `shared_allocations`. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/kernel.h"

/* Memory that the program uses, but did not allocate. NULL without memory. */
struct memory *allocation_borrow(CUdeviceptr address, uint64_t bytes, const char *shape,
                                 const void *owner);

/* Those that have gone, through `call`, with a context or a module. */
void allocations_forget_those_of(const void *owner, const struct call *call);

/*
 * For eight bytes that are in no known allocation: makes `value` the memory that they lead to, if
 * that has been freed, or if they are known to be a pointer and the driver knows better. `value` is
 * one of the kernel's, and those before it are bound.
 */
void allocation_look_further(const struct kernel *kernel, struct argument_value *value,
                             uint64_t address, bool is_pointer);

/*
 * Whether the program has made a texture, a surface or a tensor map, which look like any numbers.
 */
bool textures_exist(void);
