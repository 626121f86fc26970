// SPDX-License-Identifier: MIT
#include "inproc/recorder/recorder.h"

#include "inproc/recorder/definitions.h"
#include "inproc/recorder/formats.h"
#include "inproc/recorder/inline_write.h"
#include "inproc/recorder/process.h"
#include "inproc/recorder/records.h"
#include "inproc/recorder/redirect.h"

#include <errno.h>

static struct ring_group group = {.kind = RING_EVENTS};
static bool is_off, is_standby; /* set once, before any other call */
static bool is_asleep;          /* events are ignored; relaxed, since it guards no data */

const struct settings *recorder_start(void)
{
    struct suspended suspended;

    process_lock(&suspended);

    bool recording = process_start(STARTED_BY_TRACER, 0);

    if (recording) {
        group.page_limit = process_arena.header->ring_page_limit;
        group.batch_pages = (uint32_t)min_u64(BATCH_PAGES, group.page_limit / 2);
    }
    is_off = !recording;
    is_standby = recording && !process_is_recording();
    is_asleep = is_off || is_standby;
    process_unlock(&suspended);
    return recording ? &process_settings : NULL;
}

void recorder_set_visit(const char *settings)
{
    struct suspended suspended;

    process_lock(&suspended);
    process_describe_visit(settings);
    __atomic_store_n(&is_asleep, is_standby && !settings, __ATOMIC_RELAXED);
    process_unlock(&suspended);
}

void recorder_restate(void (*restate)(void))
{
    struct suspended suspended;

    process_lock(&suspended);
    process_start(STARTED_BY_TRACER, 0);
    definitions_repeat(restate);
    process_unlock(&suspended);
}

uint64_t recorder_next(enum arena_counter counter)
{
    static uint64_t without_arena;

    /* Relaxed: only the number matters. */
    return __atomic_add_fetch(is_off ? &without_arena : &process_arena.header->counters[counter], 1,
                              __ATOMIC_RELAXED);
}

uint32_t recorder_capture_flags(void)
{
    if (is_off || arena_on_full(&process_arena) != ON_FULL_WAIT)
        return 0;
    /* Relaxed: a change that is seen late costs one more launch's copies. */
    return __atomic_load_n(&process_arena.header->flags, __ATOMIC_RELAXED) &
           (ARENA_CAPTURES | ARENA_HOLDS_LAUNCHES);
}

bool recorder_overwrites(void)
{
    return is_off || is_standby ||
           (process_number() && (!process_arena.header->allocated ||
                                 arena_on_full(&process_arena) == ON_FULL_OVERWRITE));
}

bool recorder_window_is_open(const struct settings *settings)
{
    uint64_t now = clock_now();

    return settings_window_has(settings, now - min_u64(now, process_arena.header->created));
}

void record_definition(struct event_type *type, const void *event, void (*restate)(void))
{
    struct suspended suspended;

    if (__atomic_load_n(&is_asleep, __ATOMIC_RELAXED))
        return;
    process_lock(&suspended);
    process_start(STARTED_BY_TRACER, 0);
    if (definitions_write(type, event))
        definitions_restate(restate);
    process_unlock(&suspended);
}

void record_definition_again(struct event_type *type, const void *event)
{
    definitions_write(type, event);
}

size_t recorder_room_for_definitions(void)
{
    return !process_number() || rings_are_drained(&process_arena, RING_DEFINITIONS)
               ? SIZE_MAX
               : (size_t)rings_definition_pages(&process_arena) * PAGE_BYTES;
}

void record_slowly(struct event_type *type, uint64_t time, struct span fixed,
                   const struct span *spans)
{
    if (__atomic_load_n(&is_asleep, __ATOMIC_RELAXED))
        return;

    int saved_errno = errno;
    /* The acquire pairs with the release in formats_register_type(). */
    bool ready = __atomic_load_n(&type->id, __ATOMIC_ACQUIRE) && process_number();

    if (!ready) {
        struct suspended suspended;

        process_lock(&suspended);
        ready = process_start(STARTED_BY_TRACER, 0) && formats_register_type(type);
        process_unlock(&suspended);
    }
    if (ready && recorder_thread.redirect) {
        redirect_add(recorder_thread.redirect, type, time, fixed, spans);
    } else if (ready) {
        struct nesting nesting;

        thread_begin_write(&nesting);
        records_write_event((struct destination){&recorder_thread.writers[nesting.level], &group},
                            type, time, fixed, spans);
        thread_end_write(&nesting);
    } else {
        records_count_unplaced(&group);
    }
    errno = saved_errno;
}

void record_event(struct event_type *type, uint64_t time, const void *event)
{
    struct span fixed = event_fixed_part(type, event);
    const struct span *spans = event_spans(type, event);
    uint8_t *payload =
        record_reserve(type, time, payload_size(fixed.size, spans, type->span_count));

    if (!payload) {
        record_slowly(type, time, fixed, spans);
        return;
    }
    copy_span(payload + sizeof(struct common_fields), fixed);
    payload_put_spans(payload, fixed.size, spans, type->span_count);
    record_commit();
}
