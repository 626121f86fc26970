// SPDX-License-Identifier: MIT
/*
 * Clean text is valid UTF-8 whose only control characters are line breaks and tabs. Any other byte
 * is written \xNN, as on a terminal. All text in records is clean.
 */
#pragma once

#include "util/text.h"

void text_add_clean(struct text *out, const char *string, size_t length);

/* The string itself if it is plain, or else a copy in `room`. */
const char *clean_string(struct text *room, const char *string);

/* On the heap. */
char *clean_copy(const char *string);
