// SPDX-License-Identifier: MIT
/*
 * The recorder as the tracer uses it. Nothing here exits, allocates from the heap or changes errno,
 * and a recorded event survives any death of the process.
 */
#pragma once

#include "inproc/recorder/clock.h"
#include "inproc/recorder/thread.h"
#include "shared/events/event_type.h"
#include "shared/settings/settings.h"

/*
 * Joins the launcher's arena, or keeps one of its own and says how to recover it. Call it once,
 * before anything else here. Returns the settings; or NULL if nothing is to be recorded, and then
 * events are ignored.
 */
const struct settings *recorder_start(void);

/* A number that is unique in the run. */
uint64_t recorder_next(enum arena_counter counter);

/* The arena's flags ARENA_CAPTURES and ARENA_HOLDS_LAUNCHES; 0 once the collector has gone. */
uint32_t recorder_capture_flags(void);

/* Whether old events are overwritten, as in a flight recorder. */
bool recorder_overwrites(void);

/* Whether the time is within --delay and --duration, which count from the making of the arena. */
bool recorder_window_is_open(void);

/*
 * Records an event that later ones refer to. Now and then it calls `restate`, which must pass every
 * definition that is still needed, including this one, to record_definition_again().
 */
void record_definition(struct event_type *type, const void *event, void (*restate)(void));
void record_definition_again(struct event_type *type, const void *event);

/* How many bytes of definitions the tracer should keep alive, since each is recorded again and
 * again. */
size_t recorder_room_for_definitions(void);

/* The general case of record_parts(). */
void record_slowly(struct event_type *type, uint64_t time, struct span fixed,
                   const struct span *spans);

static ALWAYS_INLINE size_t payload_size(size_t fixed_size, const struct span *spans, size_t count)
{
    size_t size = sizeof(struct common_fields) + fixed_size + count * sizeof(uint32_t);

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        size += spans[i].size;
    return (size + 3) & ~(size_t)3;
}

/* Most spans hold one number, which is not worth a call of memcpy. */
static ALWAYS_INLINE void copy_span(uint8_t *to, struct span span)
{
    if (span.size == 8)
        memcpy(to, span.data, 8);
    else if (span.size == 4)
        memcpy(to, span.data, 4);
    else if (span.size)
        memcpy(to, span.data, span.size);
}

static ALWAYS_INLINE void fill_payload(uint8_t *payload, size_t size, uint16_t type,
                                       struct span fixed, const struct span *spans, size_t count)
{
    struct common_fields common = {.type = type, .tid = recorder_thread.tid};
    uint8_t *locations = payload + sizeof common + fixed.size;
    size_t offset = sizeof common + fixed.size + count * sizeof(uint32_t);

    memset(payload + size - 4, 0, 4);
    memcpy(payload, &common, sizeof common);
    copy_span(payload + sizeof common, fixed);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        uint32_t location = (uint32_t)(spans[i].size << 16 | offset);

        memcpy(locations + i * sizeof location, &location, sizeof location);
        copy_span(payload + offset, spans[i]);
        offset += spans[i].size;
    }
}

/*
 * Records an event in this thread's ring. `fixed` holds the fields of fixed size, and `spans` the
 * others, `count` of them, of any length.
 */
static ALWAYS_INLINE void record_parts(struct event_type *type, uint64_t time, struct span fixed,
                                       const struct span *spans, size_t count)
{
    struct ring_writer *writer = &recorder_thread.writers[0];
    size_t size = payload_size(fixed.size, spans, count);
    /* Pairs with the release in formats_register_type(). */
    uint16_t id = __atomic_load_n(&type->id, __ATOMIC_ACQUIRE);

    if (LIKELY(id && recorder_thread.level == 0 && writer->page && size <= RECORD_PAYLOAD_MAX)) {
        recorder_set_level(1);

        uint8_t *payload = size <= RECORD_SHORT_MAX
                               ? ring_reserve_quickly(writer, time, (uint32_t)size)
                               : ring_reserve(writer, time, (uint32_t)size);

        if (LIKELY(payload)) {
            fill_payload(payload, size, id, fixed, spans, count);
            ring_commit(writer);
        }
        recorder_set_level(0);
        if (LIKELY(payload))
            return;
    }
    record_slowly(type, time, fixed, spans);
}

/* Records one of the structs of shared/events/events.h. */
void record_event(struct event_type *type, uint64_t time, const void *event);

/* record_event() with the layout known at compile time, for the few events that are frequent. */
#define RECORD_FREQUENT(name, time, event)                                                       \
    record_parts(                                                                                \
        &name##_schema, time, (struct span){event, offsetof(struct name##_event, end_of_fixed)}, \
        (const void *)((const char *)(event) + offsetof(struct name##_event, first_span)),       \
        (sizeof(struct name##_event) - offsetof(struct name##_event, first_span)) /              \
            sizeof(struct span))
