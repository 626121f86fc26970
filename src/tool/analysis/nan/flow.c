// SPDX-License-Identifier: MIT
/* What transfers and the lives of memories do to the flow. Launches are in flow_launch.c. */
#include "tool/analysis/nan/flow.h"

#include "tool/analysis/nan/probes.h"
#include "tool/analysis/nan/step.h"

#include <stdlib.h>

/* The host reads a NaN that was there before the last launch, which left it as it was. */
static void read_idle_nan(struct nan_flow *flow, struct tracked_memory *memory)
{
    const struct idle_nan *idle = memory->idle;
    const struct sighting *value = &idle->occurrence.value;

    if (idle->was_input && idle->occurrence.kind != ORIGIN_OLD_BITS) {
        struct nan_origin *origin =
            nan_origins_add(&flow->origins, idle->program, &idle->occurrence);

        origin->spread[SEVERITY_NAN].reached_host = true;
    } else {
        caveats_add(&flow->unchecked, value->kernel, value->launch, value->argument,
                    value->tally.state == TALLY_UNWRITTEN
                        ? UNCLEARED_REASON
                        : "the host read back a NaN that was there before the launch, which may "
                          "have written it again");
    }
    free(memory->idle);
    memory->idle = NULL;
}

static bool holds_idle_nan(const struct tracked_memory *memory, struct extent range)
{
    uint64_t at = memory->idle ? tally_range(&memory->idle->occurrence.value.tally).start : 0;

    return memory->idle && range.start <= at && at < range.end;
}

static void read_by_host(struct nan_flow *flow, struct tracked_memory *memory, struct extent range)
{
    for (size_t i = 0; i < memory->taint_count; i++) {
        const struct taint *taint = &memory->taints[i];

        if (!ranges_overlap(taint->range, range))
            continue;
        taint->origin->spread[sighting_severity(&taint->source)].reached_host = true;
        if (sighting_severity(&taint->source) == SEVERITY_INFINITY &&
            taint->origin->first.kind == ORIGIN_LAUNCH && origin_hint(taint->origin) != HINT_PROBE)
            flow->last_read = *taint;
    }
    if (holds_idle_nan(memory, range))
        read_idle_nan(flow, memory);
}

bool step_adopt_returned(const struct step *step, const struct sighting *held)
{
    struct taint taint = step->flow->last_read;
    const struct tally *read = &taint.source.tally, *now = &held->tally;

    if (!taint.origin || held->is_value || held->pid != taint.source.pid ||
        now->state != TALLY_HELD || now->class != read->class || now->count != read->count ||
        now->first != read->first || now->last != read->last)
        return false;
    taint.range = tally_range(now);
    memory_add_taint(memories_get(&step->flow->memories, step->event, now->memory), &taint);
    return true;
}

static void overwrite(struct tracked_memory *memory, struct extent range)
{
    for (size_t i = 0; i < memory->taint_count; i++)
        if (range_contains(range, memory->taints[i].range))
            memory_remove_taint(memory, i--);
    if (holds_idle_nan(memory, range)) {
        free(memory->idle);
        memory->idle = NULL;
    }
    memory_give_up_untyped(memory);
}

/* The taints that a copy takes along, with their ranges in its target. Returns their number. */
static size_t find_copied(const struct tracked_memory *source, const struct transfer_event *copy,
                          struct taint copied[static TAINTS_MAX])
{
    struct extent from = {copy->source_offset, copy->source_offset + copy->source_extent};
    uint64_t shift = copy->target_offset - copy->source_offset;
    size_t count = 0;

    for (size_t i = 0; source && i < source->taint_count; i++) {
        struct taint taint = source->taints[i];

        if (!ranges_overlap(taint.range, from))
            continue;
        taint.range =
            copy->source_extent == copy->target_extent
                ? (struct extent){max_u64(taint.range.start, from.start) + shift,
                                  min_u64(taint.range.end, from.end) + shift}
                : (struct extent){copy->target_offset, copy->target_offset + copy->target_extent};
        taint.base = copy->target_offset;
        copied[count++] = taint;
    }
    return count;
}

void nan_flow_add_transfer(struct nan_flow *flow, const struct event *event)
{
    struct transfer_event transfer;
    struct taint copied[TAINTS_MAX];

    event_decode(event, &transfer);

    struct tracked_memory *source = memories_find(&flow->memories, event, transfer.source);
    size_t count = find_copied(source, &transfer, copied);

    if (source && (transfer.direction == DIRECTION_READ || transfer.direction == DIRECTION_MAP))
        read_by_host(flow, source,
                     (struct extent){transfer.source_offset,
                                     transfer.source_offset + transfer.source_extent});
    if (transfer.target < 0 || transfer.direction == DIRECTION_MAP)
        return;

    struct tracked_memory *target = memories_get(&flow->memories, event, transfer.target);

    target->host_site = source ? source->host_site : transfer.site;
    target->has_unseen_writer |= source && source->has_unseen_writer;
    /* The host may have written any part of a mapping, or none. A rectangle leaves gaps. */
    if (transfer.direction != DIRECTION_UNMAP && transfer.target_extent == transfer.bytes)
        overwrite(target,
                  (struct extent){transfer.target_offset, transfer.target_offset + transfer.bytes});
    for (size_t i = 0; i < count; i++)
        memory_add_taint(target, &copied[i]);
}

void nan_flow_add_allocation(struct nan_flow *flow, const struct event *event)
{
    struct allocate_event allocation;

    event_decode(event, &allocation);
    if (allocation.flags & (MEMORY_COPIES_HOST_POINTER | MEMORY_USES_HOST_POINTER))
        memories_get(&flow->memories, event, allocation.memory)->host_site = allocation.site;
}

void nan_flow_add_release(struct nan_flow *flow, const struct event *event)
{
    struct release_event release;

    event_decode(event, &release);
    memories_release(&flow->memories, event, release.memory);
    probes_add_release(&flow->probes, event, release.memory);
}

void nan_flow_limit_memory(struct nan_flow *flow)
{
    if (flow->memories.by_key.count < MEMORIES_MAX)
        return;
    memories_release_all(&flow->memories);
    flow->memories.has_forgotten = true;
}

void nan_flow_finish(struct nan_flow *flow)
{
    memories_release_all(&flow->memories);
    nan_flow_settle_operators(flow);
    caveats_drop_unused(&flow->unchecked);
}

void nan_flow_free(struct nan_flow *flow)
{
    nan_flow_finish(flow);
    nan_origins_free(&flow->origins);
    caveats_free(&flow->unchecked);
    operator_call_free(&flow->operators.call);
    evidence_free(&flow->evidence);
    map_free(&flow->probes, free);
    free(flow->step);
}
