// SPDX-License-Identifier: MIT
/* A capture folder's cases, as one side of a comparison. */
#pragma once
#include "tool/analysis/diff/difference.h"
#include "tool/cases/capture/folder.h"

/* The run points into the folder, and has only its sound cases. Once for each folder. */
void captured_run_of(const struct case_folder *folder, struct run *run);

struct value_judge {
    const struct case_folder *folders[2];
    struct tolerance tolerance;
    struct error problem; /* the first blob that could not be loaded; "" if none */
};

/* A judge's function for two such runs. Its context is a struct value_judge. */
enum likeness compare_captured(void *context, const struct run_argument *a,
                               const struct run_argument *b, enum moment when,
                               struct mismatch *mismatch);
