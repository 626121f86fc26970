// SPDX-License-Identifier: MIT
/* Finds a thread that launches a kernel after another has replaced an argument that it had set. */
#pragma once

#include "tool/analysis/check/calls.h"
#include "tool/reader/catalog.h"

#define SETTERS_MAX_ARGUMENTS 4096
#define SETTERS_MAX_REPLACED 64 /* for each kernel */

struct setters {
    /* Set by the caller: */
    struct flaws *flaws;
    const struct catalog *catalog;

    struct map kernels;
};

/* Takes a successful call of CLASS_ARGUMENT, or one that retains or releases a kernel. */
void setters_feed(struct setters *setters, const struct operation *operation);

void setters_feed_launch(struct setters *setters, const struct operation *operation,
                         const struct mention *by);

void setters_free(struct setters *setters);
