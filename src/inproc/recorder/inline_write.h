// SPDX-License-Identifier: MIT
/*
 * Writes the frequent events, whose layout is known at compile time. Each field goes straight from
 * its register into the ring. If the fields were first gathered in memory, the wide loads that copy
 * them would each have to wait for several narrow stores.
 */
#pragma once

#include "inproc/recorder/recorder.h"
#include "shared/events/events.h"

#define EVENT_MAX_NUMBERS 16

/* A field of fixed size: the low 1, 2, 4 or 8 bytes of `value`. */
struct number_field {
    uint64_t value;
    size_t size;
};

/*
 * Returns a payload of `size` bytes in this thread's ring, with its common fields set. Fill it, and
 * call record_commit(). NULL if the event needs record_slowly().
 */
static ALWAYS_INLINE uint8_t *record_reserve(const struct event_type *type, uint64_t time,
                                             size_t size)
{
    struct ring_writer *writer = &recorder_thread.writers[0];
    /* Pairs with the release in formats_register_type(). */
    uint16_t id = __atomic_load_n(&type->id, __ATOMIC_ACQUIRE);

    if (UNLIKELY(!id || recorder_thread.level != 0 || !writer->page || size > RECORD_PAYLOAD_MAX))
        return NULL;
    recorder_set_level(1);

    uint8_t *payload = size <= RECORD_SHORT_MAX ? ring_reserve_quickly(writer, time, (uint32_t)size)
                                                : ring_reserve(writer, time, (uint32_t)size);

    if (LIKELY(payload))
        payload_begin(payload, size, id);
    else
        recorder_set_level(0);
    return payload;
}

static ALWAYS_INLINE void record_commit(void)
{
    ring_commit(&recorder_thread.writers[0]);
    recorder_set_level(0);
}

static ALWAYS_INLINE void put_number(uint8_t *to, uint64_t value, size_t size)
{
    if (size == 8)
        memcpy(to, &value, 8);
    else if (size == 4)
        memcpy(to, &(uint32_t){(uint32_t)value}, 4);
    else if (size == 2)
        memcpy(to, &(uint16_t){(uint16_t)value}, 2);
    else
        *to = (uint8_t)value;
}

static ALWAYS_INLINE void put_numbers(uint8_t *to, const struct number_field *numbers, size_t count)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < count; to += numbers[i++].size)
        put_number(to, numbers[i].value, numbers[i].size);
}

/* Like record_slowly(), but quick in the usual case. */
static ALWAYS_INLINE void record_fields(struct event_type *type, uint64_t time,
                                        const struct number_field *numbers, size_t number_count,
                                        const struct span *spans, size_t span_count)
{
    size_t fixed_size = 0;

#pragma GCC unroll 16
    for (size_t i = 0; i < number_count; i++)
        fixed_size += numbers[i].size;

    uint8_t *payload = record_reserve(type, time, payload_size(fixed_size, spans, span_count));

    if (LIKELY(payload)) {
        put_numbers(payload + sizeof(struct common_fields), numbers, number_count);
        payload_put_spans(payload, fixed_size, spans, span_count);
        record_commit();
        return;
    }

    /* These are copies, so that the caller's arrays need no place in memory. */
    uint8_t fixed[EVENT_MAX_NUMBERS * sizeof(uint64_t)];
    struct span copies[EVENT_MAX_SPANS];

    put_numbers(fixed, numbers, number_count);
#pragma GCC unroll 16
    for (size_t i = 0; i < span_count; i++)
        copies[i] = spans[i];
    record_slowly(type, time, (struct span){fixed, fixed_size}, copies);
}

// clang-format off

/* write_NAME_event() is record_event() for one of the events of shared/events/commands.def. */
#define FIELD(name, type, style, field, attribute) {(uint64_t)event->field, sizeof(type)},
#define SPAN(name, style, field, attribute) event->field,
#define EVENT(name, fixed, variable) \
    static ALWAYS_INLINE void write_##name##_event(uint64_t time, const struct name##_event *event) \
    { \
        const struct number_field numbers[] = {fixed {0, 0}}; \
        const struct span spans[] = {variable {NULL, 0}}; \
        record_fields(&name##_schema, time, numbers, COUNT_OF(numbers) - 1, spans, COUNT_OF(spans) - 1); \
    }
#include "shared/events/commands.def"
#undef FIELD
#undef SPAN
#undef EVENT

// clang-format on
