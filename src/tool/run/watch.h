// SPDX-License-Identifier: MIT
/* The triggers of a running program, with the incidents that they save. */
#pragma once

#include "tool/run/incidents.h"

/* All zero is a watch that was never started. It must not move afterwards. */
struct trigger_watch {
    /* Set by the caller: its `settings`, `fire` and `context`; their `beside` and `cases`. */
    struct triggers triggers;
    struct incidents incidents;
};

/* `drain` is the one whose events are fed to triggers.reader. */
void trigger_watch_start(struct trigger_watch *watch, const struct launch *launch,
                         struct drain *drain);

/* After the last event: fires what is due, and says what was passed over. */
void trigger_watch_finish(struct trigger_watch *watch);

void trigger_watch_free(struct trigger_watch *watch);
