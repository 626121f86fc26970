// SPDX-License-Identifier: MIT
#include "tool/format/device_point.h"

#include "tool/format/launch.h"
#include "tool/format/line_parts.h"
#include "tool/format/message.h"

void render_device_launch(struct text *out, const struct catalog *catalog,
                          const struct device_origin *origin)
{
    const struct kernel_signature *signature = catalog_signature(catalog, origin->signature);

    if (!origin->signature) {
        text_add(out, origin->command ? "graph" : DEVICE_CHANNEL);
        return;
    }
    render_numbered(out, origin->launch, signature ? signature->name : "?");
}

void render_item(struct text *out, const uint32_t item[static 3])
{
    for (size_t axis = 0; axis < (item[2] ? 3 : item[1] ? 2 : 1); axis++) {
        text_add(out, axis ? "," : "");
        text_add_unsigned(out, item[axis]);
    }
}

void render_device_message(struct printer *printer, const struct event *event, bool with_source,
                           struct text *scratch)
{
    const struct point *point = &event->format->point;
    unsigned kind = event_device_kind(event);
    struct text *out = &printer->text;

    if (kind == FLYREC_KIND_CRIT) {
        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "CRIT: ");
        printer_colour(printer, COLOUR_NONE);
    } else if (kind != FLYREC_KIND_TRACE) {
        text_printf(out, "%s %s%s", kind % 2 ? "end" : "begin",
                    device_class_name(DEVICE_CLASS_OF(kind)), *point->format ? ": " : "");
    }
    scratch->length = 0;
    render_message(scratch, &(struct message){.event = *event, .point = point});
    render_lines(out, text_string(scratch), scratch->length);
    if (with_source)
        render_source(printer, point);
}
