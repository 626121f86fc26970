// SPDX-License-Identifier: MIT
/* Numbers strings from 1, in the order they are met. All zero is empty. */
#pragma once

#include "util/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_NAMES 65536

struct names {
    struct map numbers;
};

/* 0 once there are too many. */
static inline uint64_t names_number(struct names *names, const char *name, bool *is_new)
{
    uint64_t key = XXH3_64bits(name, strlen(name));
    uintptr_t number = (uintptr_t)map_get(&names->numbers, key);

    *is_new = !number && names->numbers.count < MAX_NAMES;
    if (*is_new) {
        number = names->numbers.count + 1;
        map_set(&names->numbers, key, (void *)number);
    }
    return number;
}

static inline void names_free(struct names *names)
{
    map_free(&names->numbers, NULL);
}
