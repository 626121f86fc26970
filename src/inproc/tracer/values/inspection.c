// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/inspection.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/operators/operators.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/values/digest.h"
#include "inproc/tracer/values/hidden_dependencies.h"
#include "inproc/tracer/values/recycling.h"

#include <stdlib.h>

#define STREAM_FROM_BYTES (16u << 20) /* past this size, cache-sized pieces are quicker */
#define CONTENTS_BYTES 3896           /* the most that one event holds without fragments */
#define BOOKKEEPING_BYTES 1024        /* charged for each region, so that small ones count too */

/* One reading of a region. */
struct region_pass {
    struct digest digest;
    struct value_scan scan;
    enum moment when;
    bool scans;
    uint64_t unhashed; /* bytes that are still to come before the digest's first */
};

static size_t slot(enum moment when)
{
    return when == MOMENT_AFTER;
}

static bool scans(const struct inspected *item, enum moment when)
{
    return item->choice.mode != SCAN_NONE &&
           (when == MOMENT_BEFORE || parameter_may_write(&item->region.parameter));
}

static uint8_t *place_in_stash(const struct inspection *inspection, const struct inspected *item,
                               enum moment when)
{
    return stashing_target(&inspection->stashing, (size_t)(item - inspection->items), when);
}

static bool reads(const struct inspection *inspection, const struct inspected *item,
                  enum moment when)
{
    return inspection->captures || inspection->hashes || scans(item, when) ||
           place_in_stash(inspection, item, when);
}

/* --nan records an event even for indirect memory that it does not scan, in order to say so. */
static bool has_event(const struct inspection *inspection, const struct inspected *item,
                      enum moment when)
{
    return reads(inspection, item, when) ||
           (when == MOMENT_AFTER && item->region.argument >= inspection->signature->count);
}

/* The memory to read for a region, or NULL. A staging buffer is described in `room`. */
static const struct memory *source_of(const struct inspection *inspection,
                                      const struct footprint_region *region, enum moment when,
                                      struct memory *room)
{
    void *handle = inspection->plan.staged ? region->staging[slot(when)] : region->memory.handle;

    if (region->is_too_large || !handle)
        return NULL;
    if (!inspection->plan.staged)
        return &region->memory;
    *room = (struct memory){.handle = handle, .kind = MEMORY_BUFFER, .bytes = region->memory.bytes};
    return room;
}

static void begin_pass(struct region_pass *pass, const struct inspection *inspection,
                       struct inspected *item, enum moment when)
{
    const struct parameter *parameter = &item->region.parameter;
    uint64_t unhashed = item->region.unhashed;
    bool has_earlier = item->earlier && (when == MOMENT_AFTER || inspection->streamed);

    pass->when = when;
    pass->unhashed = unhashed;
    pass->scans = scans(item, when) && (when == MOMENT_BEFORE || item->was_scanned);
    if (pass->scans)
        value_scan_start(
            &pass->scan,
            &(struct scan_subject){
                .mode = item->choice.mode,
                .when = when,
                .element = item->choice.element,
                .layout = parameter->layout,
                .start = item->region.start,
                .has_margin = item->has_margin,
                .end = item->region.end,
                .array_end = item->region.array.end,
                .above = inspection->nan_above,
                .written = &item->written,
                .earlier = inspection->streamed ? NULL : item->earlier,
                .kept = inspection->streamed && scans(item, MOMENT_AFTER) ? &item->kept : NULL,
                .masks = inspection->masks,
                .mask_count = inspection->mask_count,
            });
    if (inspection->hashes)
        digest_start(
            &pass->digest,
            &(struct digest_subject){
                .element = parameter->element,
                /* A kernel that casts its pointer may have added any offset first. */
                .layout = parameter->typing == TYPING_DECLARED ? parameter->layout
                                                               : (struct struct_layout){0},
                .start = item->region.start - unhashed,
                .array = {item->region.array.start - unhashed, item->region.array.end - unhashed},
                .written = unhashed ? &item->hashed_written : &item->written,
                .allocations = &inspection->allocations,
                .when = when,
                .earlier = has_earlier ? item->earlier + unhashed : NULL,
            });
}

static void continue_pass(struct region_pass *pass, const struct inspection *inspection,
                          const struct inspected *item, uint8_t *data, size_t size)
{
    struct contents_event event = {
        .launch = inspection->plan.launch, .argument = item->region.argument, .when = pass->when};
    size_t skipped = min_u64(pass->unhashed, size);

    for (size_t at = 0; inspection->captures && at < size; at += CONTENTS_BYTES) {
        event.data = (struct span){data + at, min_u64(size - at, CONTENTS_BYTES)};
        record_event(&contents_schema, clock_now(), &event);
    }
    if (pass->scans)
        value_scan_add(&pass->scan, data, size);
    pass->unhashed -= skipped;
    if (inspection->hashes)
        digest_add(&pass->digest, data + skipped, size - skipped);
}

/* It is asked this late, since another queue's launch may have been queued after this one. */
static bool has_neighbours(const struct inspected *item)
{
    /* Relaxed: it guards no data. */
    return __atomic_load_n(&item->region.memory.whole->has_several_queues, __ATOMIC_RELAXED);
}

static struct digest_part part_of(const struct inspected *item, const struct digest *digest)
{
    const struct memory *memory = &item->region.memory;
    struct digest_part part = digest_finish_part(digest);

    part.memory = memory->root;
    part.start = memory->root_offset + item->region.unhashed;
    part.end = memory->root_offset + memory->bytes;
    part.array_start = memory->root_offset + item->region.array.start;
    part.array_end = memory->root_offset + item->region.array.end;
    part.flags |= has_neighbours(item) ? PART_HAS_NEIGHBOURS : 0;
    return part;
}

static void note_digest(struct inspected *item, const struct digest *digest,
                        struct digest_event *event)
{
    digest_finish(digest, event);
    event->flags |= DIGEST_HASHED | (digest->has_pointers ? DIGEST_POINTERS : 0);
    if (event->when == MOMENT_BEFORE)
        item->had_uninitialised = digest->has_uninitialised;
    if (event->when == MOMENT_BEFORE || item->earlier || !item->had_uninitialised)
        event->flags |= DIGEST_MASKED;
}

/* Tallies come in the order of their first values. */
static void add_to_summary(struct digest_event *event, const struct tally *tally)
{
    if (tally->class == VALUE_LARGE || tally->is_guess || tally_is_before(tally))
        return;
    if (tally->state == TALLY_UNWRITTEN) {
        event->flags |= DIGEST_STRAY_NAN;
        return;
    }
    if (!event->nonfinite) {
        event->first = tally->first / scalar_size(tally->scalar);
        event->first_bits = tally->bits;
    }
    event->nonfinite += tally->count;
}

static void note_scan(struct inspection *inspection, struct inspected *item,
                      struct value_scan *scan, struct digest_event *event)
{
    const struct memory *memory = &item->region.memory;

    item->was_scanned = true;
    event->flags |= DIGEST_TALLIED | (scan->is_uncompared ? DIGEST_UNCOMPARED : 0);
    event->flags |= item->choice.has_type ? DIGEST_SCANNED : 0;
    if (event->when == MOMENT_BEFORE && item->choice.mode != SCAN_UNTYPED)
        event->magnitude = scan->power + 1;
    event->tallies = (struct span){scan->tallies, scan->count * sizeof *scan->tallies};
    for (struct tally *tally = scan->tallies; tally < scan->tallies + scan->count; tally++) {
        tally->memory = memory->root;
        tally->base = memory->root_offset + item->region.start;
        tally->in_host_memory = item->in_host_memory;
        tally->is_guess |= tally->is_beyond && tally->state == TALLY_NEW && has_neighbours(item);
        add_to_summary(event, tally);
        alarm_note(&inspection->alarm, tally, &item->region.parameter, event->when);
    }
}

/* `pass` is needed only for SNAPSHOT_TAKEN. */
static void end_pass(struct region_pass *pass, struct inspection *inspection,
                     struct inspected *item, enum moment when, enum snapshot_result result)
{
    struct digest_event event = {.command = inspection->plan.command,
                                 .launch = inspection->plan.launch,
                                 .argument = item->region.argument,
                                 .when = (uint16_t)when,
                                 .result = (uint16_t)result};
    struct digest_part part;

    if (pass && result == SNAPSHOT_TAKEN) {
        event.flags = item->guessed ? DIGEST_GUESSED : 0;
        if (inspection->hashes)
            note_digest(item, &pass->digest, &event);
        if (inspection->hashes && item->region.array.end) {
            part = part_of(item, &pass->digest);
            event.part = (struct span){&part, sizeof part};
        }
        if (pass->scans)
            note_scan(inspection, item, &pass->scan, &event);
    }
    if (inspection->stashing.slot)
        stashing_note_result(&inspection->stashing, (size_t)(item - inspection->items), when,
                             result);
    item->recorded[slot(when)] = true;
    record_event(&digest_schema, clock_now(), &event);
}

static bool is_due(const struct inspection *inspection, const struct inspected *item,
                   enum moment when)
{
    return has_event(inspection, item, when) && !item->recorded[slot(when)];
}

static void give_up(struct inspection *inspection, enum moment when)
{
    for (size_t i = 0; i < inspection->count; i++)
        if (is_due(inspection, &inspection->items[i], when))
            end_pass(NULL, inspection, &inspection->items[i], when,
                     inspection->verdict != SNAPSHOT_TAKEN      ? inspection->verdict
                     : inspection->items[i].region.is_too_large ? SNAPSHOT_TOO_LARGE
                                                                : SNAPSHOT_FAILED);
}

void inspection_skip(struct inspection *inspection, enum moment when)
{
    inspection->verdict = SNAPSHOT_SKIPPED;
    give_up(inspection, when);
}

void inspection_stream(struct inspection *inspection, enum moment when, struct piece_reader reader)
{
    for (size_t i = 0; i < inspection->count; i++) {
        struct inspected *item = &inspection->items[i];
        struct memory room;
        const struct memory *source = source_of(inspection, &item->region, when, &room);
        uint8_t *stashed = place_in_stash(inspection, item, when);
        struct readback piece = {0};
        struct region_pass pass;
        uint64_t offset = 0;

        if (!reads(inspection, item, when) || !source)
            continue;
        /* Where the buffer holds zeros, `earlier` is never touched, and costs no memory. */
        if (when == MOMENT_BEFORE && inspection->hashes &&
            (item->region.array.end ||
             !extents_cover(&item->written, (struct extent){0, source->bytes})) &&
            staging_reserve(source->bytes)) {
            inspection->reserved += source->bytes;
            item->earlier = calloc(1, source->bytes);
        }
        begin_pass(&pass, inspection, item, when);
        for (; offset < source->bytes && reader.read(reader.context, source, offset, &piece);
             offset += piece.bytes) {
            if (stashed)
                memcpy(stashed + offset, piece.data, piece.bytes);
            continue_pass(&pass, inspection, item, piece.data, piece.bytes);
        }
        end_pass(&pass, inspection, item, when,
                 offset >= source->bytes          ? SNAPSHOT_TAKEN
                 : piece.result == SNAPSHOT_TAKEN ? SNAPSHOT_FAILED
                                                  : piece.result);
    }
}

static size_t inspection_size(size_t regions)
{
    return sizeof(struct inspection) + regions * sizeof(struct inspected);
}

static void free_inspection(struct inspection *inspection)
{
    /* The trigger fires only now, so that a capture already holds the whole launch. */
    alarm_raise(&inspection->alarm, &(struct alarm_launch){.kernel = inspection->signature->name,
                                                           .number = inspection->plan.number,
                                                           .command = inspection->plan.command,
                                                           .site = inspection->plan.site});
    stashing_end(&inspection->stashing, &inspection->alarm);
    signature_release(inspection->signature);
    for (size_t i = 0; i < inspection->count; i++) {
        free(inspection->items[i].written.list);
        free(inspection->items[i].hashed_written.list);
        kept_blocks_free(&inspection->items[i].kept);
        if (inspection->streamed)
            free(inspection->items[i].earlier);
    }
    for (size_t moment = 0; moment < 2; moment++) {
        struct snapshot *snapshot = inspection->snapshots[moment];

        for (size_t i = 0; snapshot && !inspection->stashing.slot && i < snapshot->count; i++)
            recycled_free(snapshot->readbacks[i].data, snapshot->readbacks[i].bytes);
        snapshot_free(snapshot);
    }
    staging_return(inspection->reserved);
    free(inspection->allocations.list);
    recycled_free(inspection, inspection_size(inspection->count));
}

static void unlock_and_release(struct inspection *inspection)
{
    bool last = --inspection->holders == 0;

    pthread_mutex_unlock(&inspection->lock);
    if (last)
        free_inspection(inspection);
}

/* An input of nothing but infinities would match every index, and so is no mask. */
static void note_mask(struct inspection *inspection, const struct inspected *item,
                      const struct value_scan *scan)
{
    struct scan_mask mask = {.data = item->earlier + item->region.start};
    uint64_t infinities = 0;

    for (const struct tally *tally = scan->tallies; tally < scan->tallies + scan->count; tally++) {
        if (class_severity(tally->class) != SEVERITY_INFINITY || tally->is_beyond)
            continue;
        infinities += tally->count;
        mask.scalar = tally->scalar;
        mask.length = ((item->region.array.end ? item->region.array.end : scan->offset) -
                       item->region.start) /
                      scalar_size(mask.scalar);
    }
    if (infinities < mask.length && parameter_may_read(&item->region.parameter) &&
        inspection->mask_count < SCAN_MASKS_MAX)
        inspection->masks[inspection->mask_count++] = mask;
}

static void digest_snapshot(struct inspection *inspection, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];
        struct inspected *item = &inspection->items[readback->argument];
        struct region_pass pass;

        if (readback->result != SNAPSHOT_TAKEN || !is_due(inspection, item, snapshot->when))
            continue;
        begin_pass(&pass, inspection, item, snapshot->when);
        continue_pass(&pass, inspection, item, readback->data, readback->bytes);
        end_pass(&pass, inspection, item, snapshot->when, SNAPSHOT_TAKEN);
        if (snapshot->when != MOMENT_BEFORE)
            continue;
        item->earlier = readback->data;
        if (pass.scans && pass.scan.count)
            note_mask(inspection, item, &pass.scan);
    }
}

/* Records why the API's code left out each readback that it did not queue. */
static void explain_omissions(struct inspection *inspection, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];
        struct inspected *item = &inspection->items[readback->argument];

        if (readback->result != SNAPSHOT_TAKEN && is_due(inspection, item, snapshot->when))
            end_pass(NULL, inspection, item, snapshot->when, readback->result);
    }
}

static void finish_snapshot(struct snapshot *snapshot, bool copied)
{
    struct inspection *inspection = snapshot->owner;

    pthread_mutex_lock(&inspection->lock);
    /* Callbacks come in any order, so the snapshot from before may not have been digested yet. */
    if (copied)
        digest_snapshot(inspection, inspection->snapshots[0]);
    if (copied && snapshot->when == MOMENT_AFTER)
        digest_snapshot(inspection, snapshot);
    explain_omissions(inspection, snapshot);
    give_up(inspection, snapshot->when);
    unlock_and_release(inspection);
}

/* The `struct memory` of a staging buffer is stored after the readbacks, in the same allocation. */
static bool prepare_snapshot(struct inspection *inspection, enum moment when)
{
    size_t spare = inspection->plan.staged
                       ? inspection->count * sizeof(struct memory) / sizeof(struct readback) + 1
                       : 0;
    struct snapshot *snapshot =
        snapshot_new(inspection->plan.command, when, inspection->count + spare);

    if (!(inspection->snapshots[slot(when)] = snapshot))
        return false;

    struct memory *sources = (void *)&snapshot->readbacks[inspection->count];

    snapshot->finish = finish_snapshot;
    snapshot->owner = inspection;
    for (size_t i = 0; i < inspection->count; i++) {
        const struct footprint_region *region = &inspection->items[i].region;

        if (!reads(inspection, &inspection->items[i], when))
            continue;

        const struct memory *source =
            source_of(inspection, region, when, inspection->plan.staged ? &sources[i] : NULL);

        if (!source)
            continue;
        snapshot->readbacks[snapshot->count] = (struct readback){
            .argument = (uint32_t)i,
            .memory = source,
            .region = {source->pixels[0], source->pixels[1], source->pixels[2]},
            .bytes = source->bytes,
            .data = inspection->stashing.slot
                        ? place_in_stash(inspection, &inspection->items[i], when)
                        : recycled_malloc(source->bytes),
        };
        if (!snapshot->readbacks[snapshot->count++].data)
            return false;
    }
    return true;
}

static void choose_method(struct inspection *inspection, uint64_t bytes, bool shares_with_host)
{
    const struct inspection_plan *plan = &inspection->plan;
    bool prefers_streaming = plan->may_wait && bytes > STREAM_FROM_BYTES && !shares_with_host &&
                             !hidden_dependencies_pending();

    if (plan->refusal != SNAPSHOT_TAKEN) {
        inspection->verdict = plan->refusal;
    } else if (!prefers_streaming && staging_reserve(bytes)) {
        inspection->reserved = bytes;
        if (!prepare_snapshot(inspection, MOMENT_BEFORE) ||
            !prepare_snapshot(inspection, MOMENT_AFTER))
            inspection->verdict = SNAPSHOT_OVER_BUDGET;
    } else if (plan->may_wait && plan->await_hidden_dependencies(plan->context)) {
        inspection->streamed = true;
    } else {
        inspection->verdict = SNAPSHOT_OVER_BUDGET;
    }
}

static void record_capture(const struct inspection *inspection, const struct footprint *footprint)
{
    record_event(&capture_schema, clock_now(),
                 &(struct capture_event){
                     .launch = inspection->plan.launch,
                     .device = inspection->plan.device,
                     .build = footprint->build,
                     .reaches_host = footprint->reaches_host,
                     .unsupported = string_span(inspection->plan.refusal == SNAPSHOT_IN_GRAPH
                                                    ? IN_GRAPH_REASON
                                                    : footprint->unsupported),
                     .doubt = string_span(footprint->doubt)});
    for (size_t i = 0; i < inspection->count; i++) {
        const struct inspected *item = &inspection->items[i];
        const struct memory *memory = &item->region.memory;

        record_event(
            &region_schema, clock_now(),
            &(struct region_event){
                .launch = inspection->plan.launch,
                .memory = memory->root,
                .bytes = memory->bytes,
                .address = memory_has_address(memory->kind) ? (uintptr_t)memory->handle : 0,
                .argument = item->region.argument,
                .shape = memory->layout,
                .order = memory->order,
                .channel = memory->channel,
                .pixels = {memory->pixels, sizeof memory->pixels},
                .written = {item->written.list, item->written.count * sizeof(struct extent)},
                .variable = string_span(memory->variable),
            });
    }
}

static void stash_description(struct inspection *inspection, const struct footprint *footprint)
{
    struct redirect redirect;

    stashing_redirect(&inspection->stashing, &redirect);
    record_capture(inspection, footprint);
    redirect_end(&redirect);
}

struct inspection *inspection_start(const struct footprint *footprint,
                                    const struct inspection_plan *plan, size_t *events)
{
    bool is_wanted = recorder_capture_flags() & ARENA_CAPTURES;
    bool captures = is_wanted && !stash_is_in_use();
    bool is_covered = operator_covers_launches();
    struct inspection *inspection =
        captures || (!is_covered && (session_settings.hash || session_settings.nan))
            ? recycled_malloc(inspection_size(footprint->count))
            : NULL;
    bool may_pun = session_settings.nan && footprint_may_pun(footprint);
    uint64_t bytes = 0;

    if (!inspection && is_covered)
        footprint_assume_written(footprint);
    if (!inspection)
        return NULL;
    /* The thread that ended an earlier launch has this block in its cache. */
    for (size_t offset = 0; offset < inspection_size(footprint->count); offset += CACHE_LINE)
        __builtin_prefetch((char *)inspection + offset, 1);
    *inspection = (struct inspection){.plan = *plan,
                                      .signature = signature_hold(footprint->signature),
                                      .captures = captures,
                                      .hashes = session_settings.hash,
                                      .nan_above = session_settings.nan_above,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .holders = 1,
                                      .count = footprint->count};
    if (is_wanted && !captures)
        inspection->stashing =
            stashing_begin(footprint, plan->launch, plan->geometry, plan->may_wait);
    if (inspection->hashes)
        inspection->allocations = ranges_copy(&shared_allocations);
    for (size_t i = 0; i < footprint->count; i++) {
        struct inspected *item = &inspection->items[i];

        /* An initialiser would first clear the region, which is most of it. */
        item->region = footprint->regions[i];
        memset(&item->written, 0, sizeof *item - offsetof(struct inspected, written));
        item->in_host_memory = item->region.memory.whole->in_host_memory;
        if (session_settings.nan && !is_covered)
            item->choice = scan_choose(&item->region, may_pun);
        item->has_margin =
            session_settings.nan && footprint_has_margin(footprint, &footprint->regions[i]);
        item->guessed = memory_written(&item->region.memory, &item->written);
        if (inspection->hashes && item->region.unhashed)
            item->hashed_written = extents_within(
                &item->written, (struct extent){item->region.unhashed, item->region.memory.bytes});
        bytes += BOOKKEEPING_BYTES;
        for (enum moment when = MOMENT_BEFORE; when <= MOMENT_AFTER; when++) {
            bytes += reads(inspection, item, when) && !item->region.is_too_large
                         ? item->region.memory.bytes
                         : 0;
            *events += has_event(inspection, item, when);
        }
        if (item->region.writable && item->region.is_too_large)
            memory_assume_written(&item->region.memory);
        if (item->region.writable)
            memory_note_launch(&item->region.memory);
    }
    choose_method(inspection, bytes + inspection->allocations.count * sizeof(struct range),
                  footprint->shares_with_host);
    if (captures)
        record_capture(inspection, footprint);
    if (inspection->stashing.slot)
        stash_description(inspection, footprint);
    /* Under --last, this launch's case may be deleted before a later one needs what it wrote. */
    if (captures && (recorder_capture_flags() & ARENA_HOLDS_LAUNCHES))
        footprint_assume_written(footprint);
    return inspection;
}

struct snapshot *inspection_snapshot(struct inspection *inspection, enum moment when)
{
    if (inspection->verdict != SNAPSHOT_TAKEN)
        return NULL;
    pthread_mutex_lock(&inspection->lock);
    inspection->handed_out[slot(when)] = true;
    inspection->holders++;
    pthread_mutex_unlock(&inspection->lock);
    return inspection->snapshots[slot(when)];
}

struct inspection *inspection_leave(struct inspection *inspection)
{
    struct inspection *next = inspection->next;

    pthread_mutex_lock(&inspection->lock);
    for (enum moment when = MOMENT_BEFORE; when <= MOMENT_AFTER; when++)
        if (!inspection->handed_out[slot(when)])
            give_up(inspection, when);
    unlock_and_release(inspection);
    return next;
}
