// SPDX-License-Identifier: MIT
#include "render/listing_message.h"

#include "model/messages.h"
#include "render/listing_record.h"
#include "schema/levels.h"

static void add_message(struct listing *listing, const struct message *message)
{
    const struct point *point = message->point;
    struct text *out = out_of(listing);

    if (point->kind == POINT_END) {
        text_add(out, "end ");
        text_add_safe(out, point->format, point_name_length(point->format));
        text_add(out, "; ");
        text_add_duration(out, message_number(message, "duration_ns"));
        return;
    }
    if (point->kind == POINT_BEGIN)
        text_add(out, "begin ");

    size_t start = out->length;

    render_planned_message(out, &listing->plans, message);
    make_lines(listing, start);
}

static void list_opened_message(struct listing *listing, const struct message *message)
{
    const struct point *point = message->point;
    struct text *out = out_of(listing);

    begin_record(listing, &message->event);
    printer_colour(listing->printer, point->level <= LEVEL_CRIT    ? COLOUR_ERROR
                                     : point->level < LEVEL_NOTICE ? COLOUR_WARNING
                                                                   : COLOUR_QUIET);
    text_add_name(out, point->channel);
    text_add_bytes(out, (char[]){' ', '<', (char)('0' + point->level), '>', ' '}, 5);
    printer_colour(listing->printer, COLOUR_NONE);
    add_message(listing, message);
    if (point->line && point->kind != POINT_END &&
        (listing->options.source || point->kind == POINT_ASSERTION)) {
        printer_colour(listing->printer, COLOUR_QUIET);
        text_add(out, " (");
        text_add_name(out, point->file);
        text_printf(out, ":%u)", point->line);
        printer_colour(listing->printer, COLOUR_NONE);
    }
    end_record(listing, &message->event);
}

void list_message(struct listing *listing, const struct event *event)
{
    struct message message;

    if (message_open(&message, event)) {
        list_opened_message(listing, &message);
        message_close(&message);
    }
}
