// SPDX-License-Identifier: MIT
#include "tool/run/watch.h"

#include "tool/host/processes.h"

static enum process_activity state_of(void *drain, int32_t pid)
{
    pid_t writer = processes_find_writer(((struct drain *)drain)->arena, pid);

    return !writer                       ? PROCESS_HAS_GONE
           : processes_is_paused(writer) ? PROCESS_IS_PAUSED
                                         : PROCESS_RUNS;
}

static uint64_t last_drop(void *drain)
{
    return drain_last_drop(drain);
}

void trigger_watch_start(struct trigger_watch *watch, const struct launch *launch,
                         struct drain *drain)
{
    watch->triggers.evidence = (struct hang_evidence){.state_of = state_of,
                                                      .last_drop = last_drop,
                                                      .context = drain,
                                                      .scoreboard = launch->scoreboard,
                                                      .formats = &drain->formats};
    watch->incidents.launch = launch;
    watch->incidents.drain = drain;
    triggers_start(&watch->triggers);
}

void trigger_watch_finish(struct trigger_watch *watch)
{
    triggers_finish(&watch->triggers, launch_has_failed(watch->incidents.launch));
    incidents_conclude(&watch->incidents, &watch->triggers);
}

void trigger_watch_free(struct trigger_watch *watch)
{
    triggers_free(&watch->triggers);
    incidents_free(&watch->incidents);
}
