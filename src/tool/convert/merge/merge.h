// SPDX-License-Identifier: MIT
/* Several traces, of flyrec's or of kernels, on one timeline in one file. */
#pragma once

#include "tool/convert/merge/appraisal.h"
#include "tracedat/writer.h"

/*
 * Each file has its path, and the user's offset if there is one; the rest is filled in. It takes
 * over `scratch`, and starts and fills the writer; free that only after a success.
 */
bool merge_traces(struct writer *writer, int scratch, bool compressed, struct appraisal *files,
                  size_t count, struct error *error);
