// SPDX-License-Identifier: MIT
#include "inproc/tracer/objects/definitions.h"

#include "inproc/recorder/recorder.h"

#include <pthread.h>
#include <stdlib.h>

struct definition_list {
    struct entry_map by_key;
    struct definition *first, *last;
    size_t added; /* since forget_idle() last ran */
};

/* Not the session lock, because the recorder is called while this lock is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct definition_list kinds[DEFINITION_KINDS];

static void unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock, unlock);
}

static void take_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&lock);
}

void definition_hold(struct definition *definition)
{
    /* Relaxed: the caller's own hold, or the lock, keeps the definition alive. */
    if (definition)
        __atomic_fetch_add(&definition->holders, 1, __ATOMIC_RELAXED);
}

void definition_release(struct definition *definition)
{
    /* Pairs with the acquire in forget_idle(). */
    if (definition)
        __atomic_fetch_sub(&definition->holders, 1, __ATOMIC_RELEASE);
}

static struct definition *find(struct definition_list *kind, uint64_t key)
{
    struct definition *found = (struct definition *)entry_map_find(&kind->by_key, key);

    definition_hold(found);
    if (found)
        found->was_idle = false;
    return found;
}

struct definition *definition_find(enum definition_kind kind, uint64_t key)
{
    take_lock();

    struct definition *found = find(&kinds[kind], key);

    unlock();
    return found;
}

static void forget_idle(struct definition_list *kind)
{
    kind->added = 0;
    kind->last = NULL;
    for (struct definition **link = &kind->first, *definition; (definition = *link);) {
        if (!definition->was_idle) {
            /* Pairs with the release in definition_release(). */
            definition->was_idle = !__atomic_load_n(&definition->holders, __ATOMIC_ACQUIRE);
            kind->last = definition;
            link = &definition->next;
            continue;
        }
        *link = definition->next;
        entry_map_remove(&kind->by_key, definition->entry.key);
        if (definition->forget)
            definition->forget(definition->state);
        free(definition);
    }
}

/* One block: the definition, its event, and the bytes of the event's spans. */
static struct definition *copy_of(const struct definition *wanted)
{
    const struct event_type *type = wanted->type;
    size_t event_size = type ? type->spans_offset + type->span_count * sizeof(struct span) : 0;
    size_t size = sizeof *wanted + event_size;

    for (size_t i = 0; type && i < type->span_count; i++)
        size += event_spans(type, wanted->event)[i].size;

    struct definition *copy = malloc(size);

    if (!copy)
        return NULL;
    *copy = *wanted;
    if (!type)
        return copy;
    copy->event = memcpy(copy + 1, wanted->event, event_size);

    char *bytes = (char *)copy->event + event_size;
    struct span *spans = (struct span *)event_spans(type, copy->event);

    for (size_t i = 0; i < type->span_count; bytes += spans[i++].size)
        if (spans[i].size)
            spans[i].data = memcpy(bytes, spans[i].data, spans[i].size);
    return copy;
}

static void restate_all(void)
{
    for (size_t i = 0; i < DEFINITION_KINDS; i++)
        for (const struct definition *each = kinds[i].first; each; each = each->next)
            if (each->type)
                record_definition_again(each->type, each->event);
}

static struct definition *add(struct definition_list *kind, uint64_t key,
                              const struct definition *wanted)
{
    struct definition *added = copy_of(wanted);

    if (!added)
        return NULL;
    added->entry.key = key;
    added->holders = 1;
    if (!entry_map_add(&kind->by_key, &added->entry)) {
        free(added);
        return NULL;
    }
    /* Scan a long list less often, so that the cost per added definition stays constant. */
    if (++kind->added >= max_u64(DEFINITIONS_GRACE, kind->by_key.count / 4))
        forget_idle(kind);
    *(kind->last ? &kind->last->next : &kind->first) = added;
    kind->last = added;
    if (added->type)
        record_definition(added->type, added->event, restate_all);
    return added;
}

struct definition *definition_add(enum definition_kind kind, uint64_t key, struct definition wanted)
{
    take_lock();

    struct definition *found = find(&kinds[kind], key);
    struct definition *added = found ? NULL : add(&kinds[kind], key, &wanted);

    unlock();
    if (!added && wanted.forget)
        wanted.forget(wanted.state);
    return found ? found : added;
}

void *define_permanently(struct event_type *type, const void *event)
{
    struct definition_list *kind = &kinds[DEFINED_PERMANENT];

    take_lock();

    const struct definition *added =
        add(kind, kind->by_key.count, &(struct definition){.type = type, .event = (void *)event});

    unlock();
    return added ? added->event : NULL;
}

void definitions_record_again(void)
{
    take_lock();
    recorder_restate(restate_all);
    unlock();
}

void definitions_for_each(enum definition_kind kind, void (*visit)(struct definition *definition))
{
    take_lock();
    for (struct definition *each = kinds[kind].first; each; each = each->next)
        visit(each);
    unlock();
}
