// SPDX-License-Identifier: MIT
#include "shared/api/names.h"

#include <string.h>

const char *name_of_value(const struct named_value *table, const char *prefix, int64_t value)
{
    const char *any = NULL;

    for (; table->name; table++) {
        if (table->value != value)
            continue;
        if (!prefix || strncmp(table->name, prefix, strlen(prefix)) == 0)
            return table->name;
        if (!any)
            any = table->name;
    }
    return any;
}

bool value_of_name(const struct named_value *table, const char *name, int64_t *value)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    *value = table->value;
    return table->name != NULL;
}
