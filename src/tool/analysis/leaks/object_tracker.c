// SPDX-License-Identifier: MIT
#include "tool/analysis/leaks/object_tracker.h"

#include "shared/settings/selection.h"
#include "tool/reader/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

#define MAX_NESTING 16 /* of calls made from callbacks */

struct open_call {
    const struct format *entry;
    int64_t subject; /* its first argument */
    uint32_t site;   /* of its command */
};

struct call_stack {
    size_t depth;
    struct open_call calls[MAX_NESTING];
};

static uint64_t key_of(const struct event *event, enum object_kind kind, int64_t id)
{
    return object_key(event, id) * KIND_COUNT + kind;
}

static void *zeroed_entry(struct map *map, uint64_t key, size_t size)
{
    if (!map_get(map, key))
        map_set(map, key, xzalloc(size));
    return map_get(map, key);
}

static struct open_call *current_call(const struct tracker *tracker, const struct event *event)
{
    struct call_stack *thread = map_get(&tracker->threads, thread_key(event));

    return thread && thread->depth ? &thread->calls[thread->depth - 1] : NULL;
}

static const char *current_function(const struct tracker *tracker, const struct event *event)
{
    const struct open_call *call = current_call(tracker, event);

    return call ? call->entry->function : "?";
}

static struct tracked_object *add_object(struct tracker *tracker, const struct event *event,
                                         enum object_kind kind, int64_t id, uint32_t site)
{
    uint64_t key = key_of(event, kind, id);
    struct tracked_object *object = zeroed_entry(&tracker->objects, key, sizeof *object);
    const struct open_call *call = current_call(tracker, event);

    if (object->created_by)
        return object;
    *object = (struct tracked_object){.key = key,
                                      .order = tracker->created++,
                                      .kind = kind,
                                      .id = id,
                                      .pid = event->owner.pid,
                                      .instance = event->instance,
                                      .created_ns = event->time,
                                      .created_by = current_function(tracker, event),
                                      .api = call ? call->entry->api : NULL,
                                      .site = site};
    /* add_allocation() has yet to fill in what is known of memory. */
    if (tracker->on_new && kind != KIND_MEMORY)
        tracker->on_new(tracker->context, object);
    return object;
}

static bool is_held(const struct tracked_object *object)
{
    return object->releases <= object->retains;
}

static void forget(struct tracker *tracker, struct tracked_object *object)
{
    map_set(&tracker->objects, object->key, NULL);
    free(object);
}

/* Remembers an object that is now gone, in place of the one that was released longest ago. */
static void remember(struct tracker *tracker, struct tracked_object *object, uint64_t time)
{
    if (is_held(object) || object->holds || object->remembered)
        return;
    if (tracker->on_gone && !object->is_gone)
        tracker->on_gone(tracker->context, object, time);
    object->is_gone = true;
    if (!tracker->released)
        tracker->released = xzalloc(TRACKER_REMEMBERED * sizeof *tracker->released);

    uint64_t *place = &tracker->released[tracker->release_count++ % TRACKER_REMEMBERED];
    struct tracked_object *oldest = *place ? map_get(&tracker->objects, *place) : NULL;

    if (oldest)
        oldest->remembered = false;
    if (oldest && !is_held(oldest) && !oldest->holds)
        forget(tracker, oldest);
    *place = object->key;
    object->remembered = true;
}

/* Interns a block's name, since a pool uses the same names again and again. */
static const char *kept_name(struct tracker *tracker, const char *name)
{
    uint64_t key = hash_string(HASH_START, name);

    if (!map_get(&tracker->block_names, key))
        map_set(&tracker->block_names, key, xstrdup(name));
    return map_get(&tracker->block_names, key);
}

static uint64_t *block_bytes_of(struct tracker *tracker, const struct event *event)
{
    return zeroed_entry(&tracker->block_bytes, event->owner.process, sizeof(uint64_t));
}

static void add_allocation(struct tracker *tracker, const struct event *event)
{
    uint64_t *held = zeroed_entry(&tracker->held_bytes, event->owner.process, sizeof *held);
    struct allocate_event allocation;

    event_decode(event, &allocation);
    if (allocation.kind == MEMORY_BORROWED)
        return;

    struct tracked_object *object =
        add_object(tracker, event, KIND_MEMORY, allocation.memory, allocation.site);
    struct tracked_object *parent =
        map_get(&tracker->objects, key_of(event, KIND_MEMORY, allocation.parent));

    object->memory_kind = allocation.kind;
    object->bytes = allocation.bytes;
    object->is_part = allocation.parent != OBJECT_NONE;
    object->is_block = allocation.block;
    if (object->is_block) {
        object->created_by = "flyrec_block_declare";
        object->name = kept_name(tracker, span_string(allocation.shape));
    }
    object->counted = true;
    object->holds = 1;
    if (tracker->on_new)
        tracker->on_new(tracker->context, object);
    if (object->is_part && !object->is_block && parent && parent->holds && !parent->is_part) {
        object->parent = parent->key;
        parent->holds++;
    }

    uint64_t *in_blocks = block_bytes_of(tracker, event);
    bool is_higher = (*held += tracker_device_bytes(object)) > tracker->peak_bytes;

    *in_blocks += object->is_block ? object->bytes : 0;
    if (is_higher) {
        tracker->peak_bytes = *held;
        tracker->peak_site = allocation.site;
        tracker->peak_pid = object->pid;
    }
    /* A pool is still empty when its own allocation reaches the peak. */
    if (is_higher || (*held == tracker->peak_bytes && object->pid == tracker->peak_pid &&
                      *in_blocks > tracker->peak_block_bytes)) {
        tracker->peak_block_bytes = *in_blocks;
        tracker->peak_order = object->order;
    }
}

static void drop_hold(struct tracker *tracker, const struct event *event,
                      struct tracked_object *object)
{
    uint64_t *held = zeroed_entry(&tracker->held_bytes, event->owner.process, sizeof *held);

    if (object && object->holds && --object->holds == 0)
        *held -= tracker_device_bytes(object);
    if (object)
        remember(tracker, object, event->time);
}

static void add_release(struct tracker *tracker, const struct event *event)
{
    struct release_event release;

    event_decode(event, &release);

    struct tracked_object *object =
        map_get(&tracker->objects, key_of(event, KIND_MEMORY, release.memory));

    if (!object || !object->counted)
        return;

    uint64_t parent = object->parent;

    if (object->is_block)
        *block_bytes_of(tracker, event) -= object->bytes;
    object->counted = false;
    object->release_site = release.site;
    object->went_with_context = release.with_context;
    /* A block, or memory with an address, is freed, and has no references to count. */
    object->releases +=
        (object->is_block || memory_has_address(object->memory_kind)) && !release.with_context;
    drop_hold(tracker, event, object);
    if (parent)
        drop_hold(tracker, event, map_get(&tracker->objects, parent));
}

static void add_misuse(struct tracker *tracker, const struct event *event)
{
    struct stale_event stale;

    event_decode(event, &stale);

    uint64_t key = key_of(event, stale.kind % KIND_COUNT, stale.object);
    const struct tracked_object *object = map_get(&tracker->objects, key);
    uint64_t misuse_key = hash_number(hash_number(HASH_START, key), stale.site);
    struct misuse *misuse = map_get(&tracker->misuses_met, misuse_key);

    if (!misuse && tracker->misuse_count < TRACKER_MAX_MISUSES) {
        misuse = zeroed_entry(&tracker->misuses_met, misuse_key, sizeof *misuse);
        *misuse = (struct misuse){.object = {.kind = stale.kind % KIND_COUNT,
                                             .id = stale.object,
                                             .pid = event->owner.pid},
                                  .function = current_function(tracker, event),
                                  .site = stale.site};
        misuse->object = object ? *object : misuse->object;
        *APPEND(tracker->misuses, tracker->misuse_count) = misuse;
    }
    if (misuse)
        misuse->count++;
}

static void enter_call(struct tracker *tracker, const struct event *event)
{
    struct call_stack *thread = zeroed_entry(&tracker->threads, thread_key(event), sizeof *thread);
    const struct format *format = event->format;

    /* Calls that a longjmp or an exception left never exit, so the stack starts again when full. */
    thread->depth %= MAX_NESTING;
    thread->calls[thread->depth++] =
        (struct open_call){.entry = format,
                           .subject = format->field_count && format->fields[0].span < 0 &&
                                              format->fields[0].style->kind == STYLE_OBJECT
                                          ? (int64_t)event_number(event, &format->fields[0])
                                          : OBJECT_NONE};
}

static void count_references(struct tracker *tracker, const struct event *exit,
                             const struct open_call *call)
{
    const struct api_function *row = exit->format->row;
    enum object_kind kind = row->retains ? row->retains : row->releases;
    bool succeeded = exit_status(exit->format, exit->payload) == 0;
    struct tracked_object *object =
        kind && succeeded ? map_get(&tracker->objects, key_of(exit, kind, call->subject)) : NULL;
    const struct field *result = row->creates ? format_field(exit->format, "result") : NULL;
    const struct field *event = named_field(exit->format, "event");
    struct span id = event && event->span >= 0 ? event_bytes(exit, event) : string_span(NULL);

    if (object) {
        object->retains += row->retains != KIND_NONE;
        object->releases += row->releases != KIND_NONE;
        remember(tracker, object, exit->time);
    }
    /* For traces without `create` events. */
    if (result && result->span < 0 && (int64_t)event_number(exit, result) >= 0)
        add_object(tracker, exit, row->creates, (int64_t)event_number(exit, result), 0);
    if (id.size == sizeof(int64_t) && load_signed(id.data, id.size) >= 0)
        add_object(tracker, exit, KIND_EVENT, load_signed(id.data, id.size), call->site);
}

static void leave_call(struct tracker *tracker, const struct event *event)
{
    struct call_stack *thread = map_get(&tracker->threads, thread_key(event));
    size_t depth = thread ? thread->depth : 0;

    while (depth && thread->calls[depth - 1].entry->function_hash != event->format->function_hash)
        depth--;
    if (!depth)
        return;
    thread->depth = depth;
    count_references(tracker, event, &thread->calls[depth - 1]);
    thread->depth--;
}

void tracker_feed(struct tracker *tracker, const struct event *event)
{
    const struct event_type *schema = event->format->schema;
    struct create_event created;

    if (event->format->role == FORMAT_CALL_ENTRY) {
        enter_call(tracker, event);
    } else if (event->format->role == FORMAT_CALL_EXIT) {
        leave_call(tracker, event);
    } else if (schema == &launch_schema || schema == &transfer_schema ||
               schema == &command_schema) {
        struct open_call *call = current_call(tracker, event);

        if (call)
            call->site = (uint32_t)named_number(event, "site");
    } else if (schema == &create_schema) {
        event_decode(event, &created);
        if (created.object != OBJECT_NONE)
            add_object(tracker, event, created.kind % KIND_COUNT, created.object, created.site);
    } else if (schema == &allocate_schema) {
        add_allocation(tracker, event);
    } else if (schema == &release_schema) {
        add_release(tracker, event);
    } else if (schema == &stale_schema) {
        add_misuse(tracker, event);
    }
}

static bool records_releases(const struct settings *recorded, const struct api *api,
                             enum object_kind kind)
{
    for (const struct api_function *row = api->functions;
         row < api->functions + api->function_count; row++)
        if (row->releases == kind && !(row->flags & CALL_RARE_RELEASE) &&
            !selection_of_call(recorded, row->name).succeeded)
            return false;
    return true;
}

bool tracker_follows(const struct catalog *catalog, enum object_kind kind)
{
    bool has_calls = false;

    if (kind == KIND_NONE)
        return true;
    for (size_t i = 0; i < API_COUNT; i++) {
        has_calls |= catalog->called[i];
        if (catalog->called[i] && !records_releases(&catalog->recorded, apis[i], kind))
            return false;
    }
    return has_calls || records_releases(&catalog->recorded, DEFAULT_API, kind);
}

static int by_order(const void *first, const void *second)
{
    const struct tracked_object *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->order > b->order) - (a->order < b->order);
}

static bool is_live(const struct tracked_object *object)
{
    return object->kind == KIND_MEMORY ? object->holds != 0 : is_held(object);
}

static struct tracked_object **objects_that(bool (*is_wanted)(const struct tracked_object *),
                                            const struct tracker *tracker,
                                            const struct catalog *catalog, size_t *count)
{
    struct tracked_object **objects = map_sorted_values(&tracker->objects, by_order);
    bool followed[KIND_COUNT];

    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
        followed[kind] = tracker_follows(catalog, kind);
    *count = 0;
    for (size_t i = 0; i < tracker->objects.count; i++)
        if (is_wanted(objects[i]) && followed[objects[i]->kind])
            objects[(*count)++] = objects[i];
    return objects;
}

struct tracked_object **tracker_remaining(const struct tracker *tracker, size_t *count)
{
    struct tracked_object **objects = map_sorted_values(&tracker->objects, by_order);

    *count = 0;
    for (size_t i = 0; i < tracker->objects.count; i++)
        if (!objects[i]->is_gone)
            objects[(*count)++] = objects[i];
    return objects;
}

uint64_t tracker_held_bytes(const struct tracker *tracker, const struct event *event)
{
    const uint64_t *held = map_get(&tracker->held_bytes, event->owner.process);

    return held ? *held : 0;
}

struct tracked_object **tracker_leaks(const struct tracker *tracker, const struct catalog *catalog,
                                      size_t *count)
{
    return objects_that(is_held, tracker, catalog, count);
}

struct tracked_object **tracker_live(const struct tracker *tracker, const struct catalog *catalog,
                                     size_t *count)
{
    return objects_that(is_live, tracker, catalog, count);
}

const char *tracker_kind_name(const struct tracked_object *object)
{
    const char *name = name_of_value(style_of("object_kind")->names, NULL, object->kind);

    if (object->api && object->api->nouns.objects[object->kind])
        return object->api->nouns.objects[object->kind];
    return object->is_block                       ? "block"
           : object->memory_kind == MEMORY_PINNED ? "pinned-buffer"
           : object->memory_kind == MEMORY_IMAGE  ? "image"
           : object->memory_kind == MEMORY_PIPE   ? "pipe"
           : object->memory_kind == MEMORY_SHARED ? "svm"
           : name                                 ? name
                                                  : "object";
}

void tracker_free(struct tracker *tracker)
{
    struct map *maps[] = {&tracker->objects,     &tracker->threads,     &tracker->held_bytes,
                          &tracker->misuses_met, &tracker->block_names, &tracker->block_bytes};

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i], free);
    free(tracker->misuses);
    free(tracker->released);
}
