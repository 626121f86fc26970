// SPDX-License-Identifier: MIT
#include "tool/analysis/check/misuse_warnings.h"

#include "tool/analysis/check/check.h"
#include "tool/analysis/check/wording.h"
#include "tool/format/site.h"
#include "tracedat/device_format.h"

struct warner {
    struct misuse_warnings given;
    struct check check;
    /* The reader's own joiner lets operations overtake one that runs long; a check cannot. */
    struct joiner joiner;
    uint64_t calls;
    uint64_t warned_free; /* the time of the last free that has had its warning */
    bool knows_selection, is_selected;
};

static bool may_lack_calls(struct warner *warner)
{
    const struct catalog *catalog = &warner->check.reader->catalog;

    if (!warner->knows_selection)
        warner->is_selected = what_is_lacking(catalog, NULL) & (LACKS_DESELECTED | LACKS_LIFETIMES);
    warner->knows_selection = true;
    return warner->is_selected || catalog->untraced;
}

static void warn(void *context, const struct flaw *flaw)
{
    struct warner *warner = context;
    struct reader *reader = warner->check.reader;
    struct printer *printer = reader->printer;

    if (flaw_kind_of(flaw) != FLAW_MISUSE || flaw->is_hint ||
        (!flaw_needs_no_history(flaw) && may_lack_calls(warner)))
        return;
    /* Each command that a free overtakes has a group, but the free is one mistake. */
    if (flaw->cause == CAUSE_FREED_IN_USE) {
        if (warner->warned_free == flaw->commands[1].time)
            return;
        warner->warned_free = flaw->commands[1].time;
    }

    const struct site *site = sites_resolve(&reader->sites, flaw->commands[1].site);

    printer_colour(printer, COLOUR_WARNING);
    text_add(&printer->text, "warning: ");
    printer_colour(printer, COLOUR_NONE);
    flaw_add_detail(&printer->text, flaw);
    site_add_line(&printer->text, ", at ", site);
    text_add_char(&printer->text, '\n');
    site_add_stack(&printer->text, "    ", site);
    printer_pause(printer);
}

static void deliver(void *context, const struct operation *operation)
{
    struct warner *warner = context;

    if (operation->is_gap || ++warner->calls % MISUSE_MAX_CALLS == 0)
        check_forget_processes(&warner->check);
    check_feed(&warner->check, operation, NULL);
}

static void start(void *state, struct reader *reader)
{
    struct warner *warner = state;

    check_start(&warner->check, reader);
    warner->check.flaws.on_new_group = warn;
    warner->check.flaws.context = warner;
    warner->joiner = (struct joiner){
        .deliver = deliver, .context = warner, .window = JOINER_KEEP_ORDER, .only_calls = true};
}

static void take_event(void *state, struct reader *reader, const struct event *event)
{
    struct warner *warner = state;

    (void)reader;
    if (event_is_from_system(event) || event_is_from_device(event))
        return;
    if (event->lost)
        joiner_feed_gap(&warner->joiner, event);
    if (event->format->role != FORMAT_POINT && !event_is(event, &complete_schema) &&
        !event_is(event, &values_schema) && !event_is(event, &digest_schema))
        joiner_feed(&warner->joiner, event);
}

static void finish(void *state, struct reader *reader)
{
    struct warner *warner = state;

    joiner_finish(&warner->joiner);
    warner->joiner.deliver = NULL;
    check_end_processes(&warner->check, !warner->given.was_killed &&
                                            !(reader->lacks & (LACKS_END | LACKS_OUTSIDE_WINDOW)));
}

static void ignore(void *context, const struct operation *operation)
{
    (void)context;
    (void)operation;
}

static void free_warner(void *state)
{
    struct warner *warner = state;

    if (warner->joiner.deliver) {
        warner->joiner.deliver = ignore;
        joiner_finish(&warner->joiner);
    }
    check_free(&warner->check);
}

const struct analysis misuse_warnings_analysis = {
    .state_size = sizeof(struct warner),
    .start = start,
    .event = take_event,
    .finish = finish,
    .free = free_warner,
};
