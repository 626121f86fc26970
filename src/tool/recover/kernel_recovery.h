// SPDX-License-Identifier: MIT
/* Makes a trace of the kernel's events alone. */
#pragma once

#include "tool/recover/writing.h"

/*
 * Writes the invocation's output, and says what there is to say. `source` names where the load is
 * from, and `folder` is NULL for a dump.
 */
bool recover_kernel(const struct invocation *invocation, const char *source,
                    struct kernel_load *load, struct kernel_folder *folder);

/* The same from a folder as for kernel_folder_open(), with the `names` of --kernel-trace. */
bool recover_kernel_folder(const struct invocation *invocation, const char *path,
                           const char *names);

/* Like trace_open_any(), but it also takes such a folder. `path` must outlive the trace. */
struct trace *open_trace_or_folder(const char *path, struct error *error);

/* On standard error: what became of the drain's kernel traces, if there is anything to say. */
void diagnose_kernel(const struct drain *drain, bool quiet);
