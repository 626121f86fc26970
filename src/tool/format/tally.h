// SPDX-License-Identifier: MIT
/* Counts what has been left open about kernels' arguments: one entry for each, and each reason. */
#pragma once
#include "util/map.h"

struct tally_entry {
    char *kernel, *argument;
    const char *reason;
    uint64_t first_launch, count;
};

/* In the order met. All zero is empty. */
struct tally {
    struct tally_entry **entries;
    size_t count;
    struct map by_key;
};

/* `reason` must outlive the tally. */
void tally_add(struct tally *tally, const char *kernel, uint64_t launch, const char *argument,
               const char *reason);
void tally_free(struct tally *tally);
