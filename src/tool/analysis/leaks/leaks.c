// SPDX-License-Identifier: MIT
/* The answer of flyrec leaks as text, and its short form for the live view. */
#include "tool/analysis/leaks/groups.h"

#include "shared/settings/selection.h"
#include "tool/format/site.h"
#include "tool/output/table.h"
#include "util/io.h"

#include <inttypes.h>
#include <stdlib.h>

#define SUMMARY_LINES 5
#define TABLE_ROWS 16

#define STACK_INDENT "        "

static void end_line_at(struct text *out, struct reader *reader, const char *before, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);

    site_add_line(out, before, site);
    text_add_char(out, '\n');
    site_add_stack(out, STACK_INDENT, site);
}

static void add_block_name(struct text *out, const struct tracked_object *object)
{
    if (object->name && *object->name) {
        text_add_char(out, ' ');
        text_add_name(out, object->name);
    }
}

static void add_object(struct text *out, const struct tracked_object *object, struct reader *reader)
{
    text_printf(out, "%s #%" PRId64, tracker_kind_name(object), object->id);
    add_block_name(out, object);
    if (reader->catalog.processes > 1)
        text_printf(out, " [pid %d]", object->pid);
}

static void print_misuses(struct printer *printer, struct tracker *tracker, struct reader *reader,
                          size_t limit)
{
    struct text *out = &printer->text;

    for (size_t i = 0; i < min_u64(tracker->misuse_count, limit); i++) {
        const struct misuse *misuse = tracker->misuses[i];
        const struct site *use = sites_resolve(&reader->sites, misuse->site);

        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "use after release: ");
        printer_colour(printer, COLOUR_NONE);
        add_object(out, &misuse->object, reader);
        text_add(out, " in ");
        text_add_name(out, misuse->function);
        site_add_line(out, " at ", use);
        if (misuse->count > 1)
            text_printf(out, ", %" PRIu64 " times", misuse->count);
        text_add_char(out, '\n');
        site_add_stack(out, STACK_INDENT, use);
        if (sites_resolve(&reader->sites, misuse->object.site))
            end_line_at(out, reader, "    created at ", misuse->object.site);
        if (sites_resolve(&reader->sites, misuse->object.release_site))
            end_line_at(out, reader, "    released at ", misuse->object.release_site);
    }
    if (tracker->misuse_count > limit)
        text_printf(out, "    and %zu more\n", tracker->misuse_count - limit);
}

static void add_device_bytes(struct text *out, uint64_t bytes)
{
    text_add(out, ", with ");
    text_add_size(out, bytes);
    text_add(out, " of device memory");
}

static void print_verdict(struct printer *printer, const struct object_groups *groups,
                          struct reader *reader)
{
    const struct group_totals *leaked = &groups->totals[GROUP_LEAKED];
    const struct settings *recorded = &reader->catalog.recorded;
    struct text *out = &printer->text;

    if (reader->lacks & LACKS_LIFETIMES) {
        text_add(out, "leaks: unknown, since the trace has only a part of the program's run\n");
        return;
    }
    if (leaked->groups || groups->totals[GROUP_PILED_UP].groups) {
        printer_colour(printer, COLOUR_WARNING);
        text_add(out, "leaks: ");
        printer_colour(printer, COLOUR_NONE);
    }
    if (leaked->groups)
        text_printf(out, "%" PRIu64 " object%s never released", leaked->objects,
                    plural(leaked->objects));
    else if (groups->totals[GROUP_PILED_UP].groups)
        text_add(out, "objects piled up during the run, but were released in the end");
    else
        text_add(out, groups->count ? "leaks: none, apart from what a library holds until exit"
                                    : "leaks: none");
    if (leaked->device_bytes)
        add_device_bytes(out, leaked->device_bytes);
    if (reader->lacks & LACKS_LOST_EVENTS)
        text_add(out, " (uncertain: events were lost)");
    else if (reader->lacks & LACKS_HISTORY)
        text_add(out, " (uncertain: only a window was recorded)");
    else if (recorded->text[SETTING_EVENTS] || recorded->critical_only ||
             selection_limits_launches(recorded))
        text_add(out, " (among the calls that were selected)");
    text_add_char(out, '\n');
}

static void print_peak(struct text *out, struct tracker *tracker, struct reader *reader)
{
    if (!tracker_follows(&reader->catalog, KIND_MEMORY))
        return;
    text_add(out, "peak device memory: ");
    text_add_size(out, tracker->peak_bytes);
    text_add(out, reader->catalog.processes > 1 ? " in one process" : "");
    end_line_at(out, reader, ", reached at ", tracker->peak_site);
}

static void print_peak_counts(struct text *out, const struct leaks *leaks, struct reader *reader)
{
    size_t count;
    struct kind_count *peaks = growth_peaks(&leaks->growth, &reader->catalog, &count);

    for (size_t i = 0; i < count; i++)
        text_printf(out, "%s%" PRIu64 " %s%s%s", i ? ", " : "peak counts: ", peaks[i].most,
                    peaks[i].kind, plural(peaks[i].most), i + 1 == count ? "\n" : "");
    free(peaks);
}

/* "3 buffers", or without a count "buffer". */
static void add_kind(struct text *out, const struct tracked_object *object, uint64_t count,
                     struct reader *reader)
{
    if (count)
        text_printf(out, "%" PRIu64 " ", count);
    text_printf(out, "%s%s", tracker_kind_name(object), count ? plural(count) : "");
    add_block_name(out, object);
    if (reader->catalog.processes > 1)
        text_printf(out, " [pid %d]", object->pid);
}

static void print_group(struct text *out, const struct object_group *group, struct reader *reader)
{
    bool remains = group->count;
    uint64_t bytes = remains ? group->bytes : group->grew_to_bytes;

    text_add(out, group->state == GROUP_LEAKED ? "    " : "    hint: ");
    add_kind(out, group->first, remains ? group->count : group->grew_to, reader);
    if (bytes) {
        text_add(out, " of ");
        text_add_size(out, bytes);
    }
    text_add(out, group->state == GROUP_HELD ? " held, from "
                  : group->grew_to           ? " grew during the run, from "
                                             : " from ");
    text_add_name(out, group->first->created_by);
    end_line_at(out, reader, " at ", group->first->site);
}

static void print_groups(struct text *out, const struct object_groups *groups,
                         enum group_state state, struct reader *reader, size_t limit)
{
    size_t left_out = groups->totals[state].groups - min_u64(groups->totals[state].groups, limit);

    for (size_t i = 0, listed = 0; i < groups->count && listed < limit; i++) {
        if (groups->groups[i]->state == state) {
            print_group(out, groups->groups[i], reader);
            listed++;
        }
    }
    if (left_out)
        text_printf(out, "    and %zu more site%s, which %s\n", left_out, plural(left_out),
                    reader->trace ? "--all lists" : "flyrec record and flyrec leaks would list");
}

static void add_origin_cells(struct table_text *table, const struct tracked_object *object,
                             struct reader *reader)
{
    const struct site *site = sites_resolve(&reader->sites, object->site);

    text_add_name(table_cell(table), object->created_by);
    site_add_line(table_cell(table), "", site);
    site_add_stack(table_note(table), "    ", site);
}

static void add_bytes_cell(struct table_text *table, const struct object_group *group)
{
    if (group->first->kind == KIND_MEMORY)
        text_add_unsigned(table_cell(table), group->bytes);
    else
        text_add(table_cell(table), "-");
}

static void add_leak_row(struct table_text *table, const struct object_group *group,
                         struct reader *reader)
{
    struct text *cell = table_cell(table);

    if (group->count == 1)
        add_object(cell, group->first, reader);
    else
        add_kind(cell, group->first, group->count, reader);
    text_add(cell, group->state == GROUP_HELD ? " (held)" : group->grew_to ? " (grew)" : "");
    add_origin_cells(table, group->first, reader);
    add_bytes_cell(table, group);
    text_add_unsigned(table_cell(table), group->retains);
    text_add_unsigned(table_cell(table), group->releases);
}

static void print_table(struct printer *printer, const struct object_groups *groups,
                        struct reader *reader, bool lists_all)
{
    size_t sites = groups->totals[GROUP_LEAKED].groups, listed = 0;
    struct table_text table;

    table_start(&table, (const char *[]){"object", "created by", "at", "bytes", "retains",
                                         "releases", NULL});
    table.left_columns = 3;
    for (size_t i = 0; lists_all && i < groups->object_count; i++, listed++) {
        const struct tracked_object *object = groups->objects[i];

        add_leak_row(&table,
                     &(struct object_group){.first = object,
                                            .state = groups_find(groups, reader, object)->state,
                                            .count = 1,
                                            .bytes = object->bytes,
                                            .retains = object->retains,
                                            .releases = object->releases},
                     reader);
    }
    for (size_t i = 0; !lists_all && i < groups->count && listed < TABLE_ROWS; i++) {
        if (groups->groups[i]->state == GROUP_LEAKED) {
            add_leak_row(&table, groups->groups[i], reader);
            listed++;
        }
    }
    text_add(&printer->text, listed ? "\n" : "");
    table_print(&table, printer);
    if (listed < sites)
        text_printf(&printer->text, "and %zu more site%s, which --all lists\n", sites - listed,
                    plural(sites - listed));
}

static void print_leaks(struct printer *printer, struct leaks *leaks, struct reader *reader)
{
    struct object_groups groups = groups_at_end(leaks, reader);
    size_t limit = leaks->lists_all ? SIZE_MAX : SUMMARY_LINES;
    struct text *out = &printer->text;

    print_verdict(printer, &groups, reader);
    print_table(printer, &groups, reader, leaks->lists_all);
    print_groups(out, &groups, GROUP_PILED_UP, reader, limit);
    if (!leaks->lists_all)
        print_groups(out, &groups, GROUP_HELD, reader, limit);
    print_misuses(printer, &leaks->tracker, reader, leaks->lists_all ? SIZE_MAX : TABLE_ROWS);
    print_peak(out, &leaks->tracker, reader);
    print_peak_counts(out, leaks, reader);
    groups_free(&groups);
}

static void print_live(struct printer *printer, struct leaks *leaks, struct reader *reader)
{
    struct object_groups live = groups_at_moment(leaks, reader);
    struct text *out = &printer->text;
    struct table_text table;

    table_start(&table, (const char *[]){"object", "created by", "at", "count", "bytes", NULL});
    table.left_columns = 3;
    for (size_t i = 0; i < live.count; i++) {
        const struct object_group *group = live.groups[i];

        add_kind(table_cell(&table), group->first, 0, reader);
        add_origin_cells(&table, group->first, reader);
        text_add_unsigned(table_cell(&table), group->count);
        add_bytes_cell(&table, group);
    }
    table_print(&table, printer);
    text_add(out, leaks->is_peak ? "live at the peak, " : "live at ");
    text_add_moment(out, leaks->time);
    text_printf(out, ": %zu object%s", live.object_count, plural(live.object_count));
    add_device_bytes(out, live.totals[GROUP_LEAKED].device_bytes);
    text_add_char(out, '\n');
    groups_free(&live);
}

void leaks_print(void *state, struct reader *reader, struct printer *printer)
{
    struct leaks *leaks = state;

    (leaks->at ? print_live : print_leaks)(printer, leaks, reader);
}

static void print_ending(struct printer *printer, const struct leaks *leaks)
{
    struct text *out = &printer->text;

    text_add(out, "leaks: not checked, since ");
    printer_colour(printer, COLOUR_ERROR);
    text_add(out, leaks->has_hung ? "the program hung, and was " : "the program was ");
    if (!leaks->signal)
        text_add(out, "told to end");
    else if (sigabbrev_np(leaks->signal))
        text_printf(out, "killed by SIG%s", sigabbrev_np(leaks->signal));
    else
        text_printf(out, "killed by signal %d", leaks->signal);
    printer_colour(printer, COLOUR_NONE);
    text_add_char(out, '\n');
}

/* The totals, with the largest leaks by site. Nothing if the program made no object. */
static void print_summary(void *state, struct reader *reader, struct printer *printer)
{
    struct leaks *leaks = state;
    struct tracker *tracker = &leaks->tracker;
    struct object_groups groups = groups_at_end(leaks, reader);

    if (reader->lacks & LACKS_LIFETIMES) {
        /* Neither what remains nor the peak says anything of the whole program. */
        print_misuses(printer, tracker, reader, SUMMARY_LINES);
        groups_free(&groups);
        return;
    }
    if (leaks_are_excused(leaks)) {
        if (reader->catalog.calls)
            print_ending(printer, leaks);
    } else if (groups.count ||
               (tracker->created && tracker_follows(&reader->catalog, KIND_MEMORY))) {
        print_verdict(printer, &groups, reader);
        print_groups(&printer->text, &groups, GROUP_LEAKED, reader, SUMMARY_LINES);
        print_groups(&printer->text, &groups, GROUP_PILED_UP, reader, SUMMARY_LINES);
    }
    print_misuses(printer, tracker, reader, SUMMARY_LINES);
    if (tracker->created)
        print_peak(&printer->text, tracker, reader);
    groups_free(&groups);
}

void leaks_start(void *state, struct reader *reader)
{
    struct leaks *leaks = state;

    leaks->growth.sites = &reader->sites;
    leaks->tracker.on_new = growth_add_object;
    leaks->tracker.on_gone = growth_remove_object;
    leaks->tracker.context = &leaks->growth;
}

void leaks_feed(struct leaks *leaks, const struct event *event)
{
    growth_feed(&leaks->growth, event);
    tracker_feed(&leaks->tracker, event);
}

void leaks_free(void *leaks)
{
    tracker_free(&((struct leaks *)leaks)->tracker);
    growth_free(&((struct leaks *)leaks)->growth);
}

static void track(void *leaks, struct reader *reader, const struct event *event)
{
    (void)reader;
    leaks_feed(leaks, event);
}

const struct analysis leaks_summary_analysis = {
    .state_size = sizeof(struct leaks),
    .start = leaks_start,
    .event = track,
    .print = print_summary,
    .json = leaks_add_json,
    .free = leaks_free,
};
