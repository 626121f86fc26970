// SPDX-License-Identifier: MIT
/* Checks and counts the records that the drain reads. */
#include "tool/collect/drain_source.h"
#include "tool/collect/page_builder.h"

static bool is_outside_window(const struct drain *drain, const struct record *record)
{
    return !drain_window_meets(drain, record->time, record->time) &&
           drain->formats.by_id[record_type_id(record)]->role == FORMAT_POINT;
}

/* The format is not a trace point's. */
static ALWAYS_INLINE bool is_observed(const struct drain *drain, const struct format *format,
                                      const uint8_t *payload)
{
    return format->role != FORMAT_CALL_ENTRY &&
           (format->role != FORMAT_CALL_EXIT || exit_status(format, payload) != 0) &&
           drain->observe;
}

static ALWAYS_INLINE void observe(const struct drain *drain, const struct format *format,
                                  const struct record *record)
{
    drain->observe(drain->context, &(struct event){.time = record->time,
                                                   .size = record->size,
                                                   .payload = record->payload,
                                                   .format = format});
}

bool drain_accept_record(void *context, const struct record *record)
{
    struct drain *drain = context;
    const struct format *format = record_format(&drain->formats, record);

    if (UNLIKELY(!format)) {
        /* A format is always stored before its first event, but perhaps since we last looked. */
        drain_refresh(drain);
        format = record_format(&drain->formats, record);
        drain->damaged_pages += !format;
        if (!format)
            return false;
    }
    if (UNLIKELY(is_outside_window(drain, record)))
        return true;
    drain->events++;
    if (format->role == FORMAT_POINT) {
        drain->messages++;
        return true;
    }
    drain->calls += format->role == FORMAT_CALL_ENTRY;
    if (is_observed(drain, format, record->payload))
        observe(drain, format, record);
    return true;
}

/* It leaves time extends, fragments, unknown formats and damage to the general path. */
uint32_t drain_accept_records(void *context, struct page_cursor *cursor)
{
    struct drain *drain = context;
    const uint8_t *at = cursor->page->data + cursor->offset;
    const uint8_t *end = cursor->page->data + cursor->length;
    uint64_t time = cursor->time;
    uint32_t events = 0, messages = 0, calls = 0;

    if (drain->window_end)
        return 0;
    /* The trailer follows the data, so two words can be read before their place is checked. */
    for (;; events++) {
        uint32_t header = (uint32_t)load_unsigned(at, sizeof header);
        uint32_t words = header % (1u << RECORD_TYPE_BITS);
        struct record record = {.payload = at + 4, .size = 4 * words};

        if (UNLIKELY(words < 2 || words > RECORD_SHORT_MAX / 4)) {
            record = (struct record){.payload = at + 8,
                                     .size = (uint32_t)load_unsigned(at + 4, sizeof header) - 4};
            if (words != RECORD_LONG || record.size % 4 || record.size <= RECORD_SHORT_MAX)
                break;
        }
        if (record.size > end - record.payload)
            break;

        const struct format *format = record_format(&drain->formats, &record);

        if (!format || !record_is_event(&record))
            break;
        at = record.payload + record.size;
        record.time = time += header >> RECORD_TYPE_BITS;
        if (format->role == FORMAT_POINT)
            messages++;
        else if (format->role == FORMAT_CALL_ENTRY)
            calls++;
        else if (is_observed(drain, format, record.payload))
            observe(drain, format, &record);
    }
    cursor->offset = (uint32_t)(at - cursor->page->data);
    cursor->time = time;
    drain->events += events;
    drain->messages += messages;
    drain->calls += calls;
    return events;
}

/* Removes the trace points outside the time window. Returns whether any record is left. */
static bool cut_to_window(const struct drain *drain, struct page *page)
{
    const struct page whole = *page;
    struct page_builder builder = {0};
    struct page_cursor cursor;
    struct record record;

    for (page_cursor_start(&cursor, &whole); page_cursor_next(&cursor, &record);) {
        if (is_outside_window(drain, &record))
            continue;
        if (!builder.page)
            builder = page_builder_start(page, record.time);

        uint8_t *payload = page_builder_add(&builder, record.time, record.size);

        if (payload)
            memcpy(payload, record.payload, record.size);
    }
    page_seal(page, builder.length, page_lost(&whole));
    return builder.length != 0;
}

bool drain_read_in_window(struct drain_stream *stream, enum ring_reach reach, struct page *out,
                          bool (*read)(struct drain_stream *, enum ring_reach, struct page *))
{
    struct drain *drain = stream->drain;

    while (read(stream, reach, out)) {
        if (!drain->window_end || cut_to_window(drain, out)) {
            drain->lost += page_lost(out);
            return true;
        }
    }
    return false;
}

void drain_skip_records(struct drain_stream *stream, const struct page *taken)
{
    struct ring_position *position = &stream->reader.position;
    struct page_cursor cursor;
    struct record record;

    *position = (struct ring_position){.sequence = taken->trailer.sequence + !taken->trailer.next,
                                       .events = taken->trailer.first_event,
                                       .offset = taken->trailer.next};
    for (page_cursor_start(&cursor, taken); page_cursor_next(&cursor, &record);)
        position->events += drain_accept_record(stream->drain, &record) && record_is_event(&record);
    stream->drain->lost += page_lost(taken);
    position->time = cursor.time;
}
