// SPDX-License-Identifier: MIT
/* The memory that has an address, in `shared_allocations`. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/kernel.h"

/* Memory that the program uses, but did not allocate. NULL without memory. */
struct memory *allocation_borrow(CUdeviceptr address, uint64_t bytes, const char *shape,
                                 const void *owner);

/* Forgets the allocations of a context or a module that `call` destroys. */
void allocations_forget_those_of(const void *owner, const struct call *call);

/*
 * For an argument that points into no known allocation: makes `value` the freed memory that it
 * points into, or, if it is declared as a pointer, the memory that the driver reports. `value` is
 * one of the kernel's values, and those before it are already bound.
 */
void allocation_resolve_unknown(const struct kernel *kernel, struct argument_value *value,
                                uint64_t address, bool is_pointer);

/* Whether a texture, surface or tensor map has been made. Their handles look like numbers. */
bool textures_exist(void);
