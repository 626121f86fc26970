// SPDX-License-Identifier: MIT
/* From traces to the ranks of a job. */
#pragma once

#include "shared/settings/settings.h"
#include "tool/analysis/diff/ranks.h"

/*
 * Adds the trace as one rank. With `split`, each file that was merged into it is one, or else each
 * of its processes that has a launch or a range. Says so if a part of it is missing.
 */
bool ranks_read(struct ranks *job, const char *path, const struct settings *asked, bool split,
                struct error *error);
