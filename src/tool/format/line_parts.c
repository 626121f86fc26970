// SPDX-License-Identifier: MIT
#include "tool/format/line_parts.h"

void render_instance(struct text *out, const struct event *event)
{
    if (LIKELY(!*event_instance_name(event)))
        return;
    text_add_name(out, event->instance->name);
    text_add(out, ": ");
}

void render_source(struct printer *printer, const struct point *point)
{
    printer_colour(printer, COLOUR_QUIET);
    text_add(&printer->text, " (");
    text_add_name(&printer->text, point->file);
    text_printf(&printer->text, ":%u)", point->line);
    printer_colour(printer, COLOUR_NONE);
}

void render_lines(struct text *out, const char *text, size_t length)
{
    const char *end = text + length;

    while (end > text && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    for (const char *stop; text < end; text = stop + 1) {
        for (stop = text; stop < end && *stop != '\n' && *stop != '\t';)
            stop++;

        bool breaks = stop < end && *stop == '\n';

        text_add_safe(out, text,
                      (size_t)(stop - text) - (breaks && stop > text && stop[-1] == '\r'));
        text_add(out, stop == end ? "" : breaks ? "\n" INDENT : INDENT);
    }
}
