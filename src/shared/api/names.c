// SPDX-License-Identifier: MIT
#include "shared/api/names.h"

#include <string.h>

const struct named_value opencl_statuses[] = {
    {0, "CL_SUCCESS"},
#include "opencl_statuses.inc"
    {0, NULL},
};

#define CUDA_ERROR(name, value) {value, "CUDA_ERROR_" #name},

const struct named_value cuda_statuses[] = {
    {0, "CUDA_SUCCESS"},
#include "shared/api/cuda/errors.def"
    {0, NULL},
};

const struct named_value all_statuses[] = {
    {0, "CL_SUCCESS"},
#include "opencl_statuses.inc"
#include "shared/api/cuda/errors.def"
    {0, NULL},
};

const struct named_value opencl_constants[] = {
#include "opencl_constants.inc"
    {0, NULL},
};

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

const char *all_status_name(int64_t status)
{
    const char *name = name_of_value(all_statuses, NULL, status);

    return name ? name : "?";
}

const char *opencl_constant_name(uint32_t value)
{
    const char *name = name_of_value(opencl_constants, NULL, value);

    return name ? name : "?";
}
