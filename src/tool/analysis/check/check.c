// SPDX-License-Identifier: MIT
#include "tool/analysis/check/check.h"

#include "tool/analysis/check/process.h"
#include "tracedat/device_format.h"

static void add_operation(void *state, struct reader *reader, const struct operation *operation)
{
    struct check *check = state;
    const struct event *first = &operation->parts->event;

    if (operation->is_gap || event_is_from_device(first))
        return;

    struct checked_process *process = map_get(&check->processes, first->owner.process);

    if (!process) {
        process = checked_process_new(&reader->catalog, &check->flaws);
        map_set(&check->processes, first->owner.process, process);
    }
    check->flaws.now = first->time;
    checked_process_feed(process, operation, reader->range);
}

static void start(void *state, struct reader *reader)
{
    *(struct check *)state =
        (struct check){.flaws.sites = &reader->sites, .reader = reader, .gap_from = UINT64_MAX};
}

static void find_gaps(void *state, struct reader *reader, const struct event *event)
{
    struct check *check = state;

    (void)reader;
    if (event_is_foreign(event) || event_is_from_device(event))
        return;
    /* A loss is marked on the event after it, and may have begun at the stream's previous event. */
    if (event->lost)
        check->gap_from =
            min_u64(check->gap_from, (uintptr_t)map_get(&check->last_times, event->stream));
    map_set(&check->last_times, event->stream, (void *)(uintptr_t)event->time);
}

static void finish(void *state, struct reader *reader)
{
    struct check *check = state;

    map_for_each (slot, &check->processes) {
        const struct checked_process *process = slot->value;

        check->commands += process->commands;
        check->timed += process->timed;
        check->was_too_wide |= process->order.was_too_wide;
        check->search_gave_up |= process->buffers.search_gave_up;
    }
    if (reader->lacks & (CHECK_DOUBTS_ALL | LACKS_UNTRACED_CALLS))
        check->gap_from = 0;
    flaws_finish(&check->flaws, waits_matter, check->gap_from);
}

static void free_check(void *state)
{
    struct check *check = state;

    map_free(&check->processes, checked_process_free);
    map_free(&check->last_times, NULL);
    flaws_free(&check->flaws);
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
    .free = free_check,
};
