// SPDX-License-Identifier: MIT
#include "inproc/tracer/triggers/allocation_totals.h"

#include "inproc/recorder/process.h"
#include "inproc/tracer/objects/entry_map.h"
#include "inproc/tracer/session.h"
#include "shared/arena/scoreboard.h"

#include <stdio.h>
#include <stdlib.h>

/* This process's allocations of one site and name. */
struct site_group {
    struct map_entry entry;
    struct scoreboard_holding *row;
    size_t members;
};

struct live_allocation {
    struct map_entry entry;
    struct site_group *group;
    uint64_t bytes;
};

/* Under the session lock. */
static struct entry_map groups, allocations;

static struct scoreboard_holding *claim_row(const struct allocate_event *event, const char *name)
{
    for (size_t i = 1; i < SCOREBOARD_HOLDINGS; i++) {
        struct scoreboard_holding *row = &session_scoreboard->holdings[i];

        /* The exchange pairs with the releases in leave_group() and scoreboard_sweep(). */
        if (__atomic_load_n(&row->owner, __ATOMIC_RELAXED) ||
            !__atomic_compare_exchange_n(&row->owner, &(uint64_t){0}, process_self(), false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        row->site = event->site;
        row->are_blocks = event->block;
        snprintf(row->name, sizeof row->name, "%s", name);
        return row;
    }
    return &session_scoreboard->holdings[0];
}

static struct site_group *join_group(const struct allocate_event *event)
{
    const char *name = event->block ? span_string(event->shape) : "";
    uint64_t key =
        hash_string(hash_number(hash_number(HASH_START, event->site), event->block), name);
    struct site_group *group = (struct site_group *)entry_map_find(&groups, key);

    if (!group && (group = malloc(sizeof *group))) {
        *group = (struct site_group){.entry.key = key};
        if (!entry_map_add(&groups, &group->entry)) {
            free(group);
            return NULL;
        }
        group->row = claim_row(event, name);
    }
    if (group)
        group->members++;
    return group;
}

static void leave_group(struct site_group *group)
{
    if (--group->members)
        return;
    /* Pairs with the acquire in claim_row(). */
    __atomic_store_n(&group->row->owner, 0, __ATOMIC_RELEASE);
    free(entry_map_remove(&groups, group->entry.key));
}

/* Relaxed: only the totals matter. Atomic, since all processes share row 0 for overflow. */
static void count(const struct live_allocation *allocation, int64_t sign)
{
    struct scoreboard_holding *row = allocation->group->row;

    __atomic_fetch_add(&row->count, (uint64_t)sign, __ATOMIC_RELAXED);
    __atomic_fetch_add(&row->bytes, (uint64_t)sign * allocation->bytes, __ATOMIC_RELAXED);
}

void allocation_totals_add(const struct allocate_event *event)
{
    bool has_own_bytes = event->parent == OBJECT_NONE && event->kind != MEMORY_BORROWED;
    struct live_allocation *allocation =
        event->block || has_own_bytes ? malloc(sizeof *allocation) : NULL;

    if (!allocation)
        return;
    allocation_totals_remove(event->memory);
    session_lock();
    /* Row 0 mixes blocks with their pool, so a block's bytes would be counted twice there. */
    *allocation = (struct live_allocation){
        .entry.key = (uint64_t)event->memory, .group = join_group(event), .bytes = event->bytes};
    if (event->block && allocation->group && allocation->group->row == session_scoreboard->holdings)
        allocation->bytes = 0;
    if (allocation->group && entry_map_add(&allocations, &allocation->entry)) {
        count(allocation, 1);
    } else {
        if (allocation->group)
            leave_group(allocation->group);
        free(allocation);
    }
    session_unlock();
}

void allocation_totals_remove(int64_t memory)
{
    session_lock();

    struct live_allocation *allocation =
        (struct live_allocation *)entry_map_remove(&allocations, (uint64_t)memory);

    if (allocation) {
        count(allocation, -1);
        leave_group(allocation->group);
    }
    session_unlock();
    free(allocation);
}

void allocation_totals_forget_parent(void)
{
    groups = allocations = (struct entry_map){0};
}
