// SPDX-License-Identifier: MIT
/* The program's own memory, which it may have unmapped while a runtime still has its address. */
#pragma once

#include "shared/base/basics.h"

/* Whether all of it can be read now. It does not touch the memory, and so cannot fault. */
bool host_memory_is_readable(struct span memory);
