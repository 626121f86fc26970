// SPDX-License-Identifier: MIT
/* Resolves a trace's call sites to functions and lines, from the binaries now on the disk. */
#pragma once
#include "tracedat/event.h"
#include "util/string_map.h"

#define SITE_SEPARATOR " < "

struct site {
    char *module;
    uint64_t address;
    uint32_t process; /* the process that defined the site */
    uint32_t caller;  /* the id of the caller's site with --stacks, or 0 */
    struct text build_id;

    /* From sites_resolve(). What is not known is NULL or 0. */
    char *text; /* "main (app.c:42)", or as much of that as is known, or "app+0x1234" */
    /* `text` goes on with each caller up to main, after a SITE_SEPARATOR. */
    char *function, *file;
    int line;
    const char *problem; /* why the module could not be read */
    uint64_t key;        /* from sites_key() */
};

/* All zero is empty. */
struct sites {
    struct map by_id;
    struct string_map modules; /* by path */
};

/* Takes a `site` event. */
void sites_add(struct sites *sites, const struct event *event);

/* NULL if the trace does not define it, or is redacted. */
const struct site *sites_resolve(struct sites *sites, uint32_t id);

/* A hash, equal for sites that read the same, such as the copies of a call in an unrolled loop. */
uint64_t sites_key(struct sites *sites, uint32_t id);

/* Frees the sites with an id below `older_than` whose process is not a key of `processes`. */
void sites_forget_orphans(struct sites *sites, const struct map *processes, uint32_t older_than);

void sites_free(struct sites *sites);
