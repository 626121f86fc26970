// SPDX-License-Identifier: MIT
#include "inproc/recorder/excerpts.h"

#include "inproc/recorder/recorder.h"
#include "inproc/recorder/records.h"

void excerpt_begin(struct diversion *diversion, struct excerpt *excerpt, size_t room)
{
    diversion->excerpt = excerpt;
    diversion->room = room;
    /* This turns the quick path off. */
    thread_begin_write(&diversion->nesting);
    recorder_thread.diversion = diversion;
}

void excerpt_end(struct diversion *diversion)
{
    recorder_thread.diversion = NULL;
    thread_end_write(&diversion->nesting);
}

void excerpt_add(struct diversion *diversion, const struct event_type *type, uint64_t time,
                 struct span fixed, const struct span *spans)
{
    struct excerpt *excerpt = diversion->excerpt;
    size_t used = min_u64(excerpt->bytes + sizeof(struct excerpt_record), diversion->room);
    size_t room = min_u64(diversion->room - used, EXCERPT_PAYLOAD_MAX), count = type->span_count;
    struct span kept[EVENT_MAX_SPANS];

    for (size_t i = 0; i < count; i++)
        kept[i] = spans[i];
    for (size_t i = 0; i < count && payload_size(fixed.size, kept, count) > room; i++)
        kept[records_largest_span(kept, count)].size = 0;

    size_t size = payload_size(fixed.size, kept, count);

    if (size > room)
        return;

    uint8_t *payload = (uint8_t *)(excerpt + 1) + used;

    ((struct excerpt_record *)(void *)payload)[-1] = (struct excerpt_record){time, size};
    fill_payload(payload, size, type->id, fixed, kept, count);
    excerpt->owner = records_owner_at(time);
    excerpt->bytes = (uint32_t)((used + size + 7) & ~(size_t)7);
}
