// SPDX-License-Identifier: MIT
/* The kernel arguments that a verdict does not cover, grouped by kernel, argument and reason. */
#pragma once

#include "util/string_map.h"
#include "util/text.h"

struct caveat {
    char *kernel, *argument, *reason;
    uint64_t first_launch, count;
};

/* A zeroed struct is empty. */
struct caveats {
    struct caveat **entries; /* in the order of their first occurrence */
    size_t count;
    struct string_map by_key;
    struct text key; /* scratch */
};

/* Finds or adds the entry, and counts nothing in it. It keeps its place in the order. */
struct caveat *caveats_reserve(struct caveats *caveats, const char *kernel, const char *argument,
                               const char *reason);
void caveat_count(struct caveat *entry, uint64_t first_launch, uint64_t launches);

/* Leaves out the entries that were reserved and never counted. Add none afterwards. */
void caveats_drop_unused(struct caveats *caveats);

/* Counts one launch. */
void caveats_add(struct caveats *caveats, const char *kernel, uint64_t launch, const char *argument,
                 const char *reason);
void caveats_free(struct caveats *caveats);

/* A line for an entry, or for each: "LABEL: p of 2@step and 2 more: REASON". */
void render_caveat(struct text *out, const char *label, const struct caveat *entry);
void render_caveats(struct text *out, const char *label, const struct caveats *caveats);
void caveats_add_json(struct text *out, const char *key, const struct caveats *caveats);
