// SPDX-License-Identifier: MIT
/* The memory that has an address, in `shared_allocations`. */
#pragma once

#include "intercept/cuda/api.h"
#include "intercept/kernel.h"

/* Memory that the program uses, but did not allocate. NULL without memory. */
struct memory *allocation_borrow(CUdeviceptr address, uint64_t bytes, const char *shape,
                                 const void *owner);

/* Those that have gone with a context or a module. They stay unreleased in the trace. */
void allocations_forget_those_of(const void *owner);

/*
 * For eight bytes that are in no known allocation: makes `value` the memory that they lead to, if
 * that has been freed, or if they are known to be a pointer and the driver knows better.
 */
void allocation_look_further(struct argument_value *value, uint64_t address, bool is_pointer);

/* Whether the program has made a texture or a surface. Their handles look like any small number. */
bool textures_exist(void);
