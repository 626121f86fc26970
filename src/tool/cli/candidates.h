// SPDX-License-Identifier: MIT
/* What completion finds outside the tables of options: functions, kernels and processes. */
#pragma once

#include "util/text.h"

/* The word being typed. Only its end, from `item` on, is completed. */
struct candidates {
    const char *word, *item;
    struct text *out;
};

/* Adds a line as help_complete() describes it, if the name begins with the item. */
void candidates_offer(const struct candidates *candidates, const char *name,
                      const char *description);

void candidates_of_functions(const struct candidates *candidates);

/* These read only the trace's definitions, and offer nothing for a file that is no trace. */
void candidates_of_kernels(const struct candidates *candidates, const char *path);
void candidates_of_traced_pids(const struct candidates *candidates, const char *path);

/* This user's processes that have one of flyrec's libraries; if none fits, all of them. */
void candidates_of_running_pids(const struct candidates *candidates);

/* The processes, living or dead, that have left an arena. */
void candidates_of_arena_pids(const struct candidates *candidates);
