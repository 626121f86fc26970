// SPDX-License-Identifier: MIT
#include "tool/analysis/export/overview.h"

#include "tool/output/json.h"
#include "tracedat/inputs.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_TOTALS 65536 /* of a topic; any more count as OTHERS */
#define MAX_LISTED 200
#define MAX_DETAIL 400 /* bytes */
#define OTHERS "(others)"

struct total {
    char *name, *detail;
    uint64_t item; /* of the first */
    uint64_t count, timed, ns, most_ns, bytes, timed_bytes;
};

static const char *const topic_names[TOPICS] = {"kernels",    "transfers", "calls", "errors",
                                                "unfinished", "warnings",  "leaks", "losses"};

/* Those with one `name` and one `cause` are counted together, under the first one's `detail`. */
static struct total *total_of(struct overview *overview, enum topic topic, const char *name,
                              const char *cause, const char *detail, uint64_t item)
{
    struct map *totals = &overview->totals[topic];
    uint64_t key = hash_string(hash_string(HASH_START, name), cause);
    struct total *total = map_get(totals, key);

    if (!total && totals->count >= MAX_TOTALS) {
        name = OTHERS;
        detail = "";
        total = map_get(totals, key = 0);
    }
    if (!total) {
        map_set(totals, key, total = xzalloc(sizeof *total));
        *total = (struct total){xstrdup(name), xasprintf("%.*s", MAX_DETAIL, detail), item};
    }
    return total;
}

static void add_finding(struct overview *overview, enum topic topic, const char *name,
                        const char *cause, uint64_t item)
{
    total_of(overview, topic, name, cause, cause, item)->count++;
}

static void add_time(struct total *total, uint64_t ns)
{
    if (ns == ABSENT)
        return;
    total->timed++;
    total->ns += ns;
    total->most_ns = max_u64(total->most_ns, ns);
}

void overview_add_call(struct overview *overview, const struct call_record *call, uint64_t item)
{
    struct total *total = total_of(overview, TOPIC_CALLS, call->name, "", "", item);

    total->count++;
    add_time(total, call->duration_ns);
    if (call->error)
        add_finding(overview, TOPIC_ERRORS, call->name, call->error, item);
    else if (call->outcome == OUTCOME_UNFINISHED)
        add_finding(overview, TOPIC_UNFINISHED, call->name, "never returned", item);
}

void overview_add_work(struct overview *overview, const struct work_record *work, uint64_t item)
{
    if (work->kind != WORK_OTHER) {
        struct total *total =
            total_of(overview, work->kind == WORK_TRANSFER ? TOPIC_TRANSFERS : TOPIC_KERNELS,
                     work->name, "", "", item);

        total->count += work->queued_ns != ABSENT;
        total->bytes += work->bytes;
        total->timed_bytes += work->device_ns != ABSENT ? work->bytes : 0;
        add_time(total, work->device_ns);
    }
    if (work->error)
        add_finding(overview, TOPIC_ERRORS, work->name, work->error, item);
    else if (work->outcome == OUTCOME_UNFINISHED)
        add_finding(overview, TOPIC_UNFINISHED, work->name, "was queued, and never ended", item);
    else if (work->outcome == OUTCOME_UNKNOWN && !(work->flags & COMMAND_UNWATCHED))
        add_finding(overview, TOPIC_UNFINISHED, work->name, "its end was not found", item);
}

void overview_add_note(struct overview *overview, const struct note_record *note, uint64_t item)
{
    if (note->kind == NOTE_LOSS)
        total_of(overview, TOPIC_LOSSES, note->system, "", "events were dropped or overwritten",
                 item)
            ->count += (uint64_t)note->value;
    else if (note->kind == NOTE_WARNING)
        add_finding(overview, TOPIC_WARNINGS, note->name, note->text, item);
    else if (note_is_trouble(note))
        total_of(overview, TOPIC_ERRORS, note->name, note->system, note->text, item)->count++;
    else if (note->outcome == OUTCOME_UNFINISHED)
        add_finding(overview, TOPIC_UNFINISHED, note->name, "a span that never ended", item);
}

void overview_add_object(struct overview *overview, const struct object_record *object)
{
    if (!object->is_leak)
        return;

    char *cause = xasprintf("from %s%s%s", object->created_by, object->site ? " at " : "",
                            object->site ? object->site : "");
    char *what = xasprintf("%s%s%s", object->kind, *object->name ? " " : "", object->name);
    struct total *total = total_of(overview, TOPIC_LEAKS, what, cause, cause, ABSENT);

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

static void add_topic(struct text *out, const char *name, const struct map *map)
{
    struct total **totals = map_sorted_values(map, most_first), all = {0};

    json_open(out, name, '{');
    json_open(out, "rows", '[');
    for (size_t i = 0; i < map->count; i++) {
        if (i < MAX_LISTED)
            add_total(out, totals[i]);
        all.count += totals[i]->count;
        all.ns += totals[i]->ns;
        all.bytes += totals[i]->bytes;
    }
    text_add_char(out, ']');
    json_unsigned(out, "kinds", map->count);
    json_unsigned(out, "count", all.count);
    json_unsigned(out, "ns", all.ns);
    json_unsigned(out, "bytes", all.bytes);
    text_add_char(out, '}');
    free(totals);
}

static void add_provenance(struct text *out, const struct source *source)
{
    static const unsigned keys[] = {META_HOST, META_RANK, META_EXIT_STATUS, META_SIGNAL,
                                    META_STOPPED};
    const struct metadata *metadata = &source->trace->metadata;
    const struct event *definition;
    struct device_event device;
    struct merged_input input;
    uint64_t uncertainty_ns = 0;
    bool by_real_time = false;

    json_string(out, "file", source->trace->path);
    json_string(out, "damage", source->trace->problem.message);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_string(out, metadata_rows[keys[i]].name, metadata_next(metadata, keys[i], NULL));
    json_open(out, "command", '[');
    metadata_for_each (word, metadata, META_ARGUMENT)
        json_string(out, NULL, word);
    text_add_char(out, ']');
    json_open(out, "devices", '[');
    for (size_t i = 0;
         (definition = catalog_next_definition(source->catalog, &device_schema, &i));) {
        event_decode(definition, &device);
        json_string(out, NULL, span_string(device.name));
    }
    text_add_char(out, ']');
    for (const char *place = NULL; merged_input_next(metadata, &place, &input);) {
        uncertainty_ns = max_u64(uncertainty_ns, input.uncertainty_ns);
        by_real_time |= input.alignment == ALIGNED_BY_REAL_TIME;
    }
    json_unsigned(out, "inputs", source->origins->wanted);
    json_unsigned(out, "uncertainty_ns", uncertainty_ns);
    json_bool(out, "by_real_time", by_real_time);
}

void overview_add_json(struct text *out, const struct overview *overview,
                       const struct source *source)
{
    add_provenance(out, source);
    json_unsigned(out, "events", source->catalog->events);
    json_unsigned(out, "peak_bytes", overview->peak_bytes);
    for (enum topic topic = 0; topic < TOPICS; topic++)
        add_topic(out, topic_names[topic], &overview->totals[topic]);
}

static void free_total(void *data)
{
    struct total *total = data;

    free(total->name);
    free(total->detail);
    free(total);
}

void overview_free(struct overview *overview)
{
    for (enum topic topic = 0; topic < TOPICS; topic++)
        map_free(&overview->totals[topic], free_total);
}
