// SPDX-License-Identifier: MIT
/* The memory that has an address, in `shared_allocations`. */
#pragma once

#include "inproc/tracer/cuda/api.h"
#include "inproc/tracer/objects/kernel.h"

/* cuda_forward(), for a call that may find no memory. */
bool forward_allocation(struct call *call);

/* Adds the memory that the call has allocated, and records it. NULL without memory. */
struct memory *allocation_note(const struct call *call, CUdeviceptr address, uint64_t bytes,
                               enum memory_kind kind, const char *shape, const void *owner);

/* Records the end of one mapping, after a successful call. It leaves `shared_allocations` alone. */
void allocation_release_mapping(const struct call *call, struct range mapping);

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
