// SPDX-License-Identifier: MIT
#include "shared/api/functions.h"

const struct function_name function_names[] = {
#define CORE(name, class, ...) {#name, CLASS_##class},
#define EXTENSION(name, class, ...) {#name, CLASS_##class},
#define REVISED(name, class, ...) {#name, CLASS_##class},
#include "shared/api/opencl/functions.def"
#define CUDA(name, suffix, since, twin, class, ...) {#name, CLASS_##class},
#include "shared/api/cuda/functions.def"
};

const size_t function_name_count = COUNT_OF(function_names);

enum function_class function_class_of(const char *name)
{
    for (size_t i = 0; i < function_name_count; i++)
        if (strcmp(function_names[i].name, name) == 0)
            return function_names[i].class;
    return 0;
}
