// SPDX-License-Identifier: MIT
#include "tool/format/caveats.h"

#include "tool/format/launch.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

void caveats_add(struct caveats *caveats, const char *kernel, uint64_t launch, const char *argument,
                 const char *reason)
{
    struct text *key = &caveats->key;

    key->length = 0;
    text_add_terminated(key, kernel);
    text_add_terminated(key, argument);
    text_add_terminated(key, reason);

    struct caveat *entry = string_map_get_bytes(&caveats->by_key, text_span(key));

    if (!entry) {
        entry = xzalloc(sizeof *entry);
        *entry = (struct caveat){.kernel = xstrdup(kernel),
                                 .argument = xstrdup(argument),
                                 .reason = reason,
                                 .first_launch = launch};
        string_map_set_bytes(&caveats->by_key, text_span(key), entry);
        *APPEND(caveats->entries, caveats->count) = entry;
    }
    entry->first_launch = min_u64(entry->first_launch, launch);
    entry->count++;
}

void caveats_free(struct caveats *caveats)
{
    for (size_t i = 0; i < caveats->count; i++) {
        free(caveats->entries[i]->kernel);
        free(caveats->entries[i]->argument);
    }
    string_map_free(&caveats->by_key, free);
    text_free(&caveats->key);
    free(caveats->entries);
}

void render_caveats(struct text *out, const char *label, const struct caveats *caveats)
{
    for (size_t i = 0; i < caveats->count; i++) {
        const struct caveat *entry = caveats->entries[i];

        text_printf(out, "%s: ", label);
        text_add_name(out, entry->argument);
        text_add(out, " of ");
        render_numbered(out, entry->first_launch, entry->kernel);
        if (entry->count > 1)
            text_printf(out, " and %" PRIu64 " more", entry->count - 1);
        text_printf(out, ": %s\n", entry->reason);
    }
}

void caveats_add_json(struct text *out, const char *key, const struct caveats *caveats)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < caveats->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "kernel", caveats->entries[i]->kernel);
        json_unsigned(out, "launch", caveats->entries[i]->first_launch);
        json_string(out, "argument", caveats->entries[i]->argument);
        json_unsigned(out, "launches", caveats->entries[i]->count);
        json_string(out, "reason", caveats->entries[i]->reason);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
