// SPDX-License-Identifier: MIT
/* The program's own memory, which it may have unmapped while a runtime still has its address. */
#pragma once

#include "shared/base/basics.h"

/* Whether all the bytes can be read now. It does not touch them, and so cannot fault. */
bool host_memory_is_readable(struct span memory);

enum host_read {
    HOST_READ_DONE,
    HOST_READ_UNMAPPED, /* some of the bytes are not ordinary readable memory */
    HOST_READ_REFUSED,  /* by the system, for another reason */
};

/*
 * Computes the XXH3 of the bytes. The kernel copies them, so this cannot fault even if another
 * thread unmaps them meanwhile.
 */
enum host_read host_memory_hash(struct span memory, uint64_t *hash);
