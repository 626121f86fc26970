// SPDX-License-Identifier: MIT
#include "tool/format/retention.h"

#include "shared/events/levels.h"
#include "tool/output/json.h"
#include "util/io.h"

#include <inttypes.h>

#define MAX_HEADING_CHANNELS 20

void render_history(struct text *out, const struct channel_history *history)
{
    text_add_name(out, history->channel);
    text_add(out, ": ");
    if (history->frozen)
        text_add(out, "frozen; ");
    else if (history->level == LEVEL_OFF)
        text_add(out, "off; ");
    else if (history->level != LEVEL_UNKNOWN)
        text_printf(out, "level %d; ", history->level);
    text_printf(out, "%" PRIu64 " overwritten", history->overwritten);
    if (history->overwritten) {
        text_add(out, ", none after ");
        text_add_moment(out, history->complete_from);
    }
}

static void print_channels(struct text *out, const struct metadata *metadata)
{
    struct channel_history history;
    size_t count = 0;

    for (const char *place = NULL; history_next(metadata, &place, &history);) {
        if ((!history.overwritten && !history.frozen) || count++ >= MAX_HEADING_CHANNELS)
            continue;
        text_add(out, "---   ");
        render_history(out, &history);
        text_add_char(out, '\n');
    }
    if (count > MAX_HEADING_CHANNELS)
        text_printf(out, "---   and %zu more; flyrec info lists them\n",
                    count - MAX_HEADING_CHANNELS);
}

static void print_bounds(struct printer *printer, const struct metadata *metadata)
{
    const char *stopped = metadata_text(metadata, META_STOPPED);
    uint64_t evicted = metadata_number(metadata, META_EVICTED);
    struct text *out = &printer->text;

    if (metadata_has(metadata, META_REDACTED))
        text_add(out,
                 "--- redacted: values, pointers and text are gone, and show as 0 or NULL ---\n");
    if (metadata_has(metadata, META_ATTACHED))
        text_add(out, "--- the recording began while the program ran ---\n");
    if (evicted)
        text_printf(out, "--- %" PRIu64 " older event%s evicted, for the size cap ---\n", evicted,
                    evicted == 1 ? " was" : "s were");
    if (!stopped && !metadata_number(metadata, META_PAST_CAP))
        return;
    text_add(out, "--- the recording stopped at ");
    text_add_name(out, stopped ? stopped : STOPPED_AT_CAP);
    text_add(out, " ---\n");
}

void retention_print_heading(struct printer *printer, const struct metadata *metadata)
{
    uint64_t overwritten = metadata_number(metadata, META_OVERWRITTEN);
    uint64_t damaged = metadata_number(metadata, META_DAMAGED_PAGES);
    bool from_flight_recorder =
        metadata_has(metadata, META_CHANNEL) && metadata_has(metadata, META_RECOVERED_FROM);
    struct text *out = &printer->text;

    print_bounds(printer, metadata);
    if (!overwritten && !damaged && !from_flight_recorder)
        return;
    printer_colour(printer, overwritten || damaged ? COLOUR_WARNING : COLOUR_QUIET);
    text_printf(out, "--- %" PRIu64 " event%s overwritten", overwritten,
                overwritten == 1 ? " was" : "s were");
    if (damaged)
        text_printf(out, "; %" PRIu64 " page%s damaged or missing", damaged,
                    damaged == 1 ? " was" : "s were");
    text_add(out, " ---\n");
    print_channels(out, metadata);
    printer_colour(printer, COLOUR_NONE);
}

void retention_add_json(struct text *out, const struct metadata *metadata)
{
    struct channel_history history;

    json_unsigned(out, "overwritten", metadata_number(metadata, META_OVERWRITTEN));
    json_unsigned(out, "damaged_pages", metadata_number(metadata, META_DAMAGED_PAGES));
    json_open(out, "channels", '[');
    for (const char *place = NULL; history_next(metadata, &place, &history);) {
        json_open(out, NULL, '{');
        json_string(out, "name", history.channel);
        if (history.level == LEVEL_UNKNOWN)
            json_string(out, "level", NULL);
        else
            json_signed(out, "level", history.level);
        json_bool(out, "frozen", history.frozen);
        json_unsigned(out, "overwritten", history.overwritten);
        json_unsigned(out, "complete_from_ns", history.complete_from);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

void render_program_end(struct text *out, const struct metadata *metadata)
{
    int signal = (int)metadata_number(metadata, META_SIGNAL);

    if (metadata_has(metadata, META_EXIT_STATUS))
        text_printf(out, "exited with status %d", (int)metadata_number(metadata, META_EXIT_STATUS));
    else if (signal && sigabbrev_np(signal))
        text_printf(out, "was killed by SIG%s", sigabbrev_np(signal));
    else if (signal)
        text_printf(out, "was killed by signal %d", signal);
}
