// SPDX-License-Identifier: MIT
/* The columns that UTF-8 text takes on a terminal. No function here splits a character. */
#pragma once

#include "util/text.h"

/* Colour codes take no columns, and a byte that is not UTF-8 takes one. */
size_t width_of(const char *text, size_t length);

/* The number of bytes at the start of `text`, or at its end, that fit into `width` columns. */
size_t width_take_start(const char *text, size_t length, size_t width);
size_t width_take_end(const char *text, size_t length, size_t width);

/*
 * Folds each line that `text` has from the offset `start` on, at spaces where it can, so that none
 * is wider than `width`. What is carried over is indented by `indent`, at most half the width.
 */
void width_fold(struct text *text, size_t start, size_t width, size_t indent);
