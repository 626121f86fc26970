// SPDX-License-Identifier: MIT
/* What a merged file says of each file that went into it. It is stored as the metadata `input`. */
#pragma once

#include "tracedat/container.h"
#include "util/string_map.h"

/* How an input's times were converted to the merged file's clock. The numbers are stored. */
enum alignment {
    ALIGNED_AS_REFERENCE,
    ALIGNED_BY_OFFSET,    /* given with --offset */
    ALIGNED_BY_CLOCK,     /* both files use one clock */
    ALIGNED_BY_REAL_TIME, /* only as exact as the hosts' clocks agree */
    ALIGNED_AS_GUEST,     /* trace-cmd synchronised it with its host */
    ALIGNMENTS,
};

/* How a recorded program ended. */
struct run_ending {
    int exit_status;   /* -1 if it did not exit, or that is not known */
    int signal;        /* that killed it, or 0 */
    uint64_t end_ns;   /* on its own trace's clock, when recording ended; or 0 */
    uint64_t start_ns; /* likewise, when it began */
};

struct run_ending run_ending_of(const struct metadata *metadata);

struct merged_input {
    enum alignment alignment;
    int64_t offset_ns;       /* was added to its times */
    uint64_t uncertainty_ns; /* of the offset, excluding any skew between the hosts' clocks */
    struct run_ending ending;
    /* Each is "" if it is not known. The label names its instances. */
    char label[256], clock[32], host[256], rank[24];
    const char *path;
};

void merged_input_store(struct metadata *metadata, const struct merged_input *input);

/* Start with a NULL `place`. Returns false when there are no more. */
bool merged_input_next(const struct metadata *metadata, const char **place,
                       struct merged_input *input);

/*
 * An input's instances are named LABEL or LABEL:NAME. Returns what `by_label` has for the input
 * that an instance came from, or NULL.
 */
void *merged_input_lookup(const struct string_map *by_label, const char *instance);
