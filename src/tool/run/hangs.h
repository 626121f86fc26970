// SPDX-License-Identifier: MIT
/* Gives the search for hangs what only the launcher can know: who runs, and what was dropped. */
#pragma once

#include "tool/analysis/incident/hang_watch.h"
#include "tool/collect/drain.h"
#include "tool/run/launch.h"

/* `drain` is the one whose events are watched. */
struct hang_evidence hangs_evidence(const struct launch *launch, struct drain *drain);
