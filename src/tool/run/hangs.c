// SPDX-License-Identifier: MIT
#include "tool/run/hangs.h"

#include "tool/host/processes.h"

static enum process_state state_of(void *drain, int32_t pid)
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

struct hang_evidence hangs_evidence(const struct launch *launch, struct drain *drain)
{
    return (struct hang_evidence){.state_of = state_of,
                                  .last_drop = last_drop,
                                  .context = drain,
                                  .scoreboard = launch->scoreboard,
                                  .formats = &drain->formats};
}
