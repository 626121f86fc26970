// SPDX-License-Identifier: MIT
#include "tool/format/caveats.h"

#include "tool/format/launch.h"
#include "tool/output/json.h"
#include "util/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

struct caveat *caveats_reserve(struct caveats *caveats, const char *kernel, const char *argument,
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
                                 .reason = xstrdup(reason),
                                 .first_launch = UINT64_MAX};
        string_map_set_bytes(&caveats->by_key, text_span(key), entry);
        *APPEND(caveats->entries, caveats->count) = entry;
    }
    return entry;
}

void caveat_count(struct caveat *entry, uint64_t first_launch, uint64_t launches)
{
    entry->first_launch = min_u64(entry->first_launch, first_launch);
    entry->count += launches;
}

void caveats_add(struct caveats *caveats, const char *kernel, uint64_t launch, const char *argument,
                 const char *reason)
{
    caveat_count(caveats_reserve(caveats, kernel, argument, reason), launch, 1);
}

void caveats_drop_unused(struct caveats *caveats)
{
    size_t kept = 0;

    for (size_t i = 0; i < caveats->count; i++)
        if (caveats->entries[i]->count)
            caveats->entries[kept++] = caveats->entries[i];
    caveats->count = kept;
}

static void free_entry(void *value)
{
    struct caveat *entry = value;

    free(entry->kernel);
    free(entry->argument);
    free(entry->reason);
    free(entry);
}

void caveats_free(struct caveats *caveats)
{
    string_map_free(&caveats->by_key, free_entry);
    text_free(&caveats->key);
    free(caveats->entries);
}

void render_caveat(struct text *out, const char *label, const struct caveat *entry)
{
    text_printf(out, "%s: ", label);
    text_add_name(out, entry->argument);
    text_add(out, " of ");
    render_numbered(out, entry->first_launch, entry->kernel);
    if (entry->count > 1)
        text_printf(out, " and %" PRIu64 " more", entry->count - 1);
    text_add(out, ": ");
    text_add_name(out, entry->reason);
    text_add_char(out, '\n');
}

void render_caveats(struct text *out, const char *label, const struct caveats *caveats)
{
    for (size_t i = 0; i < caveats->count; i++)
        render_caveat(out, label, caveats->entries[i]);
}

void caveats_add_json(struct text *out, const char *key, const struct caveats *caveats)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < caveats->count; i++) {
        json_open(out, NULL, '{');
        json_kernel(out, "kernel", caveats->entries[i]->kernel);
        json_unsigned(out, "launch", caveats->entries[i]->first_launch);
        json_string(out, "argument", caveats->entries[i]->argument);
        json_unsigned(out, "launches", caveats->entries[i]->count);
        json_string(out, "reason", caveats->entries[i]->reason);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
