// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/leaks.h"

#include "shared/settings/selection.h"
#include "tool/output/json.h"
#include "tool/output/table.h"
#include "util/alloc.h"
#include "util/io.h"
#include "util/string_map.h"

#include <inttypes.h>
#include <stdlib.h>

#define SUMMARY_LINES 5

/*
 * Objects of one kind from one call site. An allocator declares all its blocks at one site, so
 * blocks are also grouped by name.
 */
struct object_group {
    const struct tracked_object *first;
    uint64_t count, bytes;
};

static void add_site(struct text *out, struct reader *reader, const char *before, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);

    if (site) {
        text_add(out, before);
        text_add_name(out, site->text);
    }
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

        printer_colour(printer, COLOUR_ERROR);
        text_add(out, "use after release: ");
        printer_colour(printer, COLOUR_NONE);
        add_object(out, &misuse->object, reader);
        text_add(out, " in ");
        text_add_name(out, misuse->function);
        add_site(out, reader, " at ", misuse->site);
        if (misuse->count > 1)
            text_printf(out, ", %" PRIu64 " times", misuse->count);
        add_site(out, reader, "\n    created at ", misuse->object.site);
        add_site(out, reader, "\n    released at ", misuse->object.release_site);
        text_add_char(out, '\n');
    }
    if (tracker->misuse_count > limit)
        text_printf(out, "    and %zu more\n", tracker->misuse_count - limit);
}

static void print_total(struct printer *printer, struct tracked_object *const *leaks, size_t count,
                        struct reader *reader)
{
    struct text *out = &printer->text;
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += tracker_device_bytes(leaks[i]);
    if (!count) {
        text_add(out, "leaks: none");
    } else {
        printer_colour(printer, COLOUR_WARNING);
        text_add(out, "leaks: ");
        printer_colour(printer, COLOUR_NONE);
        text_printf(out, "%zu object%s never released", count, plural(count));
    }
    if (bytes) {
        text_add(out, ", with ");
        text_add_size(out, bytes);
        text_add(out, " of device memory");
    }
    text_add(out, reader->lacks & LACKS_HISTORY
                      ? (reader->lacks & LACKS_LOST_EVENTS
                             ? " (uncertain: events were lost)\n"
                             : " (uncertain: only a window was recorded)\n")
                  : reader->catalog.recorded.text[SETTING_EVENTS] ||
                          reader->catalog.recorded.critical_only ||
                          selection_limits_launches(&reader->catalog.recorded)
                      ? " (among the calls that were selected)\n"
                      : "\n");
}

static void print_peak(struct text *out, struct tracker *tracker, struct reader *reader)
{
    if (!tracker_follows(&reader->catalog, KIND_MEMORY))
        return;
    text_add(out, "peak device memory: ");
    text_add_size(out, tracker->peak_bytes);
    text_add(out, reader->catalog.processes > 1 ? " in one process" : "");
    add_site(out, reader, ", reached at ", tracker->peak_site);
    text_add_char(out, '\n');
}

static void print_leaks(struct printer *printer, struct tracker *tracker, struct reader *reader)
{
    size_t count;
    struct tracked_object **leaks = tracker_leaks(tracker, &reader->catalog, &count);
    struct table_text table;

    table_start(&table, (const char *[]){"object", "created by", "at", "bytes", "retains",
                                         "releases", NULL});
    table.left_columns = 3;
    for (size_t i = 0; i < count; i++) {
        add_object(table_cell(&table), leaks[i], reader);
        text_add_name(table_cell(&table), leaks[i]->created_by);
        add_site(table_cell(&table), reader, "", leaks[i]->site);
        if (leaks[i]->kind == KIND_MEMORY)
            text_add_unsigned(table_cell(&table), leaks[i]->bytes);
        else
            text_add(table_cell(&table), "-");
        text_add_unsigned(table_cell(&table), leaks[i]->retains);
        text_add_unsigned(table_cell(&table), leaks[i]->releases);
    }
    table_print(&table, printer);
    print_total(printer, leaks, count, reader);
    print_misuses(printer, tracker, reader, SIZE_MAX);
    print_peak(&printer->text, tracker, reader);
    free(leaks);
}

static int largest_first(const void *first, const void *second)
{
    const struct object_group *a = *(void *const *)first, *b = *(void *const *)second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
           : a->count != b->count
               ? (a->count < b->count ? 1 : -1)
               : (a->first->order > b->first->order) - (a->first->order < b->first->order);
}

/* Puts the groups into `by_site`, and returns them as an array on the heap, largest first. */
static struct object_group **group_by_site(struct string_map *by_site, struct sites *sites,
                                           struct tracked_object *const *objects, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = objects[i]->name;
        char *key = xasprintf("%" PRIx64 " %d %s %s%s%s", sites_key(sites, objects[i]->site),
                              objects[i]->pid, objects[i]->created_by,
                              tracker_kind_name(objects[i]), name ? ":" : "", name ? name : "");
        struct object_group *group = string_map_get(by_site, key);

        if (!group) {
            string_map_set(by_site, key, group = xzalloc(sizeof *group));
            group->first = objects[i];
        }
        group->count++;
        group->bytes += objects[i]->bytes;
        free(key);
    }
    return string_map_sorted_values(by_site, largest_first);
}

static void print_groups(struct text *out, struct reader *reader,
                         struct tracked_object *const *leaks, size_t count)
{
    struct string_map by_site = {0};
    struct object_group **groups = group_by_site(&by_site, &reader->sites, leaks, count);
    uint64_t listed = 0;

    for (size_t i = 0; i < min_u64(by_site.count, SUMMARY_LINES); listed += groups[i++]->count) {
        text_printf(out, "    %" PRIu64 " %s%s", groups[i]->count,
                    tracker_kind_name(groups[i]->first), plural(groups[i]->count));
        add_block_name(out, groups[i]->first);
        if (groups[i]->bytes) {
            text_add(out, " of ");
            text_add_size(out, groups[i]->bytes);
        }
        text_add(out, " from ");
        text_add_name(out, groups[i]->first->created_by);
        add_site(out, reader, " at ", groups[i]->first->site);
        text_add_char(out, '\n');
    }
    if (listed < count)
        text_printf(out,
                    "    and %" PRIu64 " more, which flyrec record and flyrec leaks would list\n",
                    count - listed);
    free(groups);
    string_map_free(&by_site, free);
}

/* The totals, with the largest leaks by site. Nothing if the program made no object. */
static void print_summary(void *state, struct reader *reader, struct printer *printer)
{
    struct tracker *tracker = &((struct leaks *)state)->tracker;
    size_t count;
    struct tracked_object **leaks = tracker_leaks(tracker, &reader->catalog, &count);

    if (count || (tracker->created && tracker_follows(&reader->catalog, KIND_MEMORY))) {
        print_total(printer, leaks, count, reader);
        print_groups(&printer->text, reader, leaks, count);
    }
    print_misuses(printer, tracker, reader, SUMMARY_LINES);
    if (tracker->created)
        print_peak(&printer->text, tracker, reader);
    free(leaks);
}

static void add_site_json(struct text *out, const char *key, struct reader *reader, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);

    json_string(out, key, site ? site->text : NULL);
}

static void add_site_parts(struct text *out, struct reader *reader, uint32_t id)
{
    const struct site *site = sites_resolve(&reader->sites, id);
    struct text build_id = {0};

    add_site_json(out, "site", reader, id);
    if (!site)
        return;
    text_add_hex(&build_id, (struct span){site->build_id.data, site->build_id.length}, "");
    json_string(out, "function", site->function);
    json_string(out, "file", site->file);
    json_signed(out, "line", site->line);
    json_string(out, "module", site->module);
    json_unsigned(out, "address", site->address);
    json_string(out, "build_id", text_string(&build_id));
    text_free(&build_id);
}

static void open_object(struct text *out, const struct tracked_object *object)
{
    json_open(out, NULL, '{');
    json_string(out, "kind", tracker_kind_name(object));
    json_signed(out, "id", object->id);
    if (object->name)
        json_string(out, "name", object->name);
    json_signed(out, "pid", object->pid);
    json_unsigned(out, "bytes", object->bytes);
    json_string(out, "created_by", object->created_by);
}

static void add_objects_json(struct text *out, struct reader *reader,
                             struct tracked_object *const *objects, size_t count)
{
    json_open(out, "leaks", '[');
    for (size_t i = 0; i < count; i++) {
        open_object(out, objects[i]);
        json_unsigned(out, "retains", objects[i]->retains);
        json_unsigned(out, "releases", objects[i]->releases);
        add_site_parts(out, reader, objects[i]->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

static void add_leaks_json(void *state, struct reader *reader, struct text *out)
{
    struct tracker *tracker = &((struct leaks *)state)->tracker;
    size_t count;
    struct tracked_object **leaks = tracker_leaks(tracker, &reader->catalog, &count);

    add_objects_json(out, reader, leaks, count);
    json_open(out, "used_after_release", '[');
    for (size_t i = 0; i < tracker->misuse_count; i++) {
        const struct misuse *misuse = tracker->misuses[i];

        open_object(out, &misuse->object);
        json_string(out, "used_by", misuse->function);
        json_unsigned(out, "count", misuse->count);
        add_site_json(out, "created_at", reader, misuse->object.site);
        add_site_json(out, "released_at", reader, misuse->object.release_site);
        add_site_parts(out, reader, misuse->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_unsigned(out, "peak_bytes", tracker->peak_bytes);
    free(leaks);
}

/* What is live at a moment. */
struct live_objects {
    struct tracked_object **objects;
    size_t count;
    uint64_t bytes;
    struct string_map by_site;
    struct object_group **groups;
};

static struct live_objects live_objects_at(struct leaks *leaks, struct reader *reader)
{
    size_t count;
    struct live_objects held = {.objects = tracker_live(&leaks->tracker, &reader->catalog, &count)};

    for (size_t i = 0; i < count; i++) {
        if (leaks->is_peak && held.objects[i]->pid != leaks->tracker.peak_pid)
            continue;
        held.bytes += tracker_device_bytes(held.objects[i]);
        held.objects[held.count++] = held.objects[i];
    }
    held.groups = group_by_site(&held.by_site, &reader->sites, held.objects, held.count);
    return held;
}

static void live_objects_free(struct live_objects *held)
{
    free(held->objects);
    free(held->groups);
    string_map_free(&held->by_site, free);
}

static void print_live(struct printer *printer, struct leaks *leaks, struct reader *reader)
{
    struct live_objects held = live_objects_at(leaks, reader);
    struct text *out = &printer->text;
    struct table_text table;

    table_start(&table, (const char *[]){"object", "created by", "at", "count", "bytes", NULL});
    table.left_columns = 3;
    for (size_t i = 0; i < held.by_site.count; i++) {
        const struct object_group *group = held.groups[i];
        struct text *cell = table_cell(&table);

        text_add(cell, tracker_kind_name(group->first));
        add_block_name(cell, group->first);
        if (reader->catalog.processes > 1)
            text_printf(cell, " [pid %d]", group->first->pid);
        text_add_name(table_cell(&table), group->first->created_by);
        add_site(table_cell(&table), reader, "", group->first->site);
        text_add_unsigned(table_cell(&table), group->count);
        if (group->first->kind == KIND_MEMORY)
            text_add_unsigned(table_cell(&table), group->bytes);
        else
            text_add(table_cell(&table), "-");
    }
    table_print(&table, printer);
    text_add(out, leaks->is_peak ? "live at the peak, " : "live at ");
    text_add_moment(out, leaks->time);
    text_printf(out, ": %zu object%s, with ", held.count, plural(held.count));
    text_add_size(out, held.bytes);
    text_add(out, " of device memory\n");
    live_objects_free(&held);
}

static void add_live_json(struct leaks *leaks, struct reader *reader, struct text *out)
{
    struct live_objects held = live_objects_at(leaks, reader);

    add_objects_json(out, reader, held.objects, held.count);
    json_open(out, "sites", '[');
    for (size_t i = 0; i < held.by_site.count; i++) {
        const struct object_group *group = held.groups[i];

        json_open(out, NULL, '{');
        json_string(out, "kind", tracker_kind_name(group->first));
        if (group->first->name)
            json_string(out, "name", group->first->name);
        json_signed(out, "pid", group->first->pid);
        json_string(out, "created_by", group->first->created_by);
        json_unsigned(out, "count", group->count);
        json_unsigned(out, "bytes", group->bytes);
        add_site_parts(out, reader, group->first->site);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
    json_unsigned(out, "at_ns", leaks->time);
    json_unsigned(out, "live_bytes", held.bytes);
    live_objects_free(&held);
}

void leaks_print(void *state, struct reader *reader, struct printer *printer)
{
    struct leaks *leaks = state;

    if (leaks->at)
        print_live(printer, leaks, reader);
    else
        print_leaks(printer, &leaks->tracker, reader);
}

void leaks_add_json(void *state, struct reader *reader, struct text *out)
{
    if (((struct leaks *)state)->at)
        add_live_json(state, reader, out);
    else
        add_leaks_json(state, reader, out);
    json_unsigned(out, "lost", reader->catalog.lost);
}

void leaks_free(void *leaks)
{
    tracker_free(&((struct leaks *)leaks)->tracker);
}

static void track(void *leaks, struct reader *reader, const struct event *event)
{
    (void)reader;
    tracker_feed(&((struct leaks *)leaks)->tracker, event);
}

const struct analysis leaks_summary_analysis = {
    .state_size = sizeof(struct leaks),
    .event = track,
    .print = print_summary,
    .json = add_leaks_json,
    .free = leaks_free,
};
