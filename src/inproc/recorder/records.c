// SPDX-License-Identifier: MIT
#include "inproc/recorder/records.h"

#include "inproc/recorder/process.h"
#include "inproc/recorder/recorder.h"
#include "shared/events/events.h"

#include <sys/prctl.h>

#define FRAGMENT_BYTES 3900
#define NAME_LIFETIME_NS NS_PER_MS
#define CLAIM_INTERVAL 1024 /* events dropped between a thread's attempts to get a ring */

void records_count_unplaced(const struct ring_group *group)
{
    /* Relaxed: only the numbers matter. */
    __atomic_fetch_add(&process_arena.header->unplaced, 1, __ATOMIC_RELAXED);
    if (group->channel)
        __atomic_fetch_add(&group->channel->unplaced, 1, __ATOMIC_RELAXED);
}

struct page_owner records_owner_at(uint64_t time)
{
    struct page_owner owner = {.process = process_number(), .pid = (int32_t)process_self()};

    if (time - recorder_thread.named_at > NAME_LIFETIME_NS) {
        prctl(PR_GET_NAME, recorder_thread.name);
        recorder_thread.named_at = time;
    }
    owner.tid = recorder_thread.tid;
    memcpy(owner.name, recorder_thread.name, sizeof owner.name);
    return owner;
}

static bool claim_ring(struct destination to, uint64_t time)
{
    bool events = to.group->kind == RING_EVENTS;

    /* Until it has a ring, a writer's `offered` counts its attempts. */
    if (events && to.writer->offered++ % CLAIM_INTERVAL != 0)
        return false;
    if (!rings_claim(&process_arena, to.group, process_self(), to.writer))
        return false;
    if (events) {
        struct page_owner owner = records_owner_at(time);

        thread_register_exit();
        process_hold_arena();
        ring_resume(to.writer, &owner);
    }
    return true;
}

void *records_reserve(struct destination to, uint64_t time, uint32_t size)
{
    if (!to.writer->page && !claim_ring(to, time)) {
        /* A format that is not stored is no lost event. */
        if (to.group->kind != RING_FORMATS)
            records_count_unplaced(to.group);
        return NULL;
    }

    void *payload = ring_reserve(to.writer, time, size);

    if (payload)
        return payload;
    if (!rings_make_room(&process_arena, to.group, to.writer, process_number())) {
        ring_drop(to.writer, time);
        return NULL;
    }

    struct page_owner owner = records_owner_at(time);

    ring_turn(to.writer, time, &owner);
    return ring_reserve(to.writer, time, size);
}

bool records_write(struct destination to, uint16_t id, uint64_t time, struct span fixed,
                   const struct span *spans, size_t count)
{
    uint32_t size = (uint32_t)payload_size(fixed.size, spans, count);
    uint8_t *payload = records_reserve(to, time, size);

    if (!payload)
        return false;
    fill_payload(payload, size, id, fixed, spans, count);
    ring_commit(to.writer);
    return true;
}

static void write_fragment(struct destination to, uint64_t time,
                           const struct fragment_event *fragment, uint8_t flags)
{
    struct span fixed = event_fixed_part(&fragment_schema, fragment);
    uint32_t size = (uint32_t)payload_size(fixed.size, &fragment->data, 1);
    uint8_t *payload = records_reserve(to, time, size);

    if (!payload)
        return;
    fill_payload(payload, size, fragment_schema.id, fixed, &fragment->data, 1);
    payload[offsetof(struct common_fields, flags)] = RECORD_IS_PART | flags;
    ring_publish(to.writer);
}

void records_write_fragments(struct destination to, uint64_t time, uint32_t index,
                             struct span bytes, size_t zeros, uint8_t *flags)
{
    static const char nothing[sizeof(uint64_t)];
    struct fragment_event fragment = {.total = bytes.size + zeros, .span = index};

    for (; fragment.offset < fragment.total; fragment.offset += fragment.data.size) {
        fragment.data = fragment.offset < bytes.size
                            ? (struct span){(const char *)bytes.data + fragment.offset,
                                            min_u64(bytes.size - fragment.offset, FRAGMENT_BYTES)}
                            : (struct span){nothing, min_u64(zeros, sizeof nothing)};
        write_fragment(to, time, &fragment, flags ? *flags : 0);
        if (flags)
            *flags = RECORD_CONTINUES;
    }
}

uint32_t records_largest_span(const struct span *spans, size_t count)
{
    uint32_t largest = 0;

    for (uint32_t i = 1; i < count; i++)
        if (spans[i].size > spans[largest].size)
            largest = i;
    return largest;
}

/* While the event is larger than a page, its largest span goes ahead of it in fragments. */
void records_write_event(struct destination to, const struct event_type *type, uint64_t time,
                         struct span fixed, const struct span *spans)
{
    struct span kept[EVENT_MAX_SPANS];
    size_t count = type->span_count;

    for (size_t i = 0; i < count; i++)
        kept[i] = spans[i];
    while (count && payload_size(fixed.size, kept, count) > RECORD_PAYLOAD_MAX) {
        uint32_t largest = records_largest_span(kept, count);

        records_write_fragments(to, time, largest, kept[largest], 0, NULL);
        kept[largest] = string_span("");
    }
    records_write(to, type->id, time, fixed, kept, count);
}
