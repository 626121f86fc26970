// SPDX-License-Identifier: MIT
#include "tool/analysis/report/listing_offload.h"

#include "shared/events/commands.h"
#include "tool/analysis/report/listing_record.h"
#include "util/io.h"

#include <inttypes.h>

void list_offload_post(struct listing *listing, const struct event *event)
{
    struct offload_post_event post;

    if (listing->options.brief)
        return;
    event_decode(event, &post);
    begin_record(listing, event);
    text_add_name(out_of(listing), span_string(post.provider));
    text_printf(out_of(listing), " post 0x%" PRIx64 " to queue 0x%" PRIx64, post.udata, post.queue);
    end_record(listing, event);
}

static void add_counters(struct text *out, const struct offload_end_event *end)
{
    const struct {
        const char *name;
        int64_t value;
    } counters[] = {{"cross", end->cross},    {"split", end->split}, {"unzip", end->unzip},
                    {"copy", end->copy},      {"retry", end->retry}, {"nomap", end->nomap},
                    {"emulate", end->emulate}};

    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (counters[i].value > 0)
            text_printf(out, " %s=%" PRId64, counters[i].name, counters[i].value);
}

void list_offload_end(struct listing *listing, const struct event *event)
{
    struct text *out = out_of(listing);
    struct offload_end_event end;

    event_decode(event, &end);
    begin_record(listing, event);
    text_add_name(out, span_string(end.provider));
    if (end.posted)
        text_printf(out, " poll 0x%" PRIx64 " ", end.udata);
    else
        text_add(out, " execute ");
    printer_colour(listing->printer, COLOUR_KERNEL);
    if (*span_string(end.name))
        text_add_name(out, span_string(end.name));
    else
        text_printf(out, "command %u", FLYREC_FILTER_COMMAND(end.filter));
    printer_colour(listing->printer, COLOUR_NONE);
    if (end.elements >= 0)
        text_printf(out, " elements=%" PRId64, end.elements);
    add_counters(out, &end);
    printer_colour(listing->printer, end.status ? COLOUR_ERROR : COLOUR_NONE);
    if (end.status)
        text_printf(out, " = error %d", end.status);
    else
        text_printf(out, " = %" PRIu64, end.count);
    printer_colour(listing->printer, COLOUR_NONE);
    if (end.latency_ns >= 0) {
        text_add(out, "; ");
        text_add_duration(out, (uint64_t)end.latency_ns);
    }
    end_record(listing, event);
}
