// SPDX-License-Identifier: MIT
/*
 * Memory for snapshots and inspections. A launch allocates it on the program's thread, and one of
 * the runtime's frees it. With malloc() and free(), the two would queue for the heap's lock.
 * A large block would also be given back to the system, and be faulted in again for the next
 * launch.
 */
#pragma once

#include <stddef.h>

/* Like malloc(). The block may be given to free(), or to recycled_free(). */
void *recycled_malloc(size_t size);

/* `size` must be at most what the block was allocated with. `block` may be NULL. */
void recycled_free(void *block, size_t size);
