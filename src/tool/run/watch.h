// SPDX-License-Identifier: MIT
/* The triggers of a running program, with the incidents that they save. */
#pragma once

#include "tool/run/incidents.h"

/* All zero is a watch that was never started. A started one must not move. */
struct trigger_watch {
    /* Set by the caller: triggers.settings, .fire and .context; incidents.beside and .cases. */
    struct triggers triggers;
    struct incidents incidents;
};

/* `drain` is the one whose events are fed to triggers.reader. */
void trigger_watch_start(struct trigger_watch *watch, const struct launch *launch,
                         struct drain *drain);

/* After the last event: fires the triggers that are due, and says how many were skipped. */
void trigger_watch_finish(struct trigger_watch *watch);

void trigger_watch_free(struct trigger_watch *watch);
