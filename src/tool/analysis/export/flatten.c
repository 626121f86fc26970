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
    const struct site *site = known ? NULL : sites_resolve(&flattener->tracker.sites, id);

    if (site)
        map_set(&flattener->clean_sites, id, known = clean_copy(site->text));
    return known;
}

static void deliver(void *context, const struct operation *operation)
{
    struct flattener *flattener = context;
    const struct event *first = &operation->parts->event;

    flattener->range = ranges_take_label(&flattener->ranges, operation);
    if (!(operation->is_gap ? place_has_gap : place_has)(&flattener->place, first) ||
        !filter_passes(&flattener->filter, operation))
        return;
    if (operation->is_gap) {
        flatten_loss(flattener, first);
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
    const struct number_set *pids = &flattener->place.pids;

    for (size_t i = 0; i < pids->count; i++)
        if ((uint64_t)pid >= pids->ranges[i].first && (uint64_t)pid <= pids->ranges[i].last)
            return true;
    return !pids->count;
}

static void give_object(struct flattener *flattener, const struct tracked_object *object,
                        uint64_t released_ns, bool is_leak)
{
    if (object->created_ns > flattener->place.to || released_ns < flattener->place.from ||
        !has_process(flattener, object->pid))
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
        tracker_leaks(&flattener->tracker, &flattener->catalog, &leak_count);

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

    if (event->time > flattener->place.to || !has_process(flattener, record.actor.pid))
        return;
    if (event->time >= flattener->place.from) {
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

void flattener_start(struct flattener *flattener, struct sink *sink, struct source source,
                     const struct place *place, const struct settings *settings,
                     struct message_selection messages)
{
    const struct trace *trace = source.trace;

    source.catalog = &flattener->catalog;
    if (!metadata_has(&trace->metadata, META_RECOVERED_FROM))
        source.watched_until = min_u64(metadata_number(&trace->metadata, META_END_NS), place->to);
    *flattener = (struct flattener){
        .sink = sink,
        .source = source,
        .place = *place,
        .filter = {messages, settings, &flattener->catalog},
        .display = {settings, &flattener->catalog},
        .joiner = {.deliver = deliver, .context = flattener, .window = ORDER_WINDOW},
        .tracker = {.on_gone = sink->methods->object ? give_gone_object : NULL,
                    .context = flattener},
        .decoder = {.stored = &trace->formats},
    };
    flattener->joiner.source_is_incomplete =
        trace->truncated || metadata_has(&trace->metadata, META_STOPPED);
    catalog_init(&flattener->catalog);
    device_decoder_add_metadata(&flattener->decoder, &trace->metadata);
    if (sink->methods->begin)
        sink->methods->begin(sink, &flattener->source);
}

static void follow_objects(struct flattener *flattener, const struct event *event)
{
    const struct sink_methods *methods = flattener->sink->methods;
    bool is_memory = event_is(event, &allocate_schema) || event_is(event, &release_schema);

    if (UNLIKELY(flattener->early_memory.count) && event->time >= flattener->place.from &&
        event->time <= flattener->place.to)
        give_early_memory(flattener, event->time);
    if (methods->object || is_memory || event_is(event, &site_schema))
        tracker_feed(&flattener->tracker, event);
    if (is_memory && methods->memory)
        note_memory(flattener, event);
}

/* It may still be a definition, end an operation that is wanted, or follow a gap that is. */
static void take_outsider(struct flattener *flattener, struct origin *origin,
                          const struct event *event)
{
    const struct place *place = &flattener->place;
    uint64_t lost = place_has_gap(place, event) ? event->lost : 0;

    /* A range may have begun before the place. A launch's label would never be taken. */
    if (event->format->role == FORMAT_POINT)
        ranges_feed(&flattener->ranges, event);
    catalog_define(&flattener->catalog, event);
    flattener->catalog.lost += lost;
    origin->lost += lost;
    if (event->time >= place->from &&
        (event->time <= place->to || joiner_has_begun(&flattener->joiner, place->to)))
        joiner_feed(&flattener->joiner, event);
}

void flattener_feed(struct flattener *flattener, const struct event *event)
{
    struct origin *origin = origin_of(flattener->source.origins, event->instance);

    if (!origin->is_wanted)
        return;
    event = device_decoder_resolve(&flattener->decoder, event);
    follow_objects(flattener, event);
    if (!place_has(&flattener->place, event)) {
        take_outsider(flattener, origin, event);
        return;
    }
    catalog_feed(&flattener->catalog, event);
    ranges_feed(&flattener->ranges, event);
    origin->events++;
    origin->lost += event->lost;
    /* There may be millions, which would crowd their own launch out of the joiner. */
    if (format_is_device_point(event->format) && !event->lost) {
        if (filter_passes_device_point(&flattener->filter, event))
            flatten_note(flattener, NULL, event);
        return;
    }
    joiner_feed(&flattener->joiner, event);
}

void flattener_finish(struct flattener *flattener)
{
    flattener->joiner.source_is_incomplete |= flattener->source.trace->problem.message[0] != '\0';
    joiner_finish(&flattener->joiner);
    flatten_open_spans(flattener);
    if (flattener->sink->methods->object)
        give_remaining_objects(flattener);
    if (flattener->sink->methods->end)
        flattener->sink->methods->end(flattener->sink, &flattener->source);
}

void flattener_free(struct flattener *flattener)
{
    for (size_t i = 0; i < FLATTENER_ROOMS; i++)
        text_free(&flattener->rooms[i]);
    text_free(&flattener->thread_name);
    text_free(&flattener->raw);
    free(flattener->arguments);
    map_free(&flattener->early_memory, free);
    map_free(&flattener->clean_sites, free);
    ranges_free(&flattener->ranges);
    message_plans_free(&flattener->plans);
    device_decoder_free(&flattener->decoder);
    tracker_free(&flattener->tracker);
    filter_free(&flattener->filter);
    catalog_free(&flattener->catalog);
}
