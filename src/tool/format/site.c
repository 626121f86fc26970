// SPDX-License-Identifier: MIT
#include "tool/format/site.h"

#include "tool/output/json.h"

void site_add_line(struct text *out, const char *before, const struct site *site)
{
    if (!site)
        return;
    text_add(out, before);
    text_add_name(out, site->text);
}

void site_add_stack(struct text *out, const char *indent, const struct site *site)
{
    /* A stack of one frame would only repeat the site. */
    if (!site || !site->is_whole || site->frame_count == 1)
        return;
    for (size_t i = 0; i < site->frame_count; i++) {
        text_add(out, indent);
        text_add(out, site->frames[i] == site->frame ? "> " : "  ");
        text_add_name(out, site->frames[i]->text);
        text_add_char(out, '\n');
    }
}

void site_add_json(struct text *out, const struct site *site)
{
    json_string(out, "site", site ? site->text : NULL);
    json_open(out, "frames", '[');
    for (size_t i = 0; site && i < site->frame_count; i++) {
        const struct frame *frame = site->frames[i];

        json_open(out, NULL, '{');
        json_string(out, "function", frame->function);
        json_string(out, "file", frame->file);
        json_signed(out, "line", frame->line);
        json_string(out, "module", frame->module);
        if (frame->module)
            json_unsigned(out, "address", frame->address);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}
