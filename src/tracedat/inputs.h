// SPDX-License-Identifier: MIT
/* What a merged file says of each file that went into it. It is stored as the fact `input`. */
#pragma once

#include "tracedat/container.h"

/* How its times were put on the merged file's clock. These are stored. */
enum alignment {
    ALIGNED_AS_REFERENCE,
    ALIGNED_BY_OFFSET,    /* the user's */
    ALIGNED_BY_CLOCK,     /* it is the same one */
    ALIGNED_BY_REAL_TIME, /* as well as the hosts agree on that */
    ALIGNED_AS_GUEST,     /* by trace-cmd, with its host */
    ALIGNMENTS,
};

struct merged_input {
    enum alignment alignment;
    int64_t offset_ns;       /* was added to its times */
    uint64_t uncertainty_ns; /* of that, leaving aside what the hosts' real times differ by */
    /* Each is "" if it is not known. The label names its instances. */
    char label[256], clock[32], host[256], rank[24];
    const char *path;
};

void merged_input_store(struct metadata *metadata, const struct merged_input *input);

/* Start with a NULL `place`. Returns false when there are no more. */
bool merged_input_next(const struct metadata *metadata, const char **place,
                       struct merged_input *input);
