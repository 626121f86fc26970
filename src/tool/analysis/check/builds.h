// SPDX-License-Identifier: MIT
/* Finds the programs that one process builds or loads more than once. */
#pragma once

#include "tool/analysis/check/calls.h"

struct builds {
    /* Set by the caller: */
    struct flaws *flaws;

    struct map programs, first_builds;
    int64_t last_context;
    size_t contexts; /* that calls with CALL_MAKES_CONTEXT have made: 0, 1, or more */
};

/* Takes a successful call with CALL_BUILDS, CALL_LOADS or CALL_MAKES_CONTEXT. */
void builds_feed(struct builds *builds, const struct operation *operation);

/* Takes the `fingerprint` event of a program. */
void builds_add_program(struct builds *builds, const struct operation *operation,
                        const struct fingerprint_event *fingerprint);

void builds_free(struct builds *builds);
