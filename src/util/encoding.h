// SPDX-License-Identifier: MIT
/* Text files as editors save them. */
#pragma once

#include "util/text.h"

/*
 * Makes UTF-8 without a byte-order mark of a whole file. UTF-16 is known by its mark, or by the NUL
 * of an ASCII character at its start. Half of a surrogate pair becomes U+FFFD.
 */
void text_decode(struct text *text);
