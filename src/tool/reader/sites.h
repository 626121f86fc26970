// SPDX-License-Identifier: MIT
/*
 * A trace's call sites. The program records the whole stack of a call, native frames and Python's,
 * and its site is the first frame that is the user's own (ownership.h).
 */
#pragma once

#include "shared/settings/settings.h"
#include "tool/reader/site_store.h"
#include "tool/reader/symbols.h"
#include "tracedat/event.h"

/* It stays valid until sites_add(), sites_forget_orphans() or sites_free(). */
struct site {
    const struct frame *frame; /* the user's line; or if the stack has none, the best there is */
    const char *text;          /* that frame's */
    /* The innermost first: `frame` and the user's frames that led to it, or all if `is_whole`. */
    const struct frame **frames;
    size_t frame_count;
    bool is_whole;              /* under --stacks */
    const char *calling_module; /* has the code that called the API itself; or NULL */
    uint64_t key;               /* see sites_key() */
    uint64_t stack_key;         /* equal for sites whose `frames` read the same */
};

/* All zero is empty. */
struct sites {
    /* Set by the caller, or NULL. They give --stacks and --own, and `given` comes first. */
    const struct settings *given, *recorded;

    struct map by_id;
    size_t bytes;            /* about what those take */
    struct site_store store; /* has those that are not in memory */
    struct symbols symbols;
    struct string_map problems; /* by a module's path: why it could not be read */
};

/* Takes a `site` event. */
void sites_add(struct sites *sites, const struct event *event);

bool sites_has(struct sites *sites, uint32_t id);

/* NULL if the trace does not define it, or is redacted. */
const struct site *sites_resolve(struct sites *sites, uint32_t id);

/* A hash by which to group. It is equal for the same line, or under --stacks the same stack. */
uint64_t sites_key(struct sites *sites, uint32_t id);

/* Frees the sites with an id below `older_than` whose process is not a key of `processes`. */
void sites_forget_orphans(struct sites *sites, const struct map *processes, uint32_t older_than);

void sites_free(struct sites *sites);
