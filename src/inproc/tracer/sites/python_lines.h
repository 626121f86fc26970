// SPDX-License-Identifier: MIT
/*
 * Decodes a code object's co_linetable. PyCode_Addr2Line() does too, but it also reads tables that
 * a thread with the GIL may be filling.
 */
#pragma once

#include "shared/base/basics.h"

/* The line of the instruction at that index, counted in two-byte units; 0 if it has none. */
uint32_t python_line_at(unsigned minor, struct span table, int32_t first_line, int64_t index);
