// SPDX-License-Identifier: MIT
/* Definitions of sites in temporary files, for a program that makes new sites without end. */
#pragma once

#include "shared/events/events.h"
#include "util/text.h"

#include <stdio.h>

/* All zero is empty. */
struct site_store {
    FILE *records, *index; /* the index has a record's place for each id, and holes between */
    uint64_t size;         /* of the records */
    struct text scratch;
};

struct stored_site {
    struct site_event event;
    uint32_t process;
};

/* False if the files cannot be made or written. */
bool site_store_put(struct site_store *store, struct stored_site site);

/* False if it has no such site. The spans are valid until the store is next used. */
bool site_store_get(struct site_store *store, uint32_t id, struct stored_site *site);

void site_store_free(struct site_store *store);
