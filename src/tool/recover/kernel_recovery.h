// SPDX-License-Identifier: MIT
/* Makes a trace of the kernel's events alone. */
#pragma once

#include "tool/recover/trace_file.h"

/*
 * Writes the invocation's output, and reports on it. `source` names the origin of `load` in
 * messages. `folder` is NULL if `load` comes from a dump.
 */
bool recover_kernel(const struct invocation *invocation, const char *source,
                    struct kernel_load *load, struct kernel_folder *folder);

/* Like recover_kernel(). `path` and `names` are as for kernel_folder_open(). */
bool recover_kernel_folder(const struct invocation *invocation, const char *path,
                           const char *names);

/* Like trace_open_any(), but also opens a folder of kernel traces. `path` is not copied. */
struct trace *open_trace_or_folder(const char *path, struct error *error);

/* Says which kernel traces of the drain were frozen, missing, or lost events. */
void diagnose_kernel(const struct drain *drain, bool quiet);
