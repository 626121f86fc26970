// SPDX-License-Identifier: MIT
#include "tool/analysis/export/totals.h"

#include "tool/output/json.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_TOTALS 65536 /* of a topic; any more count as OTHERS */
#define MAX_LISTED 200
#define MAX_DETAIL 400 /* bytes */
#define OTHERS "(others)"

struct total {
    char *name, *detail;
    uint64_t item; /* the timeline item of the first record that was counted */
    uint64_t count, bytes;
    uint64_t timed, ns, most_ns, timed_bytes; /* over the records that have a duration */
};

static const char *const topic_names[TOPICS] = {"kernels",    "transfers", "calls", "errors",
                                                "unfinished", "warnings",  "leaks", "losses"};

/* Finds or creates the total for this name and cause. `detail` and `item` are used in a new one. */
static struct total *total_of(struct page_totals *totals, enum topic topic, const char *name,
                              const char *cause, const char *detail, uint64_t item)
{
    struct string_map *map = &totals->by_topic[topic];
    struct text *key = &totals->key;

    key->length = 0;
    text_add_terminated(key, name);
    text_add_terminated(key, cause);

    struct total *total = string_map_get_bytes(map, text_span(key));

    if (!total && map->count >= MAX_TOTALS) {
        name = OTHERS;
        detail = "";
        key->length = 0;
        total = string_map_get_bytes(map, text_span(key));
    }
    if (!total) {
        string_map_set_bytes(map, text_span(key), total = xzalloc(sizeof *total));
        *total = (struct total){
            .name = xstrdup(name), .detail = xasprintf("%.*s", MAX_DETAIL, detail), .item = item};
    }
    return total;
}

static void add_finding(struct page_totals *totals, enum topic topic, const char *name,
                        const char *cause, uint64_t item)
{
    total_of(totals, topic, name, cause, cause, item)->count++;
}

static void add_time(struct total *total, uint64_t ns)
{
    if (ns == ABSENT)
        return;
    total->timed++;
    total->ns += ns;
    total->most_ns = max_u64(total->most_ns, ns);
}

void totals_add_call(struct page_totals *totals, const struct call_record *call, uint64_t item)
{
    struct total *total = total_of(totals, TOPIC_CALLS, call->name, "", "", item);

    total->count++;
    add_time(total, call->duration_ns);
    if (call->error)
        add_finding(totals, TOPIC_ERRORS, call->name, call->error, item);
    else if (call->outcome == OUTCOME_UNFINISHED)
        add_finding(totals, TOPIC_UNFINISHED, call->name, "never returned", item);
}

void totals_add_work(struct page_totals *totals, const struct work_record *work, uint64_t item)
{
    if (work->kind != WORK_OTHER) {
        struct total *total =
            total_of(totals, work->kind == WORK_TRANSFER ? TOPIC_TRANSFERS : TOPIC_KERNELS,
                     work->name, "", "", item);

        total->count += work->queued_ns != ABSENT;
        total->bytes += work->bytes;
        total->timed_bytes += work->device_ns != ABSENT ? work->bytes : 0;
        add_time(total, work->device_ns);
    }
    if (work->error)
        add_finding(totals, TOPIC_ERRORS, work->name, work->error, item);
    else if (work->outcome == OUTCOME_UNFINISHED)
        add_finding(totals, TOPIC_UNFINISHED, work->name, "was queued, and never ended", item);
    else if (work->outcome == OUTCOME_UNKNOWN && !(work->flags & COMMAND_UNWATCHED))
        add_finding(totals, TOPIC_UNFINISHED, work->name, "its end was not found", item);
}

void totals_add_note(struct page_totals *totals, const struct note_record *note, uint64_t item)
{
    if (note->kind == NOTE_LOSS)
        total_of(totals, TOPIC_LOSSES, note->system, "", "events were dropped or overwritten", item)
            ->count += (uint64_t)note->value;
    else if (note->kind == NOTE_WARNING)
        add_finding(totals, TOPIC_WARNINGS, note->name, note->text, item);
    else if (note_is_trouble(note))
        total_of(totals, TOPIC_ERRORS, note->name, note->system, note->text, item)->count++;
    else if (note->outcome == OUTCOME_UNFINISHED)
        add_finding(totals, TOPIC_UNFINISHED, note->name, "a span that never ended", item);
}

void totals_add_object(struct page_totals *totals, const struct object_record *object)
{
    if (!object->is_leak)
        return;

    char *cause = xasprintf("from %s%s%s", object->created_by, object->site ? " at " : "",
                            object->site ? object->site->text : "");
    char *what = xasprintf("%s%s%s", object->kind, *object->name ? " " : "", object->name);
    struct total *total = total_of(totals, TOPIC_LEAKS, what, cause, cause, ABSENT);

    total->count++;
    total->bytes += object->device_bytes;
    free(what);
    free(cause);
}

static int most_first(const void *first, const void *second)
{
    const struct total *a = *(void *const *)first, *b = *(void *const *)second;
    const uint64_t of_a[] = {a->ns, a->bytes, a->count}, of_b[] = {b->ns, b->bytes, b->count};

    for (size_t i = 0; i < COUNT_OF(of_a); i++)
        if (of_a[i] != of_b[i])
            return of_a[i] < of_b[i] ? 1 : -1;
    return strcmp(a->name, b->name);
}

static void add_total(struct text *out, const struct total *total)
{
    json_open(out, NULL, '{');
    json_string(out, "name", total->name);
    json_string(out, "detail", total->detail);
    json_signed(out, "item", (int64_t)total->item);
    json_unsigned(out, "count", total->count);
    json_unsigned(out, "timed", total->timed);
    json_unsigned(out, "ns", total->ns);
    json_unsigned(out, "most_ns", total->most_ns);
    json_unsigned(out, "bytes", total->bytes);
    json_unsigned(out, "timed_bytes", total->timed_bytes);
    text_add_char(out, '}');
}

static void add_topic(struct text *out, const char *name, const struct string_map *map)
{
    struct total **sorted = string_map_sorted_values(map, most_first), all = {0};

    json_open(out, name, '{');
    json_open(out, "rows", '[');
    for (size_t i = 0; i < map->count; i++) {
        if (i < MAX_LISTED)
            add_total(out, sorted[i]);
        all.count += sorted[i]->count;
        all.ns += sorted[i]->ns;
        all.bytes += sorted[i]->bytes;
    }
    text_add_char(out, ']');
    json_unsigned(out, "kinds", map->count);
    json_unsigned(out, "count", all.count);
    json_unsigned(out, "ns", all.ns);
    json_unsigned(out, "bytes", all.bytes);
    text_add_char(out, '}');
    free(sorted);
}

void totals_add_json(struct text *out, const struct page_totals *totals)
{
    for (enum topic topic = 0; topic < TOPICS; topic++)
        add_topic(out, topic_names[topic], &totals->by_topic[topic]);
}

static void free_total(void *data)
{
    struct total *total = data;

    free(total->name);
    free(total->detail);
    free(total);
}

void totals_free(struct page_totals *totals)
{
    for (enum topic topic = 0; topic < TOPICS; topic++)
        string_map_free(&totals->by_topic[topic], free_total);
    text_free(&totals->key);
}
