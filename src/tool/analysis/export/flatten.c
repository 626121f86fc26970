// SPDX-License-Identifier: MIT
#include "tool/analysis/export/flatten.h"

#include "tool/analysis/export/clean.h"
#include "util/alloc.h"

#include <stdlib.h>

/* Operations that may wait for an earlier one, so that a thread's calls come in their order. */
#define ORDER_WINDOW 8192

struct early_memory {
    struct memory_record record;
    char name[];
};

struct actor flattener_actor(struct flattener *flattener, const struct event *event)
{
    return (struct actor){origin_of(flattener->source.origins, event->instance), event->owner.pid,
                          event->owner.tid,
                          clean_string(&flattener->thread_name, event_comm(event))};
}

const char *flattener_site(struct flattener *flattener, uint32_t id)
{
    char *known = map_get(&flattener->clean_sites, id);
    const struct site *site = known ? NULL : sites_resolve(&flattener->reader->sites, id);

    if (site)
        map_set(&flattener->clean_sites, id, known = clean_copy(site->text));
    return known;
}

static void add_operation(void *flattener, struct reader *reader, const struct operation *operation)
{
    (void)reader;
    if (operation->is_gap) {
        flatten_loss(flattener, &operation->parts->event);
        return;
    }
    flatten_commands(flattener, operation);
    for (const struct part *part = operation->parts; part; part = part->next)
        if (&part->event != operation->entry && &part->event != operation->complete)
            flatten_note(flattener, operation, &part->event);
}

/* A process has no one thread or CPU, so only its own id can select it. */
static bool has_process(const struct flattener *flattener, int32_t pid)
{
    const struct number_set *pids = &flattener->reader->scope.pids;

    for (size_t i = 0; i < pids->count; i++)
        if ((uint64_t)pid >= pids->ranges[i].first && (uint64_t)pid <= pids->ranges[i].last)
            return true;
    return !pids->count;
}

static void give_object(struct flattener *flattener, const struct tracked_object *object,
                        uint64_t released_ns, bool is_leak)
{
    if (object->created_ns > flattener->reader->scope.to ||
        released_ns < flattener->reader->scope.from || !has_process(flattener, object->pid))
        return;

    struct object_record record = {
        .origin = origin_of(flattener->source.origins, object->instance),
        .pid = object->pid,
        .kind = tracker_kind_name(object),
        .created_by = clean_string(flattener_room(flattener, 0), object->created_by),
        .id = object->id,
        .bytes = object->kind == KIND_MEMORY ? object->bytes : ABSENT,
        .created_ns = object->created_ns,
        .released_ns = released_ns,
        .device_bytes = tracker_device_bytes(object),
        .correlation = object->kind == KIND_EVENT ? (uint64_t)object->id : ABSENT,
        .is_leak = is_leak,
        .site = flattener_site(flattener, object->site),
        .name = object->name ? clean_string(flattener_room(flattener, 1), object->name) : "",
    };

    flattener->sink->methods->object(flattener->sink, &record);
}

static void give_gone_object(void *context, const struct tracked_object *object, uint64_t time)
{
    give_object(context, object, time, false);
}

static void give_remaining_objects(struct flattener *flattener)
{
    size_t count, leak_count, leak = 0;
    struct tracked_object **objects = tracker_remaining(&flattener->tracker, &count);
    struct tracked_object **leaks =
        tracker_leaks(&flattener->tracker, &flattener->reader->catalog, &leak_count);

    for (size_t i = 0; i < count; i++) {
        while (leak < leak_count && leaks[leak]->order < objects[i]->order)
            leak++;
        give_object(flattener, objects[i], ABSENT, leak < leak_count && leaks[leak] == objects[i]);
    }
    free(objects);
    free(leaks);
}

static void note_memory(struct flattener *flattener, const struct event *event)
{
    struct memory_record record = {flattener_actor(flattener, event), event->time,
                                   tracker_held_bytes(&flattener->tracker, event)};

    if (event->time > flattener->reader->scope.to || !has_process(flattener, record.actor.pid))
        return;
    if (event->time >= flattener->reader->scope.from) {
        flattener->sink->methods->memory(flattener->sink, &record);
        return;
    }

    size_t size = strlen(record.actor.name) + 1;
    struct early_memory *early =
        xrealloc(map_get(&flattener->early_memory, event->owner.process), sizeof *early + size);

    early->record = record;
    early->record.actor.name = memcpy(early->name, record.actor.name, size);
    map_set(&flattener->early_memory, event->owner.process, early);
}

static void give_early_memory(struct flattener *flattener, uint64_t time)
{
    map_for_each (slot, &flattener->early_memory) {
        struct early_memory *early = slot->value;

        early->record.time_ns = time;
        flattener->sink->methods->memory(flattener->sink, &early->record);
    }
    map_free(&flattener->early_memory, free);
}

static void start(void *state, struct reader *reader)
{
    struct flattener *flattener = state;
    const struct metadata *metadata = &reader->trace->metadata;
    struct sink *sink = flattener->sink;

    flattener->reader = reader;
    flattener->source.catalog = &reader->catalog;
    if (!metadata_has(metadata, META_RECOVERED_FROM))
        flattener->source.watched_until =
            min_u64(metadata_number(metadata, META_END_NS), reader->scope.to);
    flattener->display =
        (struct display){.asked = reader->filter.settings, .catalog = &reader->catalog};
    flattener->tracker.on_gone = sink->methods->object ? give_gone_object : NULL;
    flattener->tracker.context = flattener;
    if (sink->methods->begin)
        sink->methods->begin(sink, &flattener->source);
}

static void follow_objects(struct flattener *flattener, const struct event *event)
{
    const struct sink_methods *methods = flattener->sink->methods;
    bool is_memory = event_is(event, &allocate_schema) || event_is(event, &release_schema);

    if (UNLIKELY(flattener->early_memory.count) && event->time >= flattener->reader->scope.from &&
        event->time <= flattener->reader->scope.to)
        give_early_memory(flattener, event->time);
    if (methods->object || is_memory)
        tracker_feed(&flattener->tracker, event);
    if (is_memory && methods->memory)
        note_memory(flattener, event);
}

static void add_event(void *state, struct reader *reader, const struct event *event)
{
    struct flattener *flattener = state;
    struct origin *origin = origin_of(flattener->source.origins, event->instance);

    follow_objects(flattener, event);
    origin->events++;
    origin->lost += event->lost;
    reader->should_stop |= flattener->sink->has_failed;
}

/* Objects have a history, so the events before the scope count too. */
static void add_event_outside(void *state, struct reader *reader, const struct event *event)
{
    struct flattener *flattener = state;

    follow_objects(flattener, event);
    if (scope_has_gap(&reader->scope, event))
        origin_of(flattener->source.origins, event->instance)->lost += event->lost;
}

static void add_standalone(void *flattener, struct reader *reader, const struct event *event)
{
    (void)reader;
    flatten_note(flattener, NULL, event);
}

/* There may be millions, which need not be kept until their launch has ended. */
static bool wants_at_once(void *flattener, struct reader *reader, const struct event *point)
{
    (void)flattener;
    (void)reader;
    return !point->lost;
}

static void finish(void *state, struct reader *reader)
{
    struct flattener *flattener = state;

    (void)reader;
    flatten_open_spans(flattener);
    if (flattener->sink->methods->object)
        give_remaining_objects(flattener);
    if (flattener->sink->methods->end)
        flattener->sink->methods->end(flattener->sink, &flattener->source);
}

static void free_flattener(void *state)
{
    struct flattener *flattener = state;

    for (size_t i = 0; i < FLATTENER_ROOMS; i++)
        text_free(&flattener->rooms[i]);
    text_free(&flattener->thread_name);
    text_free(&flattener->raw);
    free(flattener->arguments);
    map_free(&flattener->early_memory, free);
    map_free(&flattener->clean_sites, free);
    message_plans_free(&flattener->plans);
    tracker_free(&flattener->tracker);
}

const struct analysis flatten_analysis = {
    .state_size = sizeof(struct flattener),
    .order_window = ORDER_WINDOW,
    .needs_ranges = true,
    .needs_history = true,
    .start = start,
    .event = add_event,
    .event_outside = add_event_outside,
    .operation = add_operation,
    .standalone = add_standalone,
    .wants_at_once = wants_at_once,
    .finish = finish,
    .free = free_flattener,
};
