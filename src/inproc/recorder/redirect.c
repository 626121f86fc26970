// SPDX-License-Identifier: MIT
#include "inproc/recorder/redirect.h"

#include "inproc/recorder/recorder.h"
#include "inproc/recorder/records.h"

void redirect_begin(struct redirect *redirect, struct saved_events *saved, size_t room)
{
    redirect->saved = saved;
    redirect->room = room;
    /* Raising the nesting level turns the fast path off. */
    thread_begin_write(&redirect->nesting);
    recorder_thread.redirect = redirect;
}

void redirect_end(struct redirect *redirect)
{
    recorder_thread.redirect = NULL;
    thread_end_write(&redirect->nesting);
}

void redirect_add(struct redirect *redirect, const struct event_type *type, uint64_t time,
                  struct span fixed, const struct span *spans)
{
    struct saved_events *saved = redirect->saved;
    size_t used = min_u64(saved->bytes + sizeof(struct saved_event), redirect->room);
    size_t room = min_u64(redirect->room - used, REDIRECT_PAYLOAD_MAX), count = type->span_count;
    struct span kept[EVENT_MAX_SPANS];

    for (size_t i = 0; i < count; i++)
        kept[i] = spans[i];
    for (size_t i = 0; i < count && payload_size(fixed.size, kept, count) > room; i++)
        kept[records_largest_span(kept, count)].size = 0;

    size_t size = payload_size(fixed.size, kept, count);

    if (size > room)
        return;

    uint8_t *payload = (uint8_t *)(saved + 1) + used;

    ((struct saved_event *)(void *)payload)[-1] = (struct saved_event){time, size};
    fill_payload(payload, size, type->id, fixed, kept, count);
    saved->owner = records_owner_at(time);
    saved->bytes = (uint32_t)((used + size + 7) & ~(size_t)7);
}
