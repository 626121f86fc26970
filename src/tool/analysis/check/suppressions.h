// SPDX-License-Identifier: MIT
/*
 * The findings that a user has accepted. Each line of the file is "WHAT: CALL" or
 * "WHAT: CALL | CALL", where WHAT is a kind or a cause, and `*` stands for any text.
 */
#pragma once

#include "tool/analysis/check/flaws.h"
#include "util/text.h"

#define SUPPRESSIONS_MAX_BYTES (16u << 20)

/* All zero is empty. */
struct suppressions {
    struct text file; /* as it was read */
    struct suppression *list;
    size_t count;
    size_t unused, first_unused; /* after suppressions_apply(): a count of lines, and a line */
};

/* The error names the line that is at fault. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);

/*
 * Takes the accepted groups out of the finished list, and returns their number. A line that matches
 * no group still accepts one that differs only in line numbers, since edits move those.
 */
size_t suppressions_apply(struct suppressions *suppressions, struct flaws *flaws);

/* Writes the file that was read, if any, and then a line for each group in the list. */
void suppressions_write(const struct suppressions *suppressions, struct flaws *flaws,
                        struct text *out);

void suppressions_free(struct suppressions *suppressions);
