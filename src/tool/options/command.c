// SPDX-License-Identifier: MIT
#include "tool/options/command.h"

static const struct option_row universal_options[] = {
    {"json", FLAG_IN(struct invocation, json), .help = "print JSON"},
    {"help", 'h', FLAG_IN(struct invocation, help), .help = "show this help"},
    {0},
};

const struct option_row *option_next(struct option_cursor *cursor)
{
    const struct option_table *tables = cursor->command->tables;

    if (cursor->row && (++cursor->row)->name)
        return cursor->row;
    if (cursor->row && !tables[cursor->table].rows)
        return NULL;
    cursor->table += cursor->row != NULL;
    cursor->row = tables[cursor->table].rows ? tables[cursor->table].rows : universal_options;
    return cursor->row;
}

const struct option_row *command_option(const struct command *command, const char *name,
                                        size_t length)
{
    struct option_cursor cursor = {.command = command};

    while (option_next(&cursor))
        if (strlen(cursor.row->name) == length && strncmp(cursor.row->name, name, length) == 0)
            return cursor.row;
    return NULL;
}

bool blame_option(const char *option, struct error *error)
{
    struct error cause = *error;

    return fail(error, "%s: %s", option, cause.message);
}
