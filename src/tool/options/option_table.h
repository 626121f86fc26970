// SPDX-License-Identifier: MIT
/* The one table of options, from which parsing, help, manual pages and completion come. */
#pragma once

#include "tool/options/command.h"

/* Sets of commands. Those in CUTS take --from, --to, --pid and --cpu. */
#define RECORDS (FOR_TRACE | FOR_RECORD | FOR_ENV)
#define SELECTS_CALLS (RECORDS | FOR_REPORT | FOR_STAT | FOR_EXPORT)
#define COMPARES (FOR_REPLAY | FOR_DIFF)
#define SELECTS (SELECTS_CALLS | FOR_CAPTURE | COMPARES)
#define CUTS (FOR_REPORT | FOR_STAT | FOR_EXPORT)

enum option_target {
    TO_SETTING,
    TO_FLAG,
    TO_STRING,
};

struct option_row {
    const char *name;
    char letter;
    const char *value;   /* how help calls it; NULL if it takes none */
    const char *implied; /* used if none is attached; then the next word is never taken */
    unsigned commands;
    enum option_target target;
    size_t where; /* an enum setting, or an offset in struct request */
    const char *help;
    const char *choices; /* for completion, between bars; or NULL */
};

/* The command's first option if `row` is NULL, and NULL after its last. With no command, any. */
const struct option_row *option_after(const struct command *command, const struct option_row *row);
