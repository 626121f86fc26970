// SPDX-License-Identifier: MIT
#include "tool/analysis/check/check.h"

#include "tool/analysis/check/process.h"
#include "tool/analysis/check/suppressions.h"
#include "tracedat/device_format.h"
#include "util/alloc.h"

#include <stdlib.h>

void check_start(struct check *check, struct reader *reader)
{
    check->flaws.sites = &reader->sites;
    check->reader = reader;
}

static void add_indexing(struct check *check, const struct event *event)
{
    struct indexing_event indexing;

    event_decode(event, &indexing);
    if (map_get(&check->indexing, indexing.signature))
        return;

    struct text *parameters = xzalloc(sizeof *parameters);

    text_add_bytes(parameters, indexing.parameters.data, indexing.parameters.size);
    map_set(&check->indexing, indexing.signature, parameters);
}

void check_feed(struct check *check, const struct operation *operation, const char *ranges)
{
    const struct event *first = &operation->parts->event;

    if (operation->is_gap || event_is_from_device(first))
        return;
    if (event_is(first, &indexing_schema))
        add_indexing(check, first);

    struct checked_process *process = map_get(&check->processes, first->owner.process);

    if (!process) {
        process = checked_process_new(&check->reader->catalog, &check->indexing, &check->flaws);
        map_set(&check->processes, first->owner.process, process);
    }
    check->flaws.now = first->time;
    checked_process_feed(process, operation, ranges);
}

static void free_text(void *text)
{
    text_free(text);
    free(text);
}

void check_forget_processes(struct check *check)
{
    map_free(&check->processes, checked_process_free);
    map_free(&check->indexing, free_text);
}

void check_end_processes(struct check *check, bool have_exited)
{
    check->flaws.now = check->reader->catalog.last_time;
    map_for_each (slot, &check->processes) {
        struct checked_process *process = slot->value;

        checked_process_finish(process, have_exited);
        check->commands += process->commands;
        check->timed += process->timed;
        check->was_too_wide |= process->order.was_too_wide;
        check->search_gave_up |= process->buffers.search_gave_up;
        check->wants_hashes |= process->wants_hashes && !check->reader->catalog.recorded.hash;
    }
}

void check_free(void *state)
{
    struct check *check = state;

    check_forget_processes(check);
    map_free(&check->last_times, NULL);
    free(check->gaps.list);
    flaws_free(&check->flaws);
}

const char *check_why_incomplete(const struct check *check)
{
    unsigned lacks = check->reader->lacks;

    return lacks & LACKS_DAMAGED_PART      ? "the trace is damaged"
           : lacks & LACKS_REDACTED_VALUES ? "the trace is redacted"
           : lacks & LACKS_DESELECTED      ? "the trace has only the calls that were selected"
           : lacks & CHECK_DOUBTS_ALL      ? "the trace has only a part of the run"
           : lacks & LACKS_UNTRACED_CALLS  ? "the program had a function that is not traced"
           : check->gaps.count             ? "events were lost"
           : check->was_too_wide || check->search_gave_up ? "a search reached its limit"
                                                          : NULL;
}

enum check_verdict check_verdict_of(const struct check *check)
{
    if (check->flaws.count && (check->is_strict || !check->flaws.list[0]->is_hint))
        return CHECK_FOUND;
    return check_why_incomplete(check) ? CHECK_UNKNOWN : CHECK_CLEAN;
}

static void start(void *check, struct reader *reader)
{
    check_start(check, reader);
}

static void add_operation(void *check, struct reader *reader, const struct operation *operation)
{
    check_feed(check, operation, reader->range);
}

static void add_gap(struct check *check, uint64_t from, uint64_t to)
{
    /* If there are too many to keep apart, the latest ones merge. */
    if (check->gaps.count == EXTENTS_MAX)
        from = min_u64(from, check->gaps.list[EXTENTS_MAX - 1].start);
    extents_set(&check->gaps, (struct extent){from, max_u64(to, from + 1)}, true);
}

static void find_gaps(void *state, struct reader *reader, const struct event *event)
{
    struct check *check = state;

    (void)reader;
    if (event_is_from_system(event) || event_is_from_device(event))
        return;
    /* A loss is marked on the event after it, and may have begun at the stream's previous event. */
    if (event->lost)
        add_gap(check, (uintptr_t)map_get(&check->last_times, event->stream), event->time);
    map_set(&check->last_times, event->stream, (void *)(uintptr_t)event->time);
}

/* Whether the trace goes on to where the program meant to end. */
static bool has_orderly_end(const struct reader *reader)
{
    const struct metadata *metadata = &reader->trace->metadata;

    return !(reader->lacks & (LACKS_DAMAGED_PART | LACKS_END | LACKS_OUTSIDE_WINDOW)) &&
           metadata_has(metadata, META_EXIT_STATUS) && !metadata_has(metadata, META_SIGNAL) &&
           !metadata_number(metadata, META_PAST_CAP);
}

static void finish(void *state, struct reader *reader)
{
    struct check *check = state;

    check_end_processes(check, has_orderly_end(reader));
    /* A user event from before a visit of -p may hold back any command in it. */
    if ((reader->lacks & CHECK_DOUBTS_ORDER) || reader->catalog.recorded.attached)
        add_gap(check, 0, UINT64_MAX);
    else if (reader->lacks & CHECK_DOUBTS_ALL)
        add_gap(check, 0, 1);
    flaws_finish(&check->flaws, waits_matter, &check->gaps);
    if (check->suppressions)
        check->suppressed = suppressions_apply(check->suppressions, &check->flaws);
}

const struct analysis check_analysis = {
    .state_size = sizeof(struct check),
    .order_window = JOINER_KEEP_ORDER,
    .needs_ranges = true,
    .start = start,
    .event = find_gaps,
    .operation = add_operation,
    .finish = finish,
    .print = check_print,
    .json = check_add_json,
    .conclude = check_conclude,
    .free = check_free,
};
