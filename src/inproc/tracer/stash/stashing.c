// SPDX-License-Identifier: MIT
#include "inproc/tracer/stash/stashing.h"

#include "inproc/tracer/objects/table.h"
#include "inproc/tracer/stash/slots.h"

#define ALARMS_KEPT 4   /* for each kernel and kind of value */
#define FAILURES_KEPT 4 /* for each kernel */
#define MAX_AHEAD 16    /* launches in flight; holding one costs about as much as a small kernel */
#define MAX_AHEAD_BYTES (2u << 20) /* of each */
#define EVENT_BYTES (sizeof(struct saved_event) + REDIRECT_PAYLOAD_MAX + 8)

/* Under the session lock. */
struct stashed_kernel {
    struct sampled_kernel sampled;
    uint8_t failures;
    uint8_t alarms[VALUE_CLASSES][2][2]; /* by whether it was matched, and may be passed on */
    struct place {
        struct stash_slot *slot;
        uint64_t tag;
    } places[SAMPLING_PLACES];
};

/* The launches that have a slot, and have not ended. Relaxed: it guards no data. */
static unsigned in_flight;

static uint64_t aligned(uint64_t offset)
{
    return (offset + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

static bool may_change(const struct footprint *footprint, const struct footprint_region *region)
{
    if (parameter_may_write(&region->parameter))
        return true;
    for (size_t i = 0; i < footprint->count; i++)
        if (footprint->regions[i].memory.root == region->memory.root &&
            parameter_may_write(&footprint->regions[i].parameter))
            return true;
    return false;
}

/* Returns the slot's size. `entry` is NULL to learn only that. */
static uint64_t lay_out(const struct footprint *footprint, size_t events_room,
                        struct stash_entry *entry)
{
    uint64_t events_at = aligned(sizeof *entry + footprint->count * sizeof *entry->regions);
    uint64_t end = aligned(events_at + sizeof(struct saved_events) + events_room);

    for (size_t i = 0; i < footprint->count; i++) {
        const struct footprint_region *region = &footprint->regions[i];
        uint64_t bytes = region->is_too_large ? 0 : region->memory.bytes, before = end;
        uint64_t after = may_change(footprint, region) ? aligned(before + bytes + 1) : before;

        end = aligned(after + bytes);
        if (entry)
            entry->regions[i] = (struct stash_region){.bytes = bytes,
                                                      .at = {before, after},
                                                      .argument = region->argument,
                                                      .results = {STASH_NOT_READ, STASH_NOT_READ}};
    }
    if (entry) {
        *entry = (struct stash_entry){.events_at = events_at, .count = footprint->count};
        memset((char *)entry + events_at, 0, sizeof(struct saved_events));
    }
    return end;
}

/* Returns false if an input is too small for its mark. */
static bool mark_inputs(struct stash_entry *entry, uint64_t launch)
{
    uint32_t mark = stash_mark(launch);
    bool are_marked = true;

    for (const struct stash_region *region = entry->regions; region < entry->regions + entry->count;
         region++) {
        if (region->bytes >= sizeof mark)
            memcpy((char *)entry + region->at[0] + region->bytes - sizeof mark, &mark, sizeof mark);
        else
            are_marked = false;
    }
    return are_marked;
}

struct stashing stashing_begin(const struct footprint *footprint, uint64_t launch,
                               uint64_t geometry, bool may_wait)
{
    static struct table kernels;
    struct stashing stashing = {
        .kernel = table_claim(&kernels, footprint->signature->id, sizeof *stashing.kernel),
        .launch = launch,
        .events_room = (footprint->count + 1) * EVENT_BYTES};

    if (stashing.kernel)
        stashing.slot = stash_take_slot(launch, lay_out(footprint, stashing.events_room, NULL),
                                        may_wait, &stashing.entry);
    if (!stashing.slot)
        return (struct stashing){0};

    uint64_t bytes = lay_out(footprint, stashing.events_room, stashing.entry);
    bool is_marked = mark_inputs(stashing.entry, launch);

    stashing.may_run_ahead = __atomic_add_fetch(&in_flight, 1, __ATOMIC_RELAXED) <= MAX_AHEAD &&
                             is_marked && bytes <= MAX_AHEAD_BYTES;
    stashing.candidate = sampling_begin(&stashing.kernel->sampled, footprint, geometry, bytes);
    stashing.slot->sample = stashing.candidate.sample;
    return stashing;
}

void stashing_redirect(const struct stashing *stashing, struct redirect *redirect)
{
    redirect_begin(redirect, (void *)((char *)stashing->entry + stashing->entry->events_at),
                   stashing->events_room);
}

void stashing_note_result(const struct stashing *stashing, size_t region, enum moment when,
                          enum snapshot_result result)
{
    /* Pairs with the fence in read_entry(), in the launcher. */
    __atomic_store_n(&stashing->entry->regions[region].results[when == MOMENT_AFTER],
                     (uint16_t)result, __ATOMIC_RELEASE);
}

uint8_t *stashing_target(const struct stashing *stashing, size_t region, enum moment when)
{
    const uint64_t *at = stashing->slot ? stashing->entry->regions[region].at : NULL;
    bool is_after = when == MOMENT_AFTER;

    return at && !(is_after && at[1] == at[0]) ? (uint8_t *)stashing->entry + at[is_after] : NULL;
}

/* The reads after a launch fail if the launch has. */
static bool has_failed(const struct stash_entry *entry)
{
    for (size_t i = 0; i < entry->count; i++)
        if (entry->regions[i].results[0] == SNAPSHOT_TAKEN &&
            entry->regions[i].results[1] == SNAPSHOT_FAILED)
            return true;
    return false;
}

void stashing_end(const struct stashing *stashing, const struct alarm *alarm)
{
    struct stashed_kernel *kernel = stashing->kernel;
    const struct tally *worst = &alarm->worst;

    if (!stashing->slot)
        return;

    struct sampled_launch candidate = stashing->candidate;

    sampling_end(&kernel->sampled, &candidate, stashing->entry);
    stashing->slot->sample = candidate.sample;

    bool is_failure = has_failed(stashing->entry), is_kept = candidate.sample;

    __atomic_fetch_sub(&in_flight, 1, __ATOMIC_RELAXED);
    session_lock();
    is_kept |= is_failure && count_within(&kernel->failures, FAILURES_KEPT);
    if (worst->count)
        is_kept |= count_within(
            &kernel->alarms[worst->class][worst->is_matched != 0][alarm_may_have_passed_on(alarm)],
            ALARMS_KEPT);

    uint64_t tag = stash_tag(stashing->launch, is_kept ? STASH_KEPT : STASH_LATEST);
    struct place *place = &kernel->places[candidate.place];
    /* The ends of launches are reported in any order. */
    bool is_latest = !is_kept && tag > place->tag;

    stash_change_tag(stashing->slot, stash_tag(stashing->launch, STASH_FILLING),
                     is_kept || is_latest ? tag : 0);
    if (is_latest) {
        if (place->slot)
            stash_change_tag(place->slot, place->tag, 0);
        *place = (struct place){.slot = stashing->slot, .tag = tag};
    }
    session_unlock();
}
