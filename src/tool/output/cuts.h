// SPDX-License-Identifier: MIT
/* Cuts the cells of a table's column to a width, so that different cells still look different. */
#pragma once

#include "util/string_map.h"

#define CUTS_MIN_WIDTH 16

/* All zero is empty. */
struct cuts {
    struct string_map by_cell;
};

/*
 * A cell that is too wide loses its middle to "...". Cells that would then look alike keep the
 * place where they differ instead, and those that still would are numbered, as in "...~2". `cells`
 * has `count` cells, `stride` pointers apart. `width` is at least CUTS_MIN_WIDTH.
 */
void cuts_make(struct cuts *cuts, const char *const *cells, size_t count, size_t stride,
               size_t width);

/* What to show for a cell. It is the cell itself unless that was cut. */
const char *cuts_get(const struct cuts *cuts, const char *cell);

void cuts_free(struct cuts *cuts);
