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

void site_add_frames(struct text *out, const char *indent, const struct site *site)
{
    if (!site || site->frame_count == 1)
        return;
    for (size_t i = 0; i < site->frame_count; i++) {
        text_add(out, indent);
        text_add(out, site->frames[i] == site->frame ? "> " : "  ");
        text_add_name(out, site->frames[i]->text);
        text_add_char(out, '\n');
    }
}

void site_add_stack(struct text *out, const char *indent, const struct site *site)
{
    if (site && site->is_whole)
        site_add_frames(out, indent, site);
}

void site_add_frames_json(struct text *out, const char *key, const struct site *site)
{
    json_open(out, key, '[');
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

void site_add_json(struct text *out, const struct site *site)
{
    json_string(out, "site", site ? site->text : NULL);
    site_add_frames_json(out, "frames", site);
}

/* The format has no way to quote a semicolon. text_add_name() leaves no line break. */
static void add_folded_name(struct text *out, const char *name)
{
    size_t at = out->length;

    text_add_name(out, name);
    for (; at < out->length; at++)
        if (out->data[at] == ';')
            out->data[at] = ':';
}

void site_add_folded(struct text *out, const struct site *site, const char *leaf, uint64_t weight)
{
    if (!weight)
        return;
    text_add(out, site ? "" : "[unknown];");
    for (size_t i = site ? site->frame_count : 0; i-- > 0;) {
        add_folded_name(out, site->frames[i]->text);
        text_add_char(out, ';');
    }
    add_folded_name(out, leaf);
    text_add_char(out, ' ');
    text_add_unsigned(out, weight);
    text_add_char(out, '\n');
}
