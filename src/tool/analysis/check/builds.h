// SPDX-License-Identifier: MIT
/* Finds the programs that one process builds or loads more than once. */
#pragma once

#include "tool/analysis/check/calls.h"

/* Set `flaws`, and zero the rest. */
struct builds {
    struct flaws *flaws;

    struct map programs, first_builds;
    int64_t last_context;
    size_t contexts; /* that calls with CALL_MAKES_CONTEXT have made: 0, 1, or more */
};

/* For a call that has succeeded. */
void builds_feed(struct builds *builds, const struct operation *operation);

/* For a `fingerprint` event of a program. */
void builds_add_program(struct builds *builds, const struct operation *operation,
                        const struct fingerprint_event *fingerprint);

void builds_free(struct builds *builds);
