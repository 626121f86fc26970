// SPDX-License-Identifier: MIT
#include "tool/analysis/incident/saved_events.h"

bool saved_events_next(const struct saved_events *saved, const struct formats *formats,
                       size_t *offset, struct event *event)
{
    const uint8_t *records = (const uint8_t *)(saved + 1);
    struct saved_event head;
    size_t start = *offset + sizeof head;

    if (start > saved->bytes)
        return false;
    memcpy(&head, records + *offset, sizeof head);
    if (head.size < sizeof(struct common_fields) || head.size > saved->bytes - start ||
        head.size % 4)
        return false;

    struct record record = {
        .time = head.time, .payload = records + start, .size = (uint32_t)head.size, .offset = 0};

    *offset = (start + head.size + 7) & ~(size_t)7;
    *event = (struct event){.time = record.time,
                            .size = record.size,
                            .payload = record.payload,
                            .format = record_format(formats, &record),
                            .owner = saved->owner};
    event->owner.name[sizeof event->owner.name - 1] = '\0';
    return event->format != NULL;
}
