// SPDX-License-Identifier: MIT
#include "tool/format/tally_print.h"

#include "tool/format/launch.h"
#include "tool/output/json.h"

#include <inttypes.h>

void render_tally(struct text *out, const char *label, const struct tally *tally)
{
    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_entry *entry = tally->entries[i];

        text_printf(out, "%s: ", label);
        text_add_name(out, entry->argument);
        text_add(out, " of ");
        render_numbered(out, entry->first_launch, entry->kernel);
        if (entry->count > 1)
            text_printf(out, " and %" PRIu64 " more", entry->count - 1);
        text_printf(out, ": %s\n", entry->reason);
    }
}

void tally_add_json(struct text *out, const char *key, const struct tally *tally)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < tally->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "kernel", tally->entries[i]->kernel);
        json_unsigned(out, "launch", tally->entries[i]->first_launch);
        json_string(out, "argument", tally->entries[i]->argument);
        json_unsigned(out, "launches", tally->entries[i]->count);
        json_string(out, "reason", tally->entries[i]->reason);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
