// SPDX-License-Identifier: MIT
#include "tool/analysis/check/check.h"

#include "tool/analysis/check/process.h"
#include "tracedat/device_format.h"

static void deliver(void *context, const struct operation *operation)
{
    struct check *check = context;
    const struct event *first = &operation->parts->event;

    if (operation->is_gap)
        return;

    struct checked_process *process = map_get(&check->processes, first->owner.process);

    if (!process) {
        process = checked_process_new(&check->catalog, &check->flaws);
        map_set(&check->processes, first->owner.process, process);
    }
    check->flaws.now = first->time;
    checked_process_feed(process, operation, ranges_take_label(&check->ranges, operation));
}

void check_start(struct check *check)
{
    *check = (struct check){
        .gap_from = UINT64_MAX,
        .flaws.sites = &check->sites,
        .joiner = {.deliver = deliver, .context = check, .window = JOINER_KEEP_ORDER}};
    catalog_init(&check->catalog);
}

void check_feed(struct check *check, const struct event *event)
{
    catalog_feed(&check->catalog, event);
    if (event_is_foreign(event) || event_is_from_device(event))
        return;
    /* A loss is marked where it ends, and began after the stream's event before that. */
    if (event->lost)
        check->gap_from =
            min_u64(check->gap_from, (uintptr_t)map_get(&check->last_times, event->stream));
    map_set(&check->last_times, event->stream, (void *)(uintptr_t)event->time);
    ranges_feed(&check->ranges, event);
    if (event_is(event, &site_schema))
        sites_add(&check->sites, event);
    else if (event->lost || event->format->role != FORMAT_POINT)
        joiner_feed(&check->joiner, event);
}

void check_finish(struct check *check, bool is_partial)
{
    joiner_finish(&check->joiner);
    map_for_each (slot, &check->processes) {
        const struct checked_process *process = slot->value;

        check->commands += process->commands;
        check->timed += process->timed;
        check->was_too_wide |= process->order.was_too_wide;
        check->search_gave_up |= process->buffers.search_gave_up;
    }
    if (is_partial)
        check->gap_from = 0;
    flaws_finish(&check->flaws, waits_matter, check->gap_from);
}

void check_free(struct check *check)
{
    map_free(&check->processes, checked_process_free);
    map_free(&check->last_times, NULL);
    flaws_free(&check->flaws);
    ranges_free(&check->ranges);
    sites_free(&check->sites);
    catalog_free(&check->catalog);
}
