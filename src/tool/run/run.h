// SPDX-License-Identifier: MIT
/* What `trace` and `record` have in common: they run a program, and differ in what they write. */
#pragma once

#include "tool/options/command.h"

/* `screen`: the live view is wanted. `trace_name` is NULL for no trace. Returns the exit status. */
int run_program(const struct request *request, bool screen, const char *trace_name);
