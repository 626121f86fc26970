// SPDX-License-Identifier: MIT
/* Call sites with clean text, for the records of an export. Each is made once, and then shared. */
#pragma once

#include "tool/reader/sites.h"

/* As in struct frame, what is not known is NULL or 0. */
struct frame_record {
    uint64_t key; /* equal for frames that read the same */
    char *text, *function, *file, *module;
    int line;
    uint64_t address;
};

struct site_record {
    uint64_t key;     /* equal for sites that read the same, with all their frames */
    const char *text; /* the user's line */
    size_t depth;     /* of that line among the frames */
    size_t frame_count;
    const struct frame_record *frames[]; /* the innermost first; all of them only under --stacks */
};

/* All zero is empty. */
struct site_records {
    struct map sites, frames;
};

/* NULL if the site is not known. It is valid until site_records_free(). */
const struct site_record *site_record_of(struct site_records *records, struct sites *sites,
                                         uint32_t id);

void site_records_free(struct site_records *records);

/* Numbers keys from 1, in the order of their first use, so that a format writes each stack once. */
uint64_t intern_key(struct map *numbers, uint64_t key, bool *is_new);
