// SPDX-License-Identifier: MIT
/* From a file's bytes to UTF-8 without a NUL, whose lines end in a line feed alone. */
#pragma once

#include "tool/convert/import/scratch.h"

/*
 * Adds all of `fd` to the scratch, and maps that. A byte-order mark wins over `encoding`, which is
 * a name of iconv's, or NULL for UTF-8. `name` is for errors.
 */
bool decode_text(struct scratch *text, int fd, const char *name, const char *encoding,
                 struct error *error);
