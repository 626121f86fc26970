// SPDX-License-Identifier: MIT
/*
 * The names under which kernels are shown (shared/base/short_name.h). No two kernels share one, and
 * a name never changes once it is given, since a live view may have printed it.
 *
 * There is one set of names for the whole command, so that they also hold across the traces of a
 * diff or a job. The catalog meets each kernel where the trace defines it, so every command meets
 * them in the same order, whatever it selects. Call these functions from one thread only.
 */
#pragma once

#include "util/text.h"

/* Meets the kernel, if it is new. The result lasts until names_forget(), and may equal `whole`. */
const char *kernel_short_name(const char *whole);

/* Adds the short name, as text_add_name() would. */
void text_add_kernel(struct text *out, const char *whole);

/* Like text_add_name(), for a message of the tracer: the kernels in it get their short names. */
void text_add_with_kernels(struct text *out, const char *message);

/* Adds the whole name or null under `key`, and then "short_name" if that is another. */
void json_kernel(struct text *out, const char *key, const char *whole);
void json_short_name(struct text *out, const char *whole);

/* Starts again with no kernels. */
void names_forget(void);
