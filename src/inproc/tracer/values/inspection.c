// SPDX-License-Identifier: MIT
#include "inproc/tracer/values/inspection.h"

#include "inproc/recorder/recorder.h"
#include "inproc/tracer/session.h"
#include "inproc/tracer/triggers/latches.h"
#include "inproc/tracer/values/digest.h"
#include "inproc/tracer/values/hidden_dependencies.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STREAM_FROM_BYTES (16u << 20) /* past this size, cache-sized pieces are quicker */
#define CONTENTS_BYTES 3896           /* the most that one event holds without fragments */
#define BOOKKEEPING_BYTES 1024        /* charged for each region, so that small ones count too */
#define NAN_WARNING_END ", which had no NaN or infinity"

static size_t slot(enum moment when)
{
    return when == MOMENT_AFTER;
}

static bool scans(const struct footprint_region *region)
{
    return session_settings.nan && scalar_is_real(region->element.scalar);
}

static bool reads(const struct inspection *inspection, const struct footprint_region *region,
                  enum moment when)
{
    return inspection->captures || session_settings.hash ||
           (scans(region) && (when == MOMENT_BEFORE || region->writable));
}

/* --nan records an event even for indirect memory that it does not scan, in order to say so. */
static bool has_event(const struct inspection *inspection, const struct footprint_region *region,
                      enum moment when)
{
    return reads(inspection, region, when) ||
           (when == MOMENT_AFTER && region->argument >= inspection->signature->count);
}

/* The memory to read for a region. Its handle is NULL if the region has no staging buffer. */
static struct memory source_of(const struct inspection *inspection,
                               const struct footprint_region *region, enum moment when)
{
    if (!inspection->plan.staged)
        return region->memory;
    return (struct memory){.handle = region->staging[slot(when)],
                           .kind = MEMORY_BUFFER,
                           .bytes = region->memory.bytes};
}

static void begin_pass(struct digest *digest, const struct inspection *inspection,
                       const struct inspected *item, enum moment when)
{
    digest_start(
        digest,
        &(struct digest_subject){
            .element = item->region.element,
            .start = item->region.start,
            .written = &item->written,
            .allocations = &inspection->allocations,
            .when = when,
            .hashes = session_settings.hash,
            .scans = scans(&item->region),
            .earlier = when == MOMENT_BEFORE && !inspection->streamed ? NULL : item->earlier,
        });
}

static void continue_pass(struct digest *digest, const struct inspection *inspection,
                          const struct inspected *item, uint8_t *data, size_t size)
{
    struct contents_event event = {.launch = inspection->plan.launch,
                                   .argument = item->region.argument,
                                   .when = digest->subject.when};

    for (size_t at = 0; inspection->captures && at < size; at += CONTENTS_BYTES) {
        event.data = (struct span){data + at, min_u64(size - at, CONTENTS_BYTES)};
        record_event(&contents_schema, clock_now(), &event);
    }
    if (digest->subject.hashes || digest->subject.scans)
        digest_add(digest, data, size);
}

static const char *name_of(const struct inspection *inspection,
                           const struct footprint_region *region)
{
    return region->argument < inspection->signature->count
               ? inspection->signature->parameters[region->argument].name
               : INDIRECT_NAME;
}

/* Warns only of the first NaN in a process, since NaNs spread. */
static void note_new_nan(struct inspection *inspection, const struct footprint_region *region,
                         const struct digest_event *event)
{
    static bool warned;
    uint64_t now = clock_now(), stride = region->element.stride;
    char lane[20] = "", *text;

    if (stride > 1)
        snprintf(lane, sizeof lane, ".s%" PRIx64, event->first % stride);
    if (inspection->nan_warning ||
        asprintf(&text, "%" PRIu64 "@%s wrote %s into %s[%" PRIu64 "]%s" NAN_WARNING_END,
                 inspection->plan.number, inspection->signature->name,
                 nonfinite_name(region->element.scalar, event->first_bits),
                 name_of(inspection, region), event->first / stride, lane) < 0)
        return;
    /* Relaxed: it guards no data. */
    if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        record_event(&warning_schema, now,
                     &(struct warning_event){.about = (int64_t)event->command,
                                             .message = string_span(text)});
    inspection->nan_warning = text;
    inspection->nan_time = now;
}

static void note_findings(struct inspection *inspection, struct inspected *item,
                          const struct digest *digest, struct digest_event *event)
{
    bool knows_earlier = event->when == MOMENT_BEFORE || item->earlier;

    digest_finish(digest, event);
    event->flags =
        (digest->subject.hashes ? DIGEST_HASHED : 0) | (item->guessed ? DIGEST_GUESSED : 0);
    if (digest->subject.hashes && (knows_earlier || !item->had_uninitialised))
        event->flags |= DIGEST_MASKED;
    if (digest->subject.scans &&
        (knows_earlier || !item->had_uninitialised_nan || !event->nonfinite))
        event->flags |= DIGEST_SCANNED;
    if (digest->has_pointers)
        event->flags |= DIGEST_POINTERS;
    if (digest->has_uninitialised_nan)
        event->flags |= DIGEST_STRAY_NAN;
    if (event->when == MOMENT_BEFORE) {
        item->had_uninitialised = digest->has_uninitialised;
        item->had_uninitialised_nan = digest->has_uninitialised_nan;
        item->had_no_nan = !event->nonfinite;
        inspection->had_nan |= !item->had_no_nan;
    } else if ((event->flags & DIGEST_SCANNED) && event->nonfinite && item->had_no_nan) {
        note_new_nan(inspection, &item->region, event);
    }
}

/* `digest` is needed only for SNAPSHOT_TAKEN. */
static void end_pass(const struct digest *digest, struct inspection *inspection,
                     struct inspected *item, enum moment when, enum snapshot_result result)
{
    struct digest_event event = {.command = inspection->plan.command,
                                 .launch = inspection->plan.launch,
                                 .argument = item->region.argument,
                                 .when = (uint16_t)when,
                                 .result = (uint16_t)result};

    if (result == SNAPSHOT_TAKEN)
        note_findings(inspection, item, digest, &event);
    item->recorded[slot(when)] = true;
    record_event(&digest_schema, clock_now(), &event);
}

static bool is_due(const struct inspection *inspection, const struct inspected *item,
                   enum moment when)
{
    return has_event(inspection, &item->region, when) && !item->recorded[slot(when)];
}

static void give_up(struct inspection *inspection, enum moment when)
{
    for (size_t i = 0; i < inspection->count; i++)
        if (is_due(inspection, &inspection->items[i], when))
            end_pass(NULL, inspection, &inspection->items[i], when,
                     inspection->verdict == SNAPSHOT_TAKEN ? SNAPSHOT_FAILED : inspection->verdict);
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
        struct memory source = source_of(inspection, &item->region, when);
        struct readback piece = {0};
        struct digest digest;
        uint64_t offset = 0;

        if (!reads(inspection, &item->region, when) || !source.handle)
            continue;
        /* Where the buffer holds zeros, `earlier` is never touched, and costs no memory. */
        if (when == MOMENT_BEFORE && (session_settings.hash || scans(&item->region)) &&
            !extents_cover(&item->written, (struct extent){0, source.bytes}) &&
            staging_reserve(source.bytes)) {
            inspection->reserved += source.bytes;
            item->earlier = calloc(1, source.bytes);
        }
        begin_pass(&digest, inspection, item, when);
        for (; offset < source.bytes && reader.read(reader.context, &source, offset, &piece);
             offset += piece.bytes)
            continue_pass(&digest, inspection, item, piece.data, piece.bytes);
        end_pass(&digest, inspection, item, when,
                 offset >= source.bytes           ? SNAPSHOT_TAKEN
                 : piece.result == SNAPSHOT_TAKEN ? SNAPSHOT_FAILED
                                                  : piece.result);
    }
}

static void free_inspection(struct inspection *inspection)
{
    const char *warning = inspection->nan_warning;

    /* The trigger fires only now, so that a capture already holds the whole launch. */
    if (warning && session_scoreboard)
        latch_nan(warning, strlen(warning) - strlen(NAN_WARNING_END), inspection->nan_time,
                  inspection->plan.site, !inspection->had_nan);
    free(inspection->nan_warning);
    signature_release(inspection->signature);
    for (size_t i = 0; i < inspection->count; i++) {
        free(inspection->items[i].written.list);
        if (inspection->streamed)
            free(inspection->items[i].earlier);
    }
    for (size_t moment = 0; moment < 2; moment++) {
        struct snapshot *snapshot = inspection->snapshots[moment];

        for (size_t i = 0; snapshot && i < snapshot->count; i++)
            free(snapshot->readbacks[i].data);
        free(snapshot);
    }
    staging_return(inspection->reserved);
    free(inspection->allocations.list);
    free(inspection);
}

static void unlock_and_release(struct inspection *inspection)
{
    bool last = --inspection->holders == 0;

    pthread_mutex_unlock(&inspection->lock);
    if (last)
        free_inspection(inspection);
}

static void digest_snapshot(struct inspection *inspection, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct readback *readback = &snapshot->readbacks[i];
        struct inspected *item = &inspection->items[readback->argument];
        struct digest digest;

        if (readback->result != SNAPSHOT_TAKEN || !is_due(inspection, item, snapshot->when))
            continue;
        begin_pass(&digest, inspection, item, snapshot->when);
        continue_pass(&digest, inspection, item, readback->data, readback->bytes);
        end_pass(&digest, inspection, item, snapshot->when, SNAPSHOT_TAKEN);
        if (snapshot->when == MOMENT_BEFORE)
            item->earlier = readback->data;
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

/* The `struct memory` of each readback is stored after the readbacks, in the same allocation. */
static bool prepare_snapshot(struct inspection *inspection, enum moment when)
{
    size_t spare = inspection->count * sizeof(struct memory) / sizeof(struct readback) + 1;
    struct snapshot *snapshot =
        snapshot_new(inspection->plan.command, when, inspection->count + spare);

    if (!(inspection->snapshots[slot(when)] = snapshot))
        return false;

    struct memory *sources = (void *)&snapshot->readbacks[inspection->count];

    snapshot->finish = finish_snapshot;
    snapshot->owner = inspection;
    for (size_t i = 0; i < inspection->count; i++) {
        struct memory *source = &sources[i];

        *source = source_of(inspection, &inspection->items[i].region, when);
        if (!source->handle || !reads(inspection, &inspection->items[i].region, when))
            continue;
        snapshot->readbacks[snapshot->count] = (struct readback){
            .argument = (uint32_t)i,
            .memory = source,
            .region = {source->pixels[0], source->pixels[1], source->pixels[2]},
            .bytes = source->bytes,
            .data = malloc(source->bytes),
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
                                                    ? "it ran inside a graph"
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

struct inspection *inspection_start(const struct footprint *footprint,
                                    const struct inspection_plan *plan, size_t *events)
{
    bool captures = recorder_capture_flags() & ARENA_CAPTURES;
    struct inspection *inspection =
        captures || session_settings.hash || session_settings.nan
            ? malloc(sizeof *inspection + footprint->count * sizeof(struct inspected))
            : NULL;
    uint64_t bytes = 0;

    if (!inspection)
        return NULL;
    *inspection = (struct inspection){.plan = *plan,
                                      .signature = signature_hold(footprint->signature),
                                      .captures = captures,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .holders = 1,
                                      .count = footprint->count};
    if (session_settings.hash)
        inspection->allocations = ranges_copy(&shared_allocations);
    for (size_t i = 0; i < footprint->count; i++) {
        struct inspected *item = &inspection->items[i];

        *item = (struct inspected){.region = footprint->regions[i]};
        item->guessed = memory_written(&item->region.memory, &item->written);
        bytes += BOOKKEEPING_BYTES;
        for (enum moment when = MOMENT_BEFORE; when <= MOMENT_AFTER; when++) {
            bytes += reads(inspection, &item->region, when) ? item->region.memory.bytes : 0;
            *events += has_event(inspection, &item->region, when);
        }
        if (item->region.writable)
            memory_note_launch(&item->region.memory);
    }
    choose_method(inspection, bytes + inspection->allocations.count * sizeof(struct range),
                  footprint->shares_with_host);
    if (captures)
        record_capture(inspection, footprint);
    /* Under --last, this launch's case may be deleted before a later one needs what it wrote. */
    if (recorder_capture_flags() & ARENA_HOLDS_LAUNCHES)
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
