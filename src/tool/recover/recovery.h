// SPDX-License-Identifier: MIT
/* From an arena that is not being drained for this purpose, or from a dump, to a trace. */
#pragma once

#include "tool/options/command.h"

struct recovery_options {
    struct invocation invocation;
    const char *arena, *kernel_trace;
    bool remove;
};

/* Makes a trace of what the operand names. Returns the exit status. */
int recover_operand(const struct recovery_options *options);
