// SPDX-License-Identifier: MIT
#include "tool/collect/arena_status.h"

#include "shared/arena/liveness.h"
#include "shared/arena/override.h"
#include "tool/collect/drain.h"
#include "tool/collect/lookup.h"
#include "util/alloc.h"

#include <stdlib.h>

static struct process_status *process_of(struct arena_status *status, pid_t pid,
                                         enum process_state state)
{
    for (size_t i = 0; i < status->count; i++)
        if (status->processes[i].pid == pid)
            return &status->processes[i];

    struct process_status *process = APPEND(status->processes, status->count);

    *process = (struct process_status){.pid = pid, .state = state};
    return process;
}

static void add_ring(struct channel_status *channel, const struct arena *arena,
                     const struct ring *ring, uint32_t *circle, bool *seen)
{
    uint64_t since = arena_channel_renamed_at(channel->slot), inherited = 0;
    uint64_t held = 0, oldest = UINT64_MAX, offered = ring->offered;
    struct page_cursor cursor;
    struct record record;
    struct page page;

    for (size_t i = 0, count = ring_list_pages(ring, &arena->pool, circle); i < count; i++) {
        uint64_t records = 0, older = 0;

        const struct page *original = pool_page(&arena->pool, circle[i]);

        /* Damage can close a circle early. */
        if (seen[original - arena->pool.pages])
            break;
        seen[original - arena->pool.pages] = true;
        if (!ring_copy_page(original, &page))
            continue;
        for (page_cursor_start(&cursor, &page); page_cursor_next(&cursor, &record);) {
            records += record_is_event(&record);
            older += record_is_event(&record) && record.time < since;
        }
        held += records;
        inherited += older;
        oldest = min_u64(oldest, page.trailer.first_event);
        offered = max_u64(offered, page.trailer.first_event + records);
        if (!older || older < records)
            channel->bytes += i + 1 < count ? PAGE_BYTES : page.commit;
    }
    oldest = min_u64(oldest, offered);
    channel->rings++;
    channel->events += held - inherited;
    /* If nothing was dropped, events missing between pages were overwritten during this scan. */
    channel->dropped += ring->offered ? offered - min_u64(oldest + held, offered) : 0;
    /* While a ring has events of an earlier channel, none of this one's are overwritten. */
    if (!inherited)
        channel->overwritten += ring->offered ? oldest : offered - min_u64(held, offered);
}

static void add_rings(struct channel_status *channel, const struct arena *arena, uint32_t slot)
{
    uint32_t *circle = xrealloc(NULL, arena->pool.count * sizeof *circle);
    bool *seen = xzalloc(arena->pool.count * sizeof *seen);

    for (uint32_t i = 0, count = arena_rings_used(arena); i < count; i++) {
        const struct ring *ring = &arena->rings[i];

        if (ring_is_ready(ring) && ring->kind == RING_EVENTS && ring->channel == slot)
            add_ring(channel, arena, ring, circle, seen);
    }
    channel->capacity =
        max_u64(channel->rings, 1) * channel->sub_buffer_bytes * channel->sub_buffer_count;
    free(circle);
    free(seen);
}

static void add_channel(struct arena_status *status, struct arena *arena, uint32_t index,
                        bool has_writers)
{
    struct arena_channel *slot = &arena->channels[index];
    enum channel_state state = arena_channel_state(slot);

    if (state == CHANNEL_UNREADY)
        return;

    struct process_status *process = process_of(
        status, owner_pid(slot->owner),
        state == CHANNEL_EXITED                                             ? PROCESS_EXITED
        : has_writers && arena_owner_lives(slot->owner, arena_owner_self()) ? PROCESS_RUNNING
                                                                            : PROCESS_DEAD);
    struct channel_status *channel = APPEND(process->channels, process->channel_count);

    *channel = (struct channel_status){
        .slot = slot,
        .sub_buffer_bytes = (uint64_t)slot->sub_buffer_pages * PAGE_BYTES,
        .sub_buffer_count = slot->sub_buffer_count,
        .dropped = slot->unplaced,
    };
    memcpy(channel->name, slot->name, sizeof channel->name - 1);
    add_rings(channel, arena, index + 1);
}

/* The tracer's rings are shown under the first process. */
static void add_calls(struct arena_status *status, const struct arena *arena, bool in_use)
{
    struct channel_status calls = {.name = CALLS_CHANNEL,
                                   .slot = NULL,
                                   .sub_buffer_bytes = PAGE_BYTES,
                                   .sub_buffer_count = arena->header->ring_page_limit};

    add_rings(&calls, arena, 0);
    if (!calls.rings && status->count)
        return;

    bool exited = !arena->header->holds && calls.rings;
    struct process_status *process = process_of(status, (pid_t)arena->header->program,
                                                in_use   ? PROCESS_RUNNING
                                                : exited ? PROCESS_EXITED
                                                         : PROCESS_DEAD);

    if (calls.rings)
        *APPEND(process->channels, process->channel_count) = calls;
}

static void note_commands(struct arena_status *status, const struct formats *formats,
                          const struct page *page)
{
    struct process_event process;
    struct page_cursor cursor;
    struct record record;

    for (page_cursor_start(&cursor, page); page_cursor_next(&cursor, &record);) {
        struct event event = {.payload = record.payload, .format = record_format(formats, &record)};

        if (!event.format || !event_is(&event, &process_schema))
            continue;
        event_decode(&event, &process);
        /* A command line that took fragments is not worth putting together here. */
        if (process.command.size <= 1)
            process.command =
                (struct span){page->trailer.owner.name, strnlen(page->trailer.owner.name, 15)};
        for (size_t i = 0; i < status->count; i++) {
            struct text *command = &status->processes[i].command;

            /* A child that has no definition of its own runs what its parent does. */
            if (status->processes[i].pid != page->trailer.owner.pid && command->length)
                continue;
            command->length = 0;
            text_add_bytes(command, process.command.data, process.command.size);
        }
    }
}

static void find_commands(struct arena_status *status, struct arena *arena)
{
    struct drain *drain = drain_create(arena);
    struct page page;

    drain_refresh(drain);
    for (size_t i = 0; i < drain->count; i++)
        while (drain->streams[i]->kind == RING_DEFINITIONS &&
               drain_read(drain->streams[i], RING_EVERYTHING, &page))
            note_commands(status, &drain->formats, &page);
    drain_destroy(drain);
}

/*
 * In an arena that flyrec created, pages that left the rings are in the recording. In a program's
 * own arena, they may have been overwritten before flyrec attached.
 */
static void forget_overwritten(struct arena_status *status)
{
    for (size_t i = 0; i < status->count; i++)
        for (size_t k = 0; k < status->processes[i].channel_count; k++)
            status->processes[i].channels[k].overwritten = 0;
}

void arena_status_read(struct arena_status *status, struct arena *arena)
{
    bool has_writers = arena_has_writers(arena);

    *status = (struct arena_status){.collected = arena_has_collector(arena)};
    overrides_expire(arena);
    for (uint32_t i = 0, count = arena_channels_used(arena); i < count; i++)
        add_channel(status, arena, i, has_writers);
    add_calls(status, arena, has_writers || status->collected);
    find_commands(status, arena);
    if (arena->header->allocated && arena_on_full(arena) != ON_FULL_OVERWRITE)
        forget_overwritten(status);
}

void kernel_trace_status(struct channel_status *channel, struct arena_channel *slot,
                         struct kernel_trace *trace)
{
    const struct kernel_trace_label *label = &trace->label;

    *slot = kernel_trace_as_channel(trace);
    *channel = (struct channel_status){
        .slot = slot,
        .sub_buffer_bytes = (uint64_t)label->sub_buffer_pages * PAGE_BYTES,
        .sub_buffer_count = label->sub_buffer_count,
        .dropped = label->dropped,
    };
    memcpy(channel->name, label->name, sizeof channel->name);
    image_finish(&trace->incoming);
    add_rings(channel, &trace->incoming.arena, 0);
    channel->overwritten -= min_u64(channel->overwritten, label->dropped);
    /* A CPU's small second ring is not counted. */
    channel->capacity = channel->sub_buffer_bytes * channel->sub_buffer_count;
    channel->rings = label->pages / kernel_cpu_pages(channel->capacity / PAGE_BYTES);
    channel->capacity *= channel->rings;
}

void arena_status_free(struct arena_status *status)
{
    for (size_t i = 0; i < status->count; i++) {
        text_free(&status->processes[i].command);
        free(status->processes[i].channels);
    }
    free(status->processes);
}
