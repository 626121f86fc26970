// SPDX-License-Identifier: MIT
/* The texts of recent records, found again by their bytes. Its memory is bounded. */
#pragma once

#include "util/text.h"

struct text_cache {
    struct cached_text *slots; /* NULL while it is empty */
};

/* Adds the record's text to `out`, if it is there. */
bool text_cache_write(const struct text_cache *cache, struct text *out, struct span record);

void text_cache_keep(struct text_cache *cache, struct span record, struct span text);
void text_cache_free(struct text_cache *cache);
