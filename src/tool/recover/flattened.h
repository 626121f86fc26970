// SPDX-License-Identifier: MIT
/* makedumpfile's form for pipes: the pieces of a dump in any order, each with its offset. */
#pragma once

#include "shared/base/basics.h"

/* Whether a file that begins with these 16 bytes is a flattened dump. */
bool is_flattened(const char *start);

/* Like read(), but it fills the buffer unless the input ends. */
typedef size_t byte_source(void *context, char *buffer, size_t size);

/*
 * Copies a dump to an unnamed file in TMPDIR or /var/tmp, and undoes its flattening if it has any.
 * Returns the descriptor, or -1.
 */
int make_plain_file(byte_source *source, void *context, bool *is_cut, struct error *error);
