// SPDX-License-Identifier: MIT
#include "cli/unresolved.h"

#include "util/io.h"

void say_unresolved(const struct sites *sites)
{
    struct map said = {0};

    map_for_each (slot, &sites->by_id) {
        const struct site *site = slot->value;

        if (site->problem && !map_get(&said, hash_string(HASH_START, site->module))) {
            map_set(&said, hash_string(HASH_START, site->module), slot->value);
            say("%s %s, so its call sites are shown as addresses", site->module, site->problem);
        }
    }
    map_free(&said, NULL);
}
