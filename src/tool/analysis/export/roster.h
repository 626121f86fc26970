// SPDX-License-Identifier: MIT
/* The ranks that an export has partitions for, with what tells their job from another. */
#pragma once

#include "tool/analysis/export/origins.h"
#include "tool/analysis/membership.h"
#include "util/map.h"

/* Zero it. */
struct roster {
    struct member *members;
    size_t count;
};

/* Adds the trace's wanted ranks. A merged file counts as a job of its own. */
void roster_add_trace(struct roster *roster, const struct trace *trace,
                      const struct origins *origins);

/* Those of `older` that are of the same job as any of `newer`. */
struct roster roster_of_same_job(const struct roster *older, const struct roster *newer);

/* A line for each member. Reading stops at one that is not sound; a missing file has none. */
void roster_add_text(struct text *out, const struct roster *roster);
struct roster roster_read(const char *path);

void roster_free(struct roster *roster);
