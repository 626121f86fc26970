// SPDX-License-Identifier: MIT
#include "model/ledger.h"

#include "base/affix.h"
#include "model/lookup.h"
#include "schema/lifetimes.h"
#include "schema/selection.h"
#include "util/alloc.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MAX_NESTING 16 /* of calls, through callbacks */

/* What a function does to references. */
struct role {
    enum object_kind makes, retains, releases;
    const struct field *result, *event; /* of its exit */
};

struct open_call {
    const char *function;
    int64_t subject; /* its first argument */
    uint32_t site;   /* of its command */
};

struct thread {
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

static struct open_call *current_call(const struct ledger *ledger, const struct event *event)
{
    struct thread *thread = map_get(&ledger->threads, thread_key(event));

    return thread && thread->depth ? &thread->calls[thread->depth - 1] : NULL;
}

static const char *current_function(const struct ledger *ledger, const struct event *event)
{
    const struct open_call *call = current_call(ledger, event);

    return call ? call->function : "?";
}

static const struct role *role_of(struct ledger *ledger, const struct format *exit)
{
    struct role *role = map_get(&ledger->roles, exit->id);

    if (role)
        return role;
    role = zeroed_entry(&ledger->roles, exit->id, sizeof *role);
    role->result = format_field(exit, "result");
    role->event = format_field(exit, "event");
    for (const struct lifetime *lifetime = lifetimes; lifetime->kind; lifetime++) {
        if (role->result && role->result->span < 0 && lifetime->makers &&
            fnmatch(lifetime->makers, exit->function, 0) == 0 && !role->makes)
            role->makes = lifetime->kind;
        if (lifetime->retain && starts_with(exit->function, lifetime->retain))
            role->retains = lifetime->kind;
        if (starts_with(exit->function, lifetime->release))
            role->releases = lifetime->kind;
    }
    return role;
}

static struct ledger_object *add_object(struct ledger *ledger, const struct event *event,
                                        enum object_kind kind, int64_t id, uint32_t site)
{
    uint64_t key = key_of(event, kind, id);
    struct ledger_object *object = zeroed_entry(&ledger->objects, key, sizeof *object);

    if (!object->created_by)
        *object = (struct ledger_object){.key = key,
                                         .order = ledger->created++,
                                         .kind = kind,
                                         .id = id,
                                         .pid = event->owner.pid,
                                         .instance = event->instance,
                                         .created_ns = event->time,
                                         .created_by = current_function(ledger, event),
                                         .site = site};
    return object;
}

static bool is_held(const struct ledger_object *object)
{
    return object->releases <= object->retains;
}

static void forget(struct ledger *ledger, struct ledger_object *object)
{
    map_set(&ledger->objects, object->key, NULL);
    free(object);
}

/* It takes the place of the one that was released longest ago. */
static void remember(struct ledger *ledger, struct ledger_object *object, uint64_t time)
{
    if (is_held(object) || object->holds || object->remembered)
        return;
    if (ledger->on_gone && !object->is_gone)
        ledger->on_gone(ledger->context, object, time);
    object->is_gone = true;
    if (!ledger->released)
        ledger->released = xzalloc(LEDGER_REMEMBERED * sizeof *ledger->released);

    uint64_t *place = &ledger->released[ledger->release_count++ % LEDGER_REMEMBERED];
    struct ledger_object *oldest = *place ? map_get(&ledger->objects, *place) : NULL;

    if (oldest)
        oldest->remembered = false;
    if (oldest && !is_held(oldest) && !oldest->holds)
        forget(ledger, oldest);
    *place = object->key;
    object->remembered = true;
}

/* A pool's blocks come and go, and their names recur. */
static const char *kept_name(struct ledger *ledger, const char *name)
{
    uint64_t key = hash_string(HASH_START, name);

    if (!map_get(&ledger->block_names, key))
        map_set(&ledger->block_names, key, xstrdup(name));
    return map_get(&ledger->block_names, key);
}

static uint64_t *block_bytes_of(struct ledger *ledger, const struct event *event)
{
    return zeroed_entry(&ledger->block_bytes, event->owner.process, sizeof(uint64_t));
}

static void add_allocation(struct ledger *ledger, const struct event *event)
{
    uint64_t *held = zeroed_entry(&ledger->held_bytes, event->owner.process, sizeof *held);
    struct allocate_event allocation;

    event_decode(event, &allocation);
    if (allocation.kind == MEMORY_BORROWED)
        return;

    struct ledger_object *object =
        add_object(ledger, event, KIND_MEMORY, allocation.memory, allocation.site);
    struct ledger_object *parent =
        map_get(&ledger->objects, key_of(event, KIND_MEMORY, allocation.parent));

    object->memory_kind = allocation.kind;
    object->bytes = allocation.bytes;
    object->is_part = allocation.parent != OBJECT_NONE;
    object->is_block = allocation.block;
    if (object->is_block) {
        object->created_by = "flyrec_block_declare";
        object->name = kept_name(ledger, span_string(allocation.shape));
    }
    object->counted = true;
    object->holds = 1;
    if (object->is_part && !object->is_block && parent && parent->holds && !parent->is_part) {
        object->parent = parent->key;
        parent->holds++;
    }

    uint64_t *in_blocks = block_bytes_of(ledger, event);
    bool is_higher = (*held += ledger_device_bytes(object)) > ledger->peak_bytes;

    *in_blocks += object->is_block ? object->bytes : 0;
    if (is_higher) {
        ledger->peak_bytes = *held;
        ledger->peak_site = allocation.site;
        ledger->peak_pid = object->pid;
    }
    /* A pool is still empty when its own allocation reaches the peak. */
    if (is_higher || (*held == ledger->peak_bytes && object->pid == ledger->peak_pid &&
                      *in_blocks > ledger->peak_block_bytes)) {
        ledger->peak_block_bytes = *in_blocks;
        ledger->peak_order = object->order;
    }
}

static void drop_hold(struct ledger *ledger, const struct event *event,
                      struct ledger_object *object)
{
    uint64_t *held = zeroed_entry(&ledger->held_bytes, event->owner.process, sizeof *held);

    if (object && object->holds && --object->holds == 0)
        *held -= ledger_device_bytes(object);
    if (object)
        remember(ledger, object, event->time);
}

static void add_release(struct ledger *ledger, const struct event *event)
{
    struct release_event release;

    event_decode(event, &release);

    struct ledger_object *object =
        map_get(&ledger->objects, key_of(event, KIND_MEMORY, release.memory));

    if (!object || !object->counted)
        return;

    uint64_t parent = object->parent;

    if (object->is_block)
        *block_bytes_of(ledger, event) -= object->bytes;
    object->counted = false;
    object->release_site = release.site;
    /* A block, or memory with an address, is freed, and has no references to count. */
    object->releases +=
        (object->is_block || memory_has_address(object->memory_kind)) && !release.with_context;
    drop_hold(ledger, event, object);
    if (parent)
        drop_hold(ledger, event, map_get(&ledger->objects, parent));
}

static void add_misuse(struct ledger *ledger, const struct event *event)
{
    struct stale_event stale;

    event_decode(event, &stale);

    uint64_t key = key_of(event, stale.kind % KIND_COUNT, stale.object);
    const struct ledger_object *object = map_get(&ledger->objects, key);
    uint64_t misuse_key = hash_number(hash_number(HASH_START, key), stale.site);
    struct misuse *misuse = map_get(&ledger->misuses_met, misuse_key);

    if (!misuse && ledger->misuse_count < LEDGER_MAX_MISUSES) {
        misuse = zeroed_entry(&ledger->misuses_met, misuse_key, sizeof *misuse);
        *misuse = (struct misuse){
            {.kind = stale.kind % KIND_COUNT, .id = stale.object, .pid = event->owner.pid},
            current_function(ledger, event),
            stale.site};
        misuse->object = object ? *object : misuse->object;
        *APPEND(ledger->misuses, ledger->misuse_count) = misuse;
    }
    if (misuse)
        misuse->count++;
}

static void enter_call(struct ledger *ledger, const struct event *event)
{
    struct thread *thread = zeroed_entry(&ledger->threads, thread_key(event), sizeof *thread);
    const struct format *format = event->format;

    /* Calls that were left by a longjmp or an exception. */
    thread->depth %= MAX_NESTING;
    thread->calls[thread->depth++] =
        (struct open_call){format->function, format->field_count && format->fields[0].span < 0 &&
                                                     format->fields[0].style->kind == STYLE_OBJECT
                                                 ? (int64_t)event_number(event, &format->fields[0])
                                                 : OBJECT_NONE};
}

static void count_references(struct ledger *ledger, const struct event *exit,
                             const struct open_call *call)
{
    const struct role *role = role_of(ledger, exit->format);
    enum object_kind kind = role->retains ? role->retains : role->releases;
    bool succeeded = exit_status(exit->format, exit->payload) == 0;
    struct ledger_object *object =
        kind && succeeded ? map_get(&ledger->objects, key_of(exit, kind, call->subject)) : NULL;
    struct span event =
        role->event && role->event->span >= 0 ? event_bytes(exit, role->event) : string_span(NULL);

    if (object) {
        object->retains += role->retains != KIND_NONE;
        object->releases += role->releases != KIND_NONE;
        remember(ledger, object, exit->time);
    }
    /* For traces without `create` events. */
    if (role->makes && (int64_t)event_number(exit, role->result) >= 0)
        add_object(ledger, exit, role->makes, (int64_t)event_number(exit, role->result), 0);
    if (event.size == sizeof(int64_t) && load_signed(event.data, event.size) >= 0)
        add_object(ledger, exit, KIND_EVENT, load_signed(event.data, event.size), call->site);
}

static void leave_call(struct ledger *ledger, const struct event *event)
{
    struct thread *thread = map_get(&ledger->threads, thread_key(event));
    size_t depth = thread ? thread->depth : 0;

    while (depth && strcmp(thread->calls[depth - 1].function, event->format->function) != 0)
        depth--;
    if (!depth)
        return;
    thread->depth = depth;
    count_references(ledger, event, &thread->calls[depth - 1]);
    thread->depth--;
}

void ledger_feed(struct ledger *ledger, const struct event *event)
{
    const struct event_type *schema = event->format->schema;
    struct create_event created;

    if (event->format->role == FORMAT_CALL_ENTRY) {
        enter_call(ledger, event);
    } else if (event->format->role == FORMAT_CALL_EXIT) {
        leave_call(ledger, event);
    } else if (schema == &launch_schema || schema == &transfer_schema ||
               schema == &command_schema) {
        struct open_call *call = current_call(ledger, event);

        if (call)
            call->site = (uint32_t)named_number(event, "site");
    } else if (schema == &create_schema) {
        event_decode(event, &created);
        if (created.object != OBJECT_NONE)
            add_object(ledger, event, created.kind % KIND_COUNT, created.object, created.site);
    } else if (schema == &allocate_schema) {
        add_allocation(ledger, event);
    } else if (schema == &release_schema) {
        add_release(ledger, event);
    } else if (schema == &stale_schema) {
        add_misuse(ledger, event);
    } else if (schema == &site_schema) {
        sites_add(&ledger->sites, event);
    }
}

bool ledger_follows(const struct catalog *catalog, enum object_kind kind)
{
    for (const struct lifetime *lifetime = lifetimes; lifetime->kind; lifetime++) {
        bool is_cuda = same_api(lifetime->release, "cu");
        bool is_used = is_cuda ? catalog->uses_cuda : catalog->uses_opencl || !catalog->uses_cuda;

        if (lifetime->kind == kind && is_used &&
            !selection_of_call(&catalog->recorded, lifetime->release).succeeded)
            return false;
    }
    return true;
}

static int by_order(const void *first, const void *second)
{
    const struct ledger_object *a = *(void *const *)first, *b = *(void *const *)second;

    return (a->order > b->order) - (a->order < b->order);
}

static bool is_live(const struct ledger_object *object)
{
    return object->kind == KIND_MEMORY ? object->holds != 0 : is_held(object);
}

static struct ledger_object **objects_that(bool (*is_wanted)(const struct ledger_object *),
                                           const struct ledger *ledger,
                                           const struct catalog *catalog, size_t *count)
{
    struct ledger_object **objects = map_sorted_values(&ledger->objects, by_order);
    bool followed[KIND_COUNT];

    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
        followed[kind] = ledger_follows(catalog, kind);
    *count = 0;
    for (size_t i = 0; i < ledger->objects.count; i++)
        if (is_wanted(objects[i]) && followed[objects[i]->kind])
            objects[(*count)++] = objects[i];
    return objects;
}

struct ledger_object **ledger_remaining(const struct ledger *ledger, size_t *count)
{
    struct ledger_object **objects = map_sorted_values(&ledger->objects, by_order);

    *count = 0;
    for (size_t i = 0; i < ledger->objects.count; i++)
        if (!objects[i]->is_gone)
            objects[(*count)++] = objects[i];
    return objects;
}

uint64_t ledger_held_bytes(const struct ledger *ledger, const struct event *event)
{
    const uint64_t *held = map_get(&ledger->held_bytes, event->owner.process);

    return held ? *held : 0;
}

struct ledger_object **ledger_leaks(const struct ledger *ledger, const struct catalog *catalog,
                                    size_t *count)
{
    return objects_that(is_held, ledger, catalog, count);
}

struct ledger_object **ledger_live(const struct ledger *ledger, const struct catalog *catalog,
                                   size_t *count)
{
    return objects_that(is_live, ledger, catalog, count);
}

const char *ledger_kind_name(const struct ledger_object *object)
{
    const char *name = name_of_value(style_of("object_kind")->names, NULL, object->kind);

    for (const struct lifetime *lifetime = lifetimes; lifetime->kind; lifetime++)
        if (lifetime->kind == object->kind && lifetime->noun && object->created_by &&
            same_api(lifetime->release, object->created_by))
            return lifetime->noun;
    return object->is_block                       ? "block"
           : object->memory_kind == MEMORY_PINNED ? "pinned-buffer"
           : object->memory_kind == MEMORY_IMAGE  ? "image"
           : object->memory_kind == MEMORY_PIPE   ? "pipe"
           : object->memory_kind == MEMORY_SHARED ? "svm"
           : name                                 ? name
                                                  : "object";
}

void ledger_free(struct ledger *ledger)
{
    struct map *maps[] = {&ledger->objects,    &ledger->threads,     &ledger->roles,
                          &ledger->held_bytes, &ledger->misuses_met, &ledger->block_names,
                          &ledger->block_bytes};

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i], free);
    sites_free(&ledger->sites);
    free(ledger->misuses);
    free(ledger->released);
}
