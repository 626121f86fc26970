// SPDX-License-Identifier: MIT
/* The program's own memory, which it may have unmapped while a runtime still has its address. */
#pragma once

#include "shared/base/basics.h"

/* Whether all the bytes can be read now. It does not touch them, and so cannot fault. */
bool host_memory_is_readable(struct span memory);
