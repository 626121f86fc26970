// SPDX-License-Identifier: MIT
/* Sizes, times and ranges as users write them. The errors do not name the option. */
#pragma once
#include "shared/base/basics.h"

/* Like 64K and 8M. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);

/* Like 10, 500ms and 2.5s, whatever the locale. */
bool parse_time(const char *text, bool may_be_zero, uint64_t *ns, struct error *error);

/* N, N-M or N-. */
bool parse_range(const char *text, uint64_t *first, uint64_t *last);

/* Whether a comma-separated list of those has the number. */
bool ranges_have(const char *ranges, uint64_t number);

/* N, N-M, N- or * for each of up to three axes, with an x between them. */
bool parse_items(const char *text, uint32_t first[static 3], uint32_t last[static 3],
                 struct error *error);

/* Finds the word among the choices, in any case. */
bool choose_word(const char *text, const char *const *choices, size_t count, size_t *choice);
