// SPDX-License-Identifier: MIT
/* Several traces, of flyrec's or of kernels, on one timeline in one file. */
#pragma once

#include "tool/convert/merge/source.h"
#include "tracedat/writer.h"

/*
 * The caller sets each file's path, and its offset if the user gave one. This takes over the
 * temporary file `scratch`, and starts and fills the writer. The caller frees it only on success.
 */
bool merge_traces(struct writer *writer, int scratch, bool compressed, struct merge_source *files,
                  size_t count, struct error *error);
