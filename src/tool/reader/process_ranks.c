// SPDX-License-Identifier: MIT
#include "tool/reader/process_ranks.h"

#include "shared/events/events.h"
#include "shared/settings/job.h"

int64_t process_ranks_find(struct process_ranks *ranks, const struct catalog *catalog,
                           const struct event *event)
{
    for (; ranks->definitions_seen < catalog->definition_count; ranks->definitions_seen++) {
        const struct event *definition = catalog->definitions[ranks->definitions_seen];
        struct process_event process;

        if (!event_is(definition, &process_schema))
            continue;
        event_decode(definition, &process);
        if (rank_has_others(process.rank, process.job_size))
            map_set(&ranks->by_process, process.process, (void *)((uintptr_t)process.rank + 1));
    }
    if (!ranks->by_process.count || event_is_foreign(event))
        return NO_RANK;
    return (intptr_t)map_get(&ranks->by_process, event->owner.process) - 1;
}

void process_ranks_free(struct process_ranks *ranks)
{
    map_free(&ranks->by_process, NULL);
}
