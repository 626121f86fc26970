// SPDX-License-Identifier: MIT
/* The two kinds of run that can be compared: a trace with digests, and a capture folder. */
#pragma once

#include "tool/analysis/diff/difference.h"
#include "tool/cases/capture/folder.h"
#include "tool/reader/addresses.h"
#include "tool/reader/reader.h"

/* The state of traced_run_analysis. */
struct traced_run {
    const struct settings *asked; /* set by the caller */
    struct compared_run run;      /* its names point into the reader's catalog */
    struct map by_id;
    struct address_book addresses;
};

extern const struct analysis traced_run_analysis;

/* The `compare` for two traces. It needs no context. */
enum contents_match compare_digests(void *context, const struct run_argument *a,
                                    const struct run_argument *b, enum moment when,
                                    struct mismatch *mismatch);

/* Fills `run`, which is empty, with the sound cases of the folder. It points into the folder. */
void captured_run_of(const struct case_folder *folder, struct compared_run *run);

struct capture_comparison {
    const struct case_folder *folders[2];
    struct tolerance tolerance;
    struct error problem; /* the first blob that could not be loaded; "" if none */
};

/* The `compare` for two capture folders. Its context is a struct capture_comparison. */
enum contents_match compare_captured(void *context, const struct run_argument *a,
                                     const struct run_argument *b, enum moment when,
                                     struct mismatch *mismatch);
